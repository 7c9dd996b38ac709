"""Sentences and tables on how a log was read."""

from typing import Any, assert_never

import polars as pl

from forreal._utils.formatting import format_count, format_list
from forreal._utils.quoting import quote_text
from forreal.data.log import Log
from forreal.data.read_report import (
    WIDE_FORMAT,
    IssueCode,
    NoteCode,
    ReadNote,
    ReadReport,
    RowIssue,
)
from forreal.errors import format_option
from forreal.io.inspection import Inspection

# These phrases are also keys in `inspect --json`, so rewording one is a breaking change.
_ISSUE_PHRASES = {
    IssueCode.NO_STUDENT: "no student",
    IssueCode.TITLE_TOTAL_OR_HEADER: "a title, total or repeated header",
    IssueCode.EXCLUDED_BY_WHERE: "left out by --where",
    IssueCode.NOT_AN_ANSWER: "not an answer",
    IssueCode.NOT_A_FIRST_ATTEMPT: "not the first attempt at its step",
    IssueCode.NOT_A_SUBMISSION: "not a submission",
    IssueCode.RESUBMISSION: "a later submission to its problem",
    IssueCode.DUPLICATE_ROW: "an exact repeat of its attempt",
    IssueCode.NO_ANSWER: "no answer",
    IssueCode.NO_ITEM: "no item",
    IssueCode.NO_SKILL: "no skill",
    IssueCode.NO_COHORT: "no cohort",
    IssueCode.NO_TIME: "no time",
    IssueCode.NON_POSITIVE_TIME: "a time of 0 or less",
    IssueCode.NO_ORDER: "no order, so it follows the row before",
}
_TIME_UNIT_NAMES = {"ms": "milliseconds", "s": "seconds", "min": "minutes", "h": "hours"}


def describe_log(log: Log) -> str:
    """Return the two lines of `repr(log)`."""
    return f"Log of {describe_log_size(log)}.\n{describe_read_report(log.read_report)}"


def describe_log_size(log: Log) -> str:
    """Return a phrase such as `4,656 attempts by 776 students, on 6 items and 1 skill`."""
    attempts = format_count(log.attempt_count, "attempt")
    students = format_count(log.student.count, "student")
    items = [] if log.item is None else [format_count(log.item.count, "item")]
    skills = format_count(log.skill.count, "skill")
    return f"{attempts} by {students}, on {format_list([*items, skills])}"


def describe_read_report(report: ReadReport) -> str:
    """Return the one line that each command prints on standard error after reading."""
    details = [f"{role} = {name}" for role, name in report.columns.items() if role != name]
    if report.time_unit not in (None, "s"):
        details.append(f"times in {report.time_unit}")
    if report.columns and "order" not in report.columns and report.format != WIDE_FORMAT:
        details.append("in row order")
    size = ""
    if report.rows_read is not None:
        size = f" {format_count(report.rows_read, _get_count_unit(report))}"
    parenthesis = f" ({', '.join(details)})" if details else ""
    sentences = [f"Read{size} as {report.format}{parenthesis}."]
    for label, issues in (("Dropped", report.dropped), ("Used in part", report.unusable)):
        if issues:
            sentences.append(f"{label}: {format_list(map(describe_row_issue, issues))}.")
    return " ".join([*sentences, *map(describe_read_note, report.notes)])


def describe_inspection(inspection: Inspection) -> list[str]:
    log, report = inspection.log, inspection.log.read_report
    count_unit = _get_count_unit(report)
    size = format_count(inspection.rows_read, count_unit)
    sentences = [f"Read {size} as {report.format}: {describe_log_size(log)}."]
    if report.inactive_student_count:
        students = format_count(report.inactive_student_count, "more student")
        sentences.append(f"{students} made no attempt.")
    if report.time_unit is not None:
        time_unit = _TIME_UNIT_NAMES.get(report.time_unit, report.time_unit)
        sentences.append(f"Solving times are in {time_unit}.")
    if log.correct_means_solved and log.log_time is not None:
        sentences.append("The time of an unsolved attempt does not count as a solving time.")
    if log.order is None and report.sources and report.format != WIDE_FORMAT:
        sentences.append("Each student's attempts are taken in the order of the rows.")
    if report.rows_read is not None and not report.dropped and not report.unusable:
        sentences.append(f"Every {count_unit} is usable.")
    return [*sentences, *map(describe_read_note, report.notes)]


