"""The report in Chromium."""

import csv
import shutil

import pytest
from playwright.sync_api import sync_playwright

OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    executable_path = next(filter(None, map(shutil.which, names)), None)
    if executable_path is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=OFFLINE_FLAGS)


@pytest.fixture
def page(browser, report_path):
    """The open report. A network request, an error or a dialog fails the test."""
    page, errors = browser.new_page(), []
    local_prefixes = (report_path.as_uri(), "data:", "blob:")

    def record_request(request):
        if not request.url.startswith(local_prefixes):
            errors.append(request.url)

    def record_console_message(message):
        if message.type == "error":
            errors.append(message.text)

    def record_dialog(dialog):
        errors.append(dialog.message)
        dialog.dismiss()

    page.on("request", record_request)
    page.on("console", record_console_message)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", record_dialog)
    page.goto(report_path.as_uri())
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def table(page):
    return page.locator(".table", has=page.get_by_role("heading", name="Item difficulty"))


def get_visible_items(table):
    return table.locator("tbody td:first-child").all_text_contents()


def test_table_sorts_ascending_then_descending(table, item_names):
    table.get_by_role("button", name="corrected").click()
    assert get_visible_items(table) == item_names
    table.get_by_role("button", name="corrected").click()
    assert get_visible_items(table) == item_names[::-1]


def test_table_filter_matches_literal_text(table):
    table.get_by_role("searchbox").fill("[BOLD")
    assert get_visible_items(table) == ["[bold]"]
    assert table.locator(".row-count").text_content() == "1 of 1 rows"


def test_names_are_escaped_in_page_and_figures(page, item_names):
    labels = page.locator("#difficulty svg text").all_text_contents()
    assert set(item_names) <= set(labels)
    assert page.locator("main img, main td b, main script:not([type])").count() == 0


def test_csv_download_escapes_formulas(page, table, item_names):
    with page.expect_download() as download:
        table.get_by_role("button", name="Download").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    expected = {"'=1+1" if name == "=1+1" else name for name in item_names}
    assert {row["item"] for row in rows} == expected


def test_page_fits_mobile_viewport(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_every_figure_has_alternative_text_and_caption(page):
    figures = page.locator("figure").all()
    assert len(figures) >= 5
    for figure in figures:
        assert len(figure.locator("[role=img]").get_attribute("aria-label")) > 20
        assert figure.locator("figcaption").text_content().startswith("How to read it.")
