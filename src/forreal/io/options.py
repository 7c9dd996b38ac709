"""The reading options. This module has no heavy imports, since `--help` loads it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    # The docstring of each field is its help text on the command line.
    student: str | None = None
    """Column of student ids."""
    item: str | None = None
    """Column of item (problem) ids."""
    skill: str | None = None
    """Column of skills, or the name of a DataShop KC model."""
    correct: str | None = None
    """Column of right and wrong answers."""
    seconds: str | None = None
    """Column of solving times."""
    log_time: str | None = None
    """Column of the natural log of solving times."""
    order: str | None = None
    """Column of numbers or timestamps that orders a student's attempts."""
    attempt: str | None = None
    """Column of attempt ids, which link the rows of one attempt with several skills."""
    group: str | None = None
    """Column of each item's template or type, for per-item model features."""
    time_unit: str | None = None
    """Unit of the solving times: ms, s, min or h."""
    date_format: str | None = None
    """How dates are written, such as %d/%m/%Y, or just day-first or month-first."""
    decimal: str | None = None
    """The decimal mark, point or comma, where a number such as 1,234 could be read both ways."""
    pass_mark: float | None = None
    """Count a score of this or more as right."""
    where: tuple[str, ...] = ()
    """Keep the rows where COLUMN=VALUE or COLUMN!=VALUE. May be given several times."""
    by: str | None = None
    """Run once for each value of this column, side by side."""
    format: str | None = None
    """Read as this format, such as table, assistments or glops, instead of recognising it."""
    layout: str | None = None
    """Give wide for a gradebook: one row per student and one column per item."""
    encoding: str | None = None
    """Encoding of a text file, such as cp1250, if the detected one garbles names."""
    sheet: str | None = None
    """Sheet of a workbook."""


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions` as the keywords of a Python function."""

    student: str | None
    item: str | None
    skill: str | None
    correct: str | None
    seconds: str | None
    log_time: str | None
    order: str | None
    attempt: str | None
    group: str | None
    time_unit: str | None
    date_format: str | None
    decimal: str | None
    pass_mark: float | None
    where: str | Sequence[str] | Mapping[str, object]
    by: str | None
    format: str | None
    layout: str | None
    encoding: str | None
    sheet: str | None
