"""Extracting one table's attempts: filtering its rows, and parsing each role's column."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats, Ints
from forreal._utils.quoting import quote_text
from forreal.data.ids import Ids
from forreal.data.read_report import ReadNote, RowIssue
from forreal.errors import InputError, format_option
from forreal.io.conditions import Condition
from forreal.io.formats import TIME_ROLES, RowRule, normalize_column_name
from forreal.io.options import ReadOptions
from forreal.io.parsing import cells
from forreal.io.parsing.answers import parse_answers
from forreal.io.parsing.numeric import parse_durations, parse_numbers
from forreal.io.parsing.timestamps import compute_elapsed_seconds
from forreal.io.roles.inference import infer_roles
from forreal.io.roles.lookup import index_by_normalized_name, resolve_column_or_role
from forreal.io.roles.mapping import RoleMapping
from forreal.io.row_filter import RowFilter
from forreal.io.table import SourceColumn, SourceLocations, Table

ID_ROLES = ("student", "item", "skill", "group", "cohort")

_HIGH_CARDINALITY_ROLES = (*TIME_ROLES, "order", "attempt")


@dataclass
class ExtractedTable:
    """The attempts of one source, in its row order."""

    roles: RoleMapping
    locations: SourceLocations
    row_count: int  # after filtering
    source_row_count: int  # before filtering, including empty rows
    rows_read: int  # before filtering, excluding empty rows
    source_rows: Ints | None  # the source index of each row; None if no row was dropped
    dropped: list[RowIssue]
    notes: list[ReadNote]
    uses_semicolons: bool
    skill_conditions: list[Condition]  # applied again after cells of several skills are split
    inactive_students: pl.Series  # those whose rows were all dropped by the format's rules
    ids: dict[str, Ids] = field(default_factory=dict)  # by role
    correct: Ints | None = None
    log_time: Floats | None = None  # -inf for a time of 0 or less
    # These are parsed after the sources are concatenated, so that all share one date format.
    order: pl.Series | None = None
    attempt: pl.Series | None = None


def extract_attempts(
    table: Table, options: ReadOptions, unused_roles: Collection[str] = ()
) -> ExtractedTable:
    """Filter and parse `table`. The columns of `unused_roles` are loaded only if necessary."""
    roles = infer_roles(table, options)
    conditions = _group_conditions_by_columns(table, roles, options)
    roles.remove_roles(unused_roles)
    rules = _find_applicable_rules(table, roles)
    filter_columns = [*(name for names in conditions for name in names), *rules]
    columns = _fetch_columns(table, roles, filter_columns)

    row_filter = RowFilter(table.locations, columns, roles)
    row_filter.drop_non_attempts()
    for names, column_conditions in conditions.items():
        row_filter.apply_conditions(names, column_conditions)
    students = row_filter.students
    inactive_students = students[row_filter.mask].names if rules else students.names.clear()
    for name, rule in rules.items():
        row_filter.apply_rule(name, rule)
    source_rows = None if row_filter.mask.all() else np.flatnonzero(row_filter.mask)
    if source_rows is not None:
        students = students[source_rows]
    if rules:
        is_active = inactive_students.is_in(students.names.implode())
        inactive_students = inactive_students.filter(~is_active)

    extracted = ExtractedTable(
        roles=roles,
        locations=table.locations if source_rows is None else table.locations.take(source_rows),
        row_count=len(students.codes),
        source_row_count=len(row_filter.mask),
        rows_read=row_filter.rows_read,
        source_rows=source_rows,
        dropped=[*table.dropped, *row_filter.dropped],
        notes=[*table.notes, *roles.notes, *row_filter.notes],
        uses_semicolons=table.uses_semicolons,
        skill_conditions=conditions.get(roles.columns.get("skill", ()), []),
        inactive_students=inactive_students,
        ids={"student": students},
    )
    del row_filter  # releases the unfiltered columns
    if source_rows is not None:
        columns = {name: values.gather(source_rows) for name, values in columns.items()}
    _parse_columns(extracted, columns, options)
    return extracted


def _group_conditions_by_columns(
    table: Table, roles: RoleMapping, options: ReadOptions
) -> dict[tuple[str, ...], list[Condition]]:
    conditions = defaultdict(list)
    for condition in map(Condition.from_text, options.where):
        names = resolve_column_or_role(table, roles, condition.column, "where")
        conditions[names].append(condition)
    return conditions


def _find_applicable_rules(table: Table, roles: RoleMapping) -> dict[str, RowRule]:
    """Return the format's rules whose column is present, keyed by that column."""
    columns_by_key = index_by_normalized_name(table.columns)
    return {
        columns_by_key[key]: rule
        for rule in roles.format.rules
        if (key := normalize_column_name(rule.column)) in columns_by_key
    }


