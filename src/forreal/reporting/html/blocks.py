"""The data model of a page: sections that hold paragraphs, figures and tables."""

import io
import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import polars as pl
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from forreal._utils.formatting import format_cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from forreal.reporting.findings import AuditFinding

PAGE_SIZE = 12  # the rows of a table that are visible at first
MAX_TABLE_BYTES = 1_800_000  # a report with five full tables and its figures stays under 10 MB
_BYTES_PER_NUMBER = 12


@dataclass(frozen=True)
class FigureBlock:
    """An inline SVG, with its alternative text and a caption on how to read it."""

    svg: Markup
    description: str
    guide: str

    @classmethod
    def from_figure(cls, figure: "Figure", guide: str = "") -> Self:
        buffer = io.StringIO()
        with warnings.catch_warnings():
            # The SVG holds text, not glyph outlines, so the browser's fonts supply any glyph.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            empty_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(buffer, format="svg", dpi=130, metadata=empty_metadata)
        svg = buffer.getvalue()
        # Namespaces are implied in HTML, and group ids would be duplicated across figures.
        start_tag, body = svg[svg.index("<svg") :].split(">", 1)
        start_tag = re.sub(r' (xmlns(:\w+)?|width|height)="[^"]*"', "", start_tag)
        body = re.sub(r'<g id="[^"]*"', "<g", body)
        return cls(Markup(f"{start_tag}>{body}"), getattr(figure, "description", ""), guide)


@dataclass(frozen=True)
class Table:
    """A table that the page's script can sort, filter and download."""

    title: str
    columns: list[str]
    is_numeric: list[bool]  # by column
    rows: list[list[Any]]
    omitted_row_count: int

    @classmethod
    def from_frame(cls, title: str, frame: pl.DataFrame) -> Self:
        """Take as many leading rows of `frame` as fit in MAX_TABLE_BYTES."""
        is_numeric = [dtype.is_numeric() for dtype in frame.dtypes]
        rows, byte_count = [], 0
        for row in frame.iter_rows():
            cells = [_to_json_value(value) for value in row]
            byte_count += sum(map(_estimate_json_bytes, cells))
            if byte_count > MAX_TABLE_BYTES:
                break
            rows.append(cells)
        return cls(title, frame.columns, is_numeric, rows, frame.height - len(rows))

    @property
    def first_page(self) -> list[list[str]]:
        """The formatted rows that are visible without JavaScript."""
        return [[format_cell(value) for value in row] for row in self.rows[:PAGE_SIZE]]

    @property
    def script_data(self) -> dict[str, Any]:
        """The JSON that `tables.js` reads."""
        # A column of multiples of 0.25, such as counts or quartiles, is not padded to 3 decimals.
        exact = [
            all(4 * cell % 1 == 0 for cell in cells if isinstance(cell, float))
            for cells in zip(*self.rows, strict=True)
        ]
        return {"columns": self.columns, "exact": exact, "rows": self.rows, "pageSize": PAGE_SIZE}


@dataclass(frozen=True)
class Collapsible:
    """Blocks that are hidden until the reader expands `title`."""

    title: str
    blocks: "Sequence[Block]"


@dataclass(frozen=True)
class Code:
    """Preformatted text."""

    text: str


Block = str | Code | FigureBlock | Table | Collapsible  # a str is a paragraph


@dataclass(frozen=True)
class Section:
    """A heading, a lead paragraph and blocks. If `skipped`, `answer` holds the reason."""

    anchor: str
    question: str
    answer: str
    blocks: Sequence[Block] = ()
    skipped: bool = False


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str = ""
    counts: Sequence[str] = ()
    findings: "Sequence[AuditFinding]" = ()
    sections: Sequence[Section] = ()


def format_headers(frame: pl.DataFrame) -> pl.DataFrame:
    """Replace the underscores in the column names with spaces."""
    return frame.rename(lambda name: name.replace("_", " "))


def _to_json_value(value: object) -> object:
    """Convert a cell to null, a string, an integer or a rounded float."""
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return float(f"{value:.7g}") if abs(value) < 1 else round(value, 7)
    if value is None or (isinstance(value, int) and not isinstance(value, bool)):
        return value
    return format_cell(value)


def _estimate_json_bytes(cell: object) -> int:
    return len(htmlsafe_json_dumps(cell)) + 1 if isinstance(cell, str) else _BYTES_PER_NUMBER
