"""The readers of text formats that have no header. Each gives forreal's standard columns."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from forreal.errors import InputError, format_option
from forreal.io.formats import SKILL_SEPARATOR
from forreal.io.options import ReadOptions
from forreal.io.readers.header import decode_first_lines
from forreal.io.readers.source import FileSource
from forreal.io.table import SourceLocations, Table

# The columns of a frame of lines: the line's text, and its zero-based index in the file.
_TEXT, _LINE = pl.col("text"), pl.col("line")
_ANSWER_LIST_PATTERN = r"^[01](\.0)?(\s*,\s*[01](\.0)?)*$"

# Takes a frame of invalid lines and a description of a valid one; raises unless it is empty.
LineRejector = Callable[[pl.DataFrame, str], None]


@dataclass(frozen=True)
class HeaderlessReader:
    """A `TableReader` for one headerless format."""

    is_text: ClassVar[bool] = True

    format_name: str
    signature: str  # a pattern that matches the first three non-empty lines
    # Takes the lines and the file's stem; returns the attempts, with the `line` of each.
    parse_lines: Callable[[pl.DataFrame, str, LineRejector], pl.DataFrame]

    def can_read(self, head: bytes, options: ReadOptions) -> bool:
        if options.format is not None or options.layout == "wide":
            return options.format == self.format_name
        lines = [line.strip(" ") for line in decode_first_lines(head) if line.strip()]
        return re.match(self.signature, "\n".join(lines[:3]) + "\n") is not None

    def read_table(self, source: FileSource, options: ReadOptions) -> Table:
        def reject_lines(invalid_lines: pl.DataFrame, expected: str) -> None:
            if invalid_lines.height:
                raise InputError(
                    f"{source.name}, row {invalid_lines['line'][0] + 1:,}: "
                    f"the {self.format_name} format needs {expected}. "
                    f"Correct the row, or name another format with {format_option('format')}."
                )

        lines = (
            pl.DataFrame({"text": source.text.decode(errors="replace").split("\n")})
            .with_row_index("line")
            .with_columns(_TEXT.str.strip_chars(" \r"))
            .filter(_TEXT.str.contains(r"[^\s,;]"))
        )
        rows = self.parse_lines(lines, source.stem, reject_lines)
        locations = SourceLocations(source.name, offsets=rows.drop_in_place("line").to_numpy())
        table = Table(rows.columns, locations, rows.lazy())
        table.format = self.format_name
        return table


def _parse_glops(lines: pl.DataFrame, stem: str, reject_lines: LineRejector) -> pl.DataFrame:
    """Parse one line per student: an id, then the answers. The file is one skill."""
    reject_lines(
        lines.filter(~_TEXT.str.contains(r"^[^\s,]+([\s,]+[01])+[\s,]*$")),
        "a student and then answers of 0 or 1",
    )
    cells = _TEXT.str.extract_all(r"[^\s,]+")
    rows = lines.select(
        _LINE, student=cells.list.first(), skill=pl.lit(stem), correct=cells.list.slice(1)
    )
    return rows.explode("correct")


def _parse_three_line(lines: pl.DataFrame, stem: str, reject_lines: LineRejector) -> pl.DataFrame:
    """Parse three lines per student: the number of answers, the skills, and the answers."""
    lines = lines.with_columns(
        _TEXT.str.replace_many([";", "\t", '"'], [",", ",", ""]).str.strip_chars_end(", ")
    )
    counts, skills, answers = (lines.gather_every(3, offset) for offset in range(3))
    reject_lines(counts.filter(~_TEXT.str.contains(r"^[0-9]{1,9}$")), "a count of answers here")
    reject_lines(
        counts.slice(answers.height), "a line of skills and one of answers after this count"
    )
    reject_lines(
        answers.filter(~_TEXT.str.contains(_ANSWER_LIST_PATTERN)), "answers of 0 or 1 here"
    )
    expected_counts = counts["text"].cast(pl.Int64)
    for list_lines in (skills, answers):
        cell_counts = list_lines["text"].str.count_matches(",", literal=True) + 1
        reject_lines(
            list_lines.filter(cell_counts != expected_counts), "as many cells as its count"
        )
    rows = answers.select(
        _LINE,
        student=pl.lit(f"{stem}:") + pl.int_range(1, pl.len() + 1).cast(pl.String),
        skill=skills["text"].str.split(","),
        correct=_TEXT.str.split(","),
    )
    return rows.explode("skill", "correct")


def _parse_hmm_scalable(
    lines: pl.DataFrame, _stem: str, reject_lines: LineRejector
) -> pl.DataFrame:
    """Parse one line per attempt: 1 (right) or 2, the student, the item, and the skills."""
    reject_lines(
        lines.filter(~_TEXT.str.contains(r"^[12.](\t[^\t]*){3}\t*$")),
        "1 or 2, a student, an item and skills, with tabs between",
    )
    columns = lines["text"].str.split_exact("\t", 3).struct.unnest()
    answer, student, item, skills = (
        column.str.strip_chars().replace(".", None) for column in columns
    )
    return lines.select(
        _LINE,
        student=student,
        item=item,
        skill=skills.str.replace_all("~+", SKILL_SEPARATOR),
        correct=answer == "1",
    )


HEADERLESS_READERS = (
    HeaderlessReader(
        "three-line", r'"?\d+[",;\t]*\n[^\n]+\n"?[01][01.",;\t ]*\n', _parse_three_line
    ),
    HeaderlessReader("hmm-scalable", r"([12.](\t[^\t\n]*){3}\t*\n)+\Z", _parse_hmm_scalable),
    HeaderlessReader("glops", r"([^\s,;|]+( +[01])+\n)+\Z", _parse_glops),
)
