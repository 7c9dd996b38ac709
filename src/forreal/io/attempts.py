"""Transforming sorted rows into one row per attempt and skill."""

from functools import partial

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.data.ids import MISSING, Ids, map_codes
from forreal.data.read_report import IssueCode, NoteCode, ReadNote
from forreal.data.sorting import stable_argsort
from forreal.data.tied_rows import find_tied_rows, match_skill_rows
from forreal.io.builder import IS_ORDER_MISSING, LogBuilder, concatenate_series
from forreal.io.conditions import evaluate_conditions
from forreal.io.formats import SKILL_SEPARATOR
from forreal.io.parsing import cells, timestamps

_ATTEMPT_KEY = "attempt_key"  # a temporary column, equal for the rows of one attempt


def group_attempt_rows(builder: LogBuilder) -> None:
    """Make the rows of each attempt adjacent, and drop duplicates among them."""
    first_rows = _match_rows_by_id(builder)
    has_ids = any(table.attempt is not None for table in builder.tables)
    if "order" in builder and (not has_ids or "attempt" in builder.ignored_roles):
        order = builder.columns["order"]
        is_tied = find_tied_rows(builder.get_array("student"), order)
        first_rows = _match_rows_by_order(builder, order, is_tied)
    if first_rows is None:
        return
    builder.columns[_ATTEMPT_KEY] = first_rows
    if "order" in builder:
        builder.columns["order"] = builder.columns["order"][first_rows]
    # Sort each attempt by skill, with MISSING last, so its first skill is independent of row order.
    by_skill = stable_argsort(builder.get_array("skill") % (builder.columns["skill"].count + 1))
    builder.reorder_rows(by_skill[stable_argsort(first_rows[by_skill])])
    is_duplicate = _match_previous_row(builder, _ATTEMPT_KEY, "skill", "correct")
    builder.drop_rows(IssueCode.DUPLICATE_ROW, is_duplicate)
    if (repeats_attempt := _match_previous_row(builder, _ATTEMPT_KEY)).any():
        builder.columns["repeats_attempt"] = repeats_attempt
    del builder.columns[_ATTEMPT_KEY]


def has_counter_restart(builder: LogBuilder, counter: Floats) -> bool:
    """Return whether a student has the same `counter` in two attempts. Rows may be unsorted."""
    students = builder.get_array("student")
    if not timestamps.has_ties(counter, students):
        return False
    first_rows = _match_rows_by_order(builder, counter, ~np.isnan(counter))
    if first_rows is None:
        return True
    is_first = first_rows == np.arange(len(first_rows))
    return timestamps.has_ties(counter[is_first], students[is_first])


def drop_resubmissions(builder: LogBuilder) -> None:
    """Keep only each student's first row for each item."""
    if "item" in builder:
        first_rows = _find_first_occurrences(
            builder.get_array("student"), builder.get_array("item")
        )
        builder.drop_rows(IssueCode.RESUBMISSION, first_rows != np.arange(len(first_rows)))


def expand_multi_skill_rows(builder: LogBuilder) -> None:
    """Replace each row that has a skill cell such as `a~~b` with one row per skill."""
    skill_cells: Ids = builder.columns["skill"]
    if not skill_cells.names.str.contains(SKILL_SEPARATOR, literal=True).any():
        return
    roles, conditions = builder.tables[0].roles, builder.tables[0].skill_conditions
    skills, cell_indices = cells.split_skills(skill_cells.names, roles.format.null_marker)
    if conditions:
        is_match = evaluate_conditions(skills.fill_null(""), conditions)
        skills, cell_indices = skills.filter(is_match), cell_indices[is_match]
    skill_counts = np.bincount(cell_indices, minlength=skill_cells.count)
    skill_offsets = np.cumsum(skill_counts) - skill_counts
    # `abs` turns MISSING into 1, so that a row with no skill is kept.
    copy_counts = np.abs(map_codes(skill_counts, skill_cells.codes))
    rows = np.repeat(np.arange(len(copy_counts)), copy_counts)
    copy_indices = np.arange(len(rows)) - (np.cumsum(copy_counts) - copy_counts)[rows]
    skill_indices = map_codes(skill_offsets, skill_cells.codes)[rows] + copy_indices

    builder.reorder_rows(rows)
    columns = builder.columns
    columns["skill"] = Ids.from_names(skills, partial(map_codes, codes=skill_indices))
    columns["repeats_attempt"] = columns.get("repeats_attempt", False) | (copy_indices > 0)
    if roles.columns.get("cohort") == roles.columns.get("skill"):
        columns["cohort"] = columns["skill"]


