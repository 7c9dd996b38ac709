"use strict";
// Sorts, filters and downloads each table. Rows come from the table's embedded JSON and are
// inserted with textContent, so an id is never parsed as HTML.

const collator = new Intl.Collator("en", { numeric: true });
const decimalFormat = new Intl.NumberFormat("en", {
  minimumFractionDigits: 3,
  maximumFractionDigits: 3,
  signDisplay: "negative",
});

function formatCell(value, isExact) {
  if (value === null) return "-";
  if (typeof value === "string") return value;
  if (isExact) return value.toLocaleString("en");
  return value > 0 && value < 0.001 ? "<0.001" : decimalFormat.format(value);
}

// Null cells sort last in either direction.
function createComparator(column, direction) {
  return (first, second) => {
    const [a, b] = [first[column], second[column]];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
  };
}

function formatCsvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A leading apostrophe prevents formula injection in spreadsheets.
  const text = /^(\s*[=+\-@]|[\t\r])/.test(value) ? "'" + value : value;
  return '"' + text.replaceAll('"', '""') + '"';
}

function downloadCsv(title, rows) {
  const lines = rows.map((row) => row.map(formatCsvCell).join(",") + "\r\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = title.toLowerCase().replace(/[^a-z0-9]+/g, "-") + ".csv";
  link.click();
}

function initializeTable(container) {
  const json = container.querySelector("script").textContent;
  const { columns, exact, rows, pageSize } = JSON.parse(json);
  const headers = [...container.querySelectorAll("th")];
  const filterInput = container.querySelector("input");
  const showMoreButton = container.querySelector(".show-more");
  let rowLimit = pageSize;

  function getMatchingRows() {
    const query = filterInput.value.trim().toLowerCase();
    const isMatch = (value, column) =>
      formatCell(value, exact[column]).toLowerCase().includes(query);
    return query ? rows.filter((row) => row.some(isMatch)) : rows;
  }

  function renderRows() {
    const matchingRows = getMatchingRows();
    const visibleRows = matchingRows.slice(0, rowLimit);
    const body = container.querySelector("tbody");
    body.replaceChildren();
    for (const row of visibleRows) {
      const rowElement = body.insertRow();
      row.forEach((value, column) => {
        const cell = rowElement.insertCell();
        cell.className = headers[column].className;
        cell.textContent = formatCell(value, exact[column]);
      });
    }
    const visibleCount = visibleRows.length.toLocaleString("en");
    const matchCount = matchingRows.length.toLocaleString("en");
    container.querySelector(".row-count").textContent = `${visibleCount} of ${matchCount} rows`;
    showMoreButton.hidden = visibleRows.length === matchingRows.length;
  }

  headers.forEach((header, column) => {
    header.addEventListener("click", () => {
      const ascending = header.getAttribute("aria-sort") !== "ascending";
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      rows.sort(createComparator(column, ascending ? 1 : -1));
      renderRows();
    });
  });
  filterInput.addEventListener("input", renderRows);
  showMoreButton.addEventListener("click", () => {
    rowLimit += Math.min(3 * rowLimit, 1000);
    renderRows();
  });
  container.querySelector(".download").addEventListener("click", () => {
    downloadCsv(container.querySelector("h3").textContent, [columns, ...getMatchingRows()]);
  });
  container.querySelector(".toolbar").hidden = false;
  renderRows();
}

document.querySelectorAll(".table").forEach(initializeTable);

// Expand collapsed sections, so that their content is printed.
addEventListener("beforeprint", () => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
});
