"""Assembling the extracted tables of all sources into one sorted `Log`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from forreal._utils import limits
from forreal._utils.formatting import format_count, format_list
from forreal._utils.quoting import quote_text
from forreal.data.ids import MISSING
from forreal.data.log import Log
from forreal.data.read_report import (
    IssueCode,
    NoteCode,
    ReadNote,
    ReadReport,
    RowIssue,
    merge_row_issues,
)
from forreal.data.sorting import compute_sort_indices
from forreal.errors import InputError, format_option
from forreal.io import attempts
from forreal.io.builder import IS_ORDER_MISSING, LogBuilder, concatenate_series
from forreal.io.extraction import ExtractedTable
from forreal.io.options import ReadOptions
from forreal.io.parsing import timestamps
from forreal.io.roles.mapping import NO_COLUMN
from forreal.io.table import AllRowsDroppedError, EmptyLogError, SourceColumn

_MISSING_VALUE_ISSUES = {
    "correct": IssueCode.NO_ANSWER,
    "item": IssueCode.NO_ITEM,
    "skill": IssueCode.NO_SKILL,
    "cohort": IssueCode.NO_COHORT,
}


def assemble_log(
    tables: Sequence[ExtractedTable], options: ReadOptions, paths: tuple[Path, ...]
) -> Log:
    """Build the log of `tables`, whose columns are consumed. `paths` are the input files."""
    report = build_read_report(tables, paths)
    _check_tables(tables, report)
    builder, roles = LogBuilder(tables), tables[0].roles
    if "item" in builder:
        hint = f"Check that {format_option('item')} names the problem, not the attempt."
        limits.ITEMS.check(builder.columns["item"].count, "The log has", hint)
    order_is_time = _add_order_column(builder, options)
    _sort_rows(builder)
    attempts.group_attempt_rows(builder)
    if roles.format.first_attempts_only:
        attempts.drop_resubmissions(builder)
    unusable = _collect_unusable_rows(builder)
    attempts.expand_multi_skill_rows(builder)
    report = replace(
        report,
        columns={
            role: name for role, name in report.columns.items() if role not in builder.ignored_roles
        },
        pass_mark=options.pass_mark,
        order_is_time=order_is_time,
        is_row_order_declared=options.order == NO_COLUMN,
        dropped=merge_row_issues([*report.dropped, *builder.dropped]),
        unusable=merge_row_issues(unusable),
        inactive_student_count=_count_inactive_students(builder),
        notes=(*report.notes, *builder.notes),
    )
    return Log(
        **builder.finalize_columns(),
        correct_means_solved=roles.correct_means_solved,
        read_report=report,
    )


def build_read_report(tables: Sequence[ExtractedTable], paths: tuple[Path, ...]) -> ReadReport:
    """Report what is known of `tables` before they are concatenated."""
    labels_by_role: dict[str, list[str]] = {}
    notes: list[ReadNote] = []
    for table in tables:
        for role, label in table.roles.format_columns().items():
            labels_by_role.setdefault(role, []).append(label)
        for note in table.notes:
            if note not in notes:
                notes.append(note)
    time_units = [table.roles.time_unit for table in tables if table.roles.time_unit]
    return ReadReport(
        format=_join_unique([table.roles.format.name for table in tables], " + "),
        paths=paths,
        sources=tuple(table.locations.source for table in tables),
        columns={role: _join_unique(labels, ", ") for role, labels in labels_by_role.items()},
        time_unit=_join_unique(time_units, ", ") or None,
        rows_read=sum(table.rows_read for table in tables),
        dropped=merge_row_issues(issue for table in tables for issue in table.dropped),
        notes=tuple(notes),
    )


def _join_unique(values: list[str], separator: str) -> str:
    return separator.join(dict.fromkeys(values))


def _check_tables(tables: Sequence[ExtractedTable], report: ReadReport) -> None:
    """Raise `InputError` if the tables are incompatible, too large or empty."""
    first = tables[0]
    for table in tables:
        if (
            table.roles.format.first_attempts_only != first.roles.format.first_attempts_only
            or table.roles.correct_means_solved != first.roles.correct_means_solved
        ):
            raise InputError(
                f"{first.locations.source} and {table.locations.source} count attempts in "
                "different ways. Convert each with `forreal inspect FILE -o clean.csv`, and give "
                "those."
            )
    row_count = sum(table.row_count for table in tables)
    limits.ROWS.check(row_count, "The files have", "Save them as a directory of Parquet files.")
    if row_count == 0:
        raise _build_no_attempts_error(report)


def _build_no_attempts_error(report: ReadReport) -> InputError:
    sources = format_list(report.sources, 3)
    if not report.dropped:
        return EmptyLogError(f"{sources} has a header but no rows. Export the log again.")
    counts = []
    for issue in report.dropped:
        reason = issue.code.replace("_", " ")
        if issue.code is IssueCode.EXCLUDED_BY_WHERE:
            reason = f"left out by {format_option('where')}"
        counts.append(f"{format_count(issue.count, 'row')} ({reason})")
    message = f"{sources}: no attempts are left. Dropped: {format_list(counts)}."
    for note in report.notes:
        if note.code is NoteCode.WHERE_MATCHED_NOTHING:
            column = quote_text(note.values["column"])
            examples = format_list(map(quote_text, note.values["column_values"]), max_count=8)
            message += f" The column {column} holds {examples or 'nothing'}."
    return AllRowsDroppedError(message)


def _add_order_column(builder: LogBuilder, options: ReadOptions) -> bool:
    """Parse the order columns of all tables together. Return whether they hold times."""
    tables, students = builder.tables, builder.get_array("student")
    unparsed = [table.order for table in tables if table.order is not None]
    if not unparsed:
        return False
    for table in tables:
        if table.order is None:
            raise InputError(
                f"{table.locations.source} has no order column, and the other files do. "
                f"Add one, or give {format_option('order', 'none')} to use the order of the rows."
            )
        table.order = None  # releases the text when this function returns
    name = tables[0].roles.format_columns()["order"]
    column = SourceColumn(concatenate_series(unparsed), name, builder.format_location)
    uses_semicolons = any(table.uses_semicolons for table in tables)
    order = timestamps.parse_order(column, students, options, uses_semicolons)
    builder.notes += order.notes
    if order.values is None:
        builder.ignore_role("order", ReadNote(NoteCode.ORDER_CONSTANT, {"column": name}))
    elif tables[0].roles.is_order_inferred_counter and attempts.has_counter_restart(
        builder, order.values
    ):
        builder.ignore_role("order", ReadNote(NoteCode.ORDER_RESTARTS, {"column": name}))
    elif (is_missing := np.isnan(order.values)).any():
        builder.columns["order"] = timestamps.fill_missing_order(order.values, students)
        builder.columns[IS_ORDER_MISSING] = is_missing
    else:
        builder.columns["order"] = order.values
    return order.is_time


def _sort_rows(builder: LogBuilder) -> None:
    indices = compute_sort_indices(builder.get_array("student"), builder.columns.get("order"))
    if indices is not None:
        builder.reorder_rows(indices)


def _collect_unusable_rows(builder: LogBuilder) -> list[RowIssue]:
    """Count the rows with a missing or invalid cell, and set times of 0 or less to NaN."""
    columns = builder.columns
    masks = {
        code: builder.get_array(role) == MISSING
        for role, code in _MISSING_VALUE_ISSUES.items()
        if role in builder
    }
    if "log_time" in builder and not np.isfinite(log_time := columns["log_time"]).all():
        masks[IssueCode.NO_TIME] = np.isnan(log_time)
        masks[IssueCode.NON_POSITIVE_TIME] = np.isinf(log_time)
        columns["log_time"] = np.where(np.isinf(log_time), np.nan, log_time)
    if IS_ORDER_MISSING in builder:
        masks[IssueCode.NO_ORDER] = columns.pop(IS_ORDER_MISSING)
    return [issue for code, mask in masks.items() for issue in builder.build_issues(code, mask)]


def _count_inactive_students(builder: LogBuilder) -> int:
    """Count the students who occur in some table, but have an attempt in none."""
    candidates = pl.concat(table.inactive_students for table in builder.tables)
    if candidates.is_empty():
        return 0
    return len(set(candidates) - set(builder.columns["student"].names))