def _fetch_columns(
    table: Table, roles: RoleMapping, filter_columns: list[str]
) -> dict[str, pl.Series]:
    role_columns = [name for names in roles.columns.values() for name in names]
    start_end_columns = roles.start_end_columns or ()
    names = list(dict.fromkeys([*role_columns, *start_end_columns, *filter_columns]))
    id_columns = set(names).difference(
        start_end_columns, *(roles.columns.get(role, ()) for role in _HIGH_CARDINALITY_ROLES)
    )
    columns = dict(zip(names, table.fetch(names, id_columns), strict=True))
    for name, values in columns.items():
        is_flat_list = isinstance(values.dtype, pl.List) and not values.dtype.inner.is_nested()
        is_opaque = isinstance(values.dtype, pl.Object | pl.Binary | pl.BaseExtension)
        if is_opaque or (values.dtype.is_nested() and not is_flat_list):
            raise InputError(
                f"{table.locations.source}: the column {quote_text(name)} holds {values.dtype}. "
                "Convert it to text or numbers."
            )
    return columns


def _parse_columns(
    extracted: ExtractedTable, columns: dict[str, pl.Series], options: ReadOptions
) -> None:
    """Parse `columns` into `extracted`. Each is released after use, to limit peak memory."""
    roles, uses_semicolons = extracted.roles, extracted.uses_semicolons
    format_location = extracted.locations.format_location
    unparsed = {
        role: cells.combine_columns([columns[name] for name in names], role)
        for role, names in roles.columns.items()
    }
    start_end = [
        SourceColumn(columns[name], name, format_location) for name in roles.start_end_columns or ()
    ]
    columns.clear()

    def pop_column(role: str) -> SourceColumn:
        return SourceColumn(unparsed.pop(role), " + ".join(roles.columns[role]), format_location)

    for role in ID_ROLES:
        if role in unparsed:
            column = pop_column(role)
            if role != "student":  # already parsed by the row filter
                extracted.ids[role] = cells.parse_ids(column.values, roles.format.null_marker)
            _reject_rounded_ids(column, extracted.ids[role])
    if "correct" in unparsed:
        pass_mark = roles.format.pass_mark if options.pass_mark is None else options.pass_mark
        extracted.correct = parse_answers(pop_column("correct"), pass_mark)
    if "log_time" in unparsed:
        hint = f"Correct it, or name another column with {format_option('log_time')}."
        log_time = parse_numbers(pop_column("log_time"), options.decimal, uses_semicolons, hint)
        extracted.log_time = np.where(log_time == np.inf, np.nan, log_time)
    elif "seconds" in unparsed:
        unit = roles.time_unit or "s"
        seconds = parse_durations(pop_column("seconds"), unit, options.decimal, uses_semicolons)
        extracted.log_time = _to_log_time(seconds)
    elif start_end and extracted.row_count:
        start, end = start_end
        seconds = compute_elapsed_seconds(start, end, options, uses_semicolons)
        extracted.log_time = _to_log_time(seconds)
    extracted.order, extracted.attempt = unparsed.get("order"), unparsed.get("attempt")


def _reject_rounded_ids(column: SourceColumn, ids: Ids) -> None:
    is_rounded = ids.names.str.contains(cells.ROUNDED_NUMBER_PATTERN)
    if is_rounded.any():
        raise column.build_error(
            int(ids.to_row_mask(is_rounded).argmax()),
            "is a long id that a spreadsheet has rounded, so that different ids may have become "
            "one. Export the column again as text.",
        )


def _to_log_time(seconds: Floats) -> Floats:
    """Return `log(seconds)`, with -inf for a time of 0 or less and NaN for an infinite one."""
    with np.errstate(divide="ignore"):
        log_time = np.maximum(seconds, 0.0)
        np.log(log_time, out=log_time)
    log_time[log_time == np.inf] = np.nan
    return log_time
