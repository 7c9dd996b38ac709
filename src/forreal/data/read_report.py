"""Metadata on how a log was read. Its sentences are in `reporting.text.reading`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

WIDE_FORMAT = "wide"  # the format of a gradebook, for which `rows_read` counts cells


class IssueCode(StrEnum):
    """Why a row was dropped, or can be used by only some analyses."""

    # Dropped rows
    NO_STUDENT = auto()
    TITLE_TOTAL_OR_HEADER = auto()
    EXCLUDED_BY_WHERE = auto()
    NOT_AN_ANSWER = auto()
    NOT_A_FIRST_ATTEMPT = auto()
    NOT_A_SUBMISSION = auto()
    RESUBMISSION = auto()
    DUPLICATE_ROW = auto()
    # Retained rows with an unusable cell
    NO_ANSWER = auto()
    NO_ITEM = auto()
    NO_SKILL = auto()
    NO_COHORT = auto()
    NO_TIME = auto()
    NON_POSITIVE_TIME = auto()
    NO_ORDER = auto()


class NoteCode(StrEnum):
    """An assumption made while reading. Each comment lists the keys of `ReadNote.values`."""

    ENCODING_DETECTED = auto()  # encoding
    SHEET_SELECTED = auto()  # sheet
    OTHER_KC_MODELS = auto()  # models
    NO_CONTENT_COLUMNS = auto()
    WHERE_MATCHED_NOTHING = auto()  # column, column_values
    DATE_FIELD_ORDER = auto()  # field_order
    ORDER_TRUNCATED = auto()  # column, example
    ORDER_CONSTANT = auto()  # column
    ORDER_RESTARTS = auto()  # column
    ATTEMPT_IS_COUNTER = auto()
    WIDE_STUDENT_COLUMNS = auto()  # columns (empty if students are numbered by row)
    WIDE_IGNORED_COLUMNS = auto()  # columns


@dataclass(frozen=True)
class RowIssue:
    """The rows that have one issue, and the location of the first."""

    code: IssueCode
    count: int
    source: str
    example_row: int  # numbered as a spreadsheet or an editor shows it


@dataclass(frozen=True)
class ReadNote:
    """An assumption or a hint that the user may want to check."""

    code: NoteCode
    values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ReadReport:
    """The format, columns, row issues and notes of the source that a log was read from."""

    format: str = "simulated"
    paths: tuple[Path, ...] = ()  # the input files, which no result may overwrite
    sources: tuple[str, ...] = ()  # the display name of each file or frame
    columns: Mapping[str, str] = field(default_factory=dict)  # role to source column
    pass_mark: float | None = None  # the option's value, if scores were converted to answers
    time_unit: str | None = None  # None if times are absent or were read as logarithms
    order_is_time: bool = False  # if so, `Log.order` holds Unix time in seconds
    is_row_order_declared: bool = False  # whether the options say to use the order of the rows
    rows_read: int | None = None
    inactive_student_count: int = 0  # students with events, such as hint requests, but no attempt
    dropped: tuple[RowIssue, ...] = ()
    unusable: tuple[RowIssue, ...] = ()  # retained rows with a missing or invalid cell
    notes: tuple[ReadNote, ...] = ()


def merge_read_reports(reports: Sequence[ReadReport]) -> ReadReport:
    """Combine the reports of one source's partitions. A note is kept only if all have it."""
    first, *others = reports
    return replace(
        first,
        rows_read=sum(report.rows_read or 0 for report in reports),
        dropped=merge_row_issues(issue for report in reports for issue in report.dropped),
        unusable=merge_row_issues(issue for report in reports for issue in report.unusable),
        notes=tuple(note for note in first.notes if all(note in other.notes for other in others)),
    )


def merge_row_issues(issues: Iterable[RowIssue]) -> tuple[RowIssue, ...]:
    """Sum the counts of the issues that have the same code, keeping the first example."""
    by_code: dict[IssueCode, RowIssue] = {}
    for issue in issues:
        first = by_code.get(issue.code)
        by_code[issue.code] = (
            issue if first is None else replace(first, count=first.count + issue.count)
        )
    return tuple(by_code.values())