def _match_rows_by_id(builder: LogBuilder) -> Ints | None:
    """Return the first row of each row's attempt, or None if the attempt ids link no rows."""
    first_rows = _find_attempt_first_rows(builder)
    if first_rows is None or (first_rows == np.arange(len(first_rows))).all():
        return None
    if all(table.roles.is_attempt_inferred for table in builder.tables):
        # One attempt has one item and one answer, so a column that spans several is a counter.
        if _has_variation(builder, first_rows, "item" if "item" in builder else "correct"):
            builder.ignore_role("attempt", ReadNote(NoteCode.ATTEMPT_IS_COUNTER))
            return None
    elif _has_variation(builder, first_rows, "item"):
        return _find_first_occurrences(first_rows, builder.get_array("item"))
    return first_rows


def _match_rows_by_order(builder: LogBuilder, order: Floats, is_candidate: Bools) -> Ints | None:
    """Like `_match_rows_by_id`, but link the rows in `is_candidate` by their item and `order`."""
    columns = builder.columns
    if "item" not in builder or not is_candidate.any():
        return None
    skill: Ids = columns["skill"]
    # A cell such as `a~~b` is a whole attempt, and a filled-in order is no evidence of a tie.
    lists_skills = skill.names.str.contains(SKILL_SEPARATOR, literal=True)
    if lists_skills.any():
        is_candidate = is_candidate & ~skill.to_row_mask(lists_skills)
    if IS_ORDER_MISSING in builder:
        is_candidate = is_candidate & ~columns[IS_ORDER_MISSING]
    outcomes = [columns.get("correct"), columns.get("log_time")]
    student = builder.get_array("student")
    return match_skill_rows(student, order, columns["item"], skill, outcomes, is_candidate)


def _find_attempt_first_rows(builder: LogBuilder) -> Ints | None:
    """Return each row's first row with the same student and attempt id, or None if not needed."""
    tables = builder.tables
    if all(table.attempt is None for table in tables):
        return None
    is_attempt_the_order = all(
        table.roles.columns.get("attempt") == table.roles.columns.get("order") for table in tables
    )
    if is_attempt_the_order and "order" in builder and IS_ORDER_MISSING not in builder:
        # Fast path: sorting has already made the rows of each attempt adjacent.
        is_first = ~_match_previous_row(builder, "student", "order")
        return None if is_first.all() else np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
    columns = [
        pl.Series().extend_constant(None, table.row_count)
        if table.attempt is None
        else table.attempt
        for table in tables
    ]
    attempt_ids = cells.parse_ids(concatenate_series(columns))
    if attempt_ids.count == 1 and "item" not in builder:
        return None  # the id is constant, and no item column distinguishes the attempts
    # Each row with no id gets a unique negative code.
    codes = attempt_ids.codes
    codes = np.where(codes == MISSING, -1 - np.arange(len(codes)), codes)
    return _find_first_occurrences(builder.get_array("student"), codes[builder.input_indices])


def _find_first_occurrences(major_codes: Ints, minor_codes: Ints) -> Ints:
    """Return, for each row, the index of the first row with the same pair of codes."""
    keys = (major_codes.astype(np.int64) << 32) + minor_codes
    frame = pl.DataFrame({"key": keys}).with_row_index("row")
    return frame.select(pl.col("row").first().over("key")).to_series().to_numpy()


def _has_variation(builder: LogBuilder, first_rows: Ints, name: str) -> bool:
    """Return whether the column `name` exists, and varies within any attempt."""
    if name not in builder:
        return False
    values = builder.get_array(name)
    return bool((values != values[first_rows]).any())


def _match_previous_row(builder: LogBuilder, *names: str) -> Bools:
    """Mask the rows that equal the previous row in each of the columns `names` that exists."""
    is_equal = np.ones(len(builder.input_indices), np.bool_)
    is_equal[0] = False
    for values in (builder.get_array(name) for name in names if name in builder):
        is_equal[1:] &= values[1:] == values[:-1]
    return is_equal