def describe_row_issue(issue: RowIssue) -> str:
    """Return a phrase such as `3 rows (no student)`."""
    return f"{format_count(issue.count, 'row')} ({_describe_issue_code(issue.code)})"


def describe_read_note(note: ReadNote) -> str:
    values = note.values
    match note.code:
        case NoteCode.ENCODING_DETECTED:
            return (
                f"The text is taken for {values['encoding']}; "
                f"if names look odd, give {format_option('encoding')}."
            )
        case NoteCode.SHEET_SELECTED:
            return f"The log is on the sheet {quote_text(values['sheet'])}."
        case NoteCode.OTHER_KC_MODELS:
            models = format_list(map(quote_text, values["models"]), 6, "or")
            return f"{format_option('skill')} picks another KC model: {models}."
        case NoteCode.NO_CONTENT_COLUMNS:
            option = format_option("layout", "wide")
            return f"No column holds items or answers. For a gradebook, give {option}."
        case NoteCode.WHERE_MATCHED_NOTHING:
            examples = format_list(map(quote_text, values["column_values"]), max_count=8)
            return f"The column {quote_text(values['column'])} holds {examples or 'nothing'}."
        case NoteCode.DATE_FIELD_ORDER:
            return f"Dates are read {values['field_order']}."
        case NoteCode.ORDER_TRUNCATED:
            return (
                f"The column {quote_text(values['column'])} holds partial times such as "
                f"{values['example']}, so the row number gives the order."
            )
        case NoteCode.ORDER_CONSTANT:
            return f"{quote_text(values['column'])} never varies, so the rows give the order."
        case NoteCode.ORDER_RESTARTS:
            return f"{quote_text(values['column'])} starts again, so the rows give the order."
        case NoteCode.ATTEMPT_IS_COUNTER:
            return "The attempt column counts tries, and ties no rows."
        case NoteCode.WIDE_STUDENT_COLUMNS:
            columns = format_list(map(quote_text, values["columns"]))
            students = f"Students are in {columns}" if columns else "Each row is a student"
            return f"{students}, and items count as met from left to right."
        case NoteCode.WIDE_IGNORED_COLUMNS:
            return f"Not read as items: {format_list(map(quote_text, values['columns']))}."
    assert_never(note.code)


def build_inspection_dict(inspection: Inspection) -> dict[str, Any]:
    """Return the object that `inspect --json` prints."""
    log, report = inspection.log, inspection.log.read_report
    return {
        "format": report.format,
        "columns": dict(report.columns),
        "time_unit": report.time_unit,
        "rows_read": inspection.rows_read,
        "attempts": log.attempt_count,
        "students": log.student.count + report.inactive_student_count,
        "students_with_attempts": log.student.count,
        "items": 0 if log.item is None else log.item.count,
        "skills": log.skill.count,
        "dropped": {_ISSUE_PHRASES[issue.code]: issue.count for issue in report.dropped},
        "unusable": {_ISSUE_PHRASES[issue.code]: issue.count for issue in report.unusable},
        "examples": {
            _ISSUE_PHRASES[issue.code]: {"file": issue.source, "row": issue.example_row}
            for issue in (*report.dropped, *report.unusable)
        },
        "notes": [describe_read_note(note) for note in report.notes],
    }


def build_issue_frame(inspection: Inspection) -> pl.DataFrame:
    """Return one row per reason for which rows were dropped or partly used, with an example."""
    report = inspection.log.read_report
    rows = [
        (outcome, _describe_issue_code(issue.code), issue.count, issue.example_row, issue.source)
        for outcome, issues in (("dropped", report.dropped), ("used in part", report.unusable))
        for issue in issues
    ]
    schema = {"fate": str, "reason": str, "rows": int, "example_row": int, "file": str}
    frame = pl.DataFrame(rows, schema, orient="row")
    return frame if len(report.sources) > 1 else frame.drop("file")


def _describe_issue_code(code: IssueCode) -> str:
    if code is IssueCode.EXCLUDED_BY_WHERE:
        return f"left out by {format_option('where')}"
    return _ISSUE_PHRASES[code]


def _get_count_unit(report: ReadReport) -> str:
    """Return the noun for what `report.rows_read` counts."""
    return "cell" if report.format == WIDE_FORMAT else "row"
