"""A log's first attempts, arranged as one sequence of steps for each skill and student."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.data.log import MISSING, Ids, Log
from forreal.data.measure import TIME
from forreal.data.ragged import compute_offsets, get_segment_indices
from forreal.data.sorting import stable_argsort
from forreal.errors import InputError, format_option

MAX_TIED_FRACTION = 0.5  # of consecutive attempts; above it, a run of ties is one step


@dataclass(frozen=True, eq=False)
class Practice:
    """Rows sorted by skill, student and order.

    A sequence is one student's rows in one skill. A step is one row or, if `has_coarse_order`, one
    run of tied rows. A cell is the steps that have the same skill and index in their sequence.
    """

    skill_names: pl.Series  # [skills]
    outcome: Floats  # [rows]: 1 or 0, or minus the log time, so that higher is better
    item: Ints | None  # [rows]; an item has a separate code in each of its skills
    row_sequence: Ints  # [rows]
    row_step: Ints  # [rows]
    tie_start: Ints  # [rows]: the index in its sequence of the first row of the row's tie
    step_sequence: Ints  # [steps]
    step_index: Ints  # [steps]: 0 for the first step of a sequence
    step_cell: Ints  # [steps]
    step_size: Ints  # [steps], in rows
    sequence_skill: Ints  # [sequences]
    cell_offsets: Ints  # [skills + 1]
    cell_skill: Ints  # [cells]
    cell_size: Ints  # [cells], in students
    cell_opportunity: Floats  # [cells]: the geometric mean of the rows' 1-based ranks
    has_coarse_order: bool
    repeat_count: int  # rows that were excluded as repeated attempts at an item

    @property
    def skill_count(self) -> int:
        return len(self.skill_names)

    def average_steps(self, values: Floats) -> Floats:
        """Average `values` [rows] within each step."""
        if not self.has_coarse_order:
            return values
        return np.bincount(self.row_step, values) / self.step_size

    def distribute_steps(self, values: Floats) -> Floats:
        """Divide `values` [steps] equally among each step's rows."""
        return (values / self.step_size)[self.row_step] if self.has_coarse_order else values

    def average_cells(self, values: Floats) -> Floats:
        """Average `values` [steps] within each cell."""
        return np.bincount(self.step_cell, values) / self.cell_size


def arrange_practice(log: Log, measure: str) -> Practice:
    """Arrange the rows of `log` that have a skill, an outcome and, if items count, an item."""
    rows, outcome, item, repeat_count = _select_rows(log, measure)
    skill, student = log.skill.codes[rows], log.student.codes[rows]
    is_skill_start = _find_run_starts(skill)
    is_sequence_start = is_skill_start | _find_run_starts(student)
    row_sequence = np.cumsum(is_sequence_start) - 1
    sequence_skill = np.cumsum(is_skill_start[is_sequence_start]) - 1
    rank = _index_within_runs(is_sequence_start)

    is_tie_start = np.ones(len(rows), np.bool_)
    if log.order is not None:
        is_tie_start = is_sequence_start | _find_run_starts(log.order[rows])
    tied_count = len(rows) - np.count_nonzero(is_tie_start)
    has_coarse_order = tied_count > MAX_TIED_FRACTION * (len(rows) - len(sequence_skill))
    if has_coarse_order:
        row_step = np.cumsum(is_tie_start) - 1
        step_sequence = row_sequence[is_tie_start]
        step_index = _index_within_runs(is_sequence_start[is_tie_start])
    else:
        row_step, step_sequence, step_index = np.arange(len(rows)), row_sequence, rank

    step_skill = sequence_skill[step_sequence]
    cell_counts = np.maximum.reduceat(step_index, row_step[is_skill_start]) + 1
    cell_offsets = compute_offsets(cell_counts)
    step_cell = cell_offsets[step_skill] + step_index
    row_cell = step_cell[row_step] if has_coarse_order else step_cell
    return Practice(
        skill_names=log.skill.names.gather(skill[is_skill_start]),
        outcome=outcome,
        item=item,
        row_sequence=row_sequence,
        row_step=row_step,
        tie_start=rank - _index_within_runs(is_tie_start) if tied_count else rank,
        step_sequence=step_sequence,
        step_index=step_index,
        step_cell=step_cell,
        step_size=np.bincount(row_step),
        sequence_skill=sequence_skill,
        cell_offsets=cell_offsets,
        cell_skill=np.repeat(np.arange(len(cell_counts)), cell_counts),
        cell_size=np.bincount(step_cell),
        cell_opportunity=np.exp(np.bincount(row_cell, np.log1p(rank)) / np.bincount(row_cell)),
        has_coarse_order=bool(has_coarse_order),
        repeat_count=repeat_count,
    )


def accumulate_segments(values: Floats, index: Ints) -> Floats:
    """Return cumulative sums of `values` that restart where `index`, within a segment, is 0."""
    totals = np.cumsum(values)
    return np.asarray(totals - (totals - values)[np.arange(len(values)) - index])


def sum_groups(group: Ints, values: Floats | Ints | Bools, min_length: int = 0) -> Floats:
    """Sum `values` by `group`, as floats even if there are none."""
    return np.asarray(np.bincount(group, values, min_length), np.float64)


def divide_or_zero(numerator: Floats, denominator: Floats | Ints) -> Floats:
    result = np.zeros(np.shape(numerator))
    return np.divide(numerator, denominator, out=result, where=denominator > 0)


def _select_rows(log: Log, measure: str) -> tuple[Ints, Floats, Ints | None, int]:
    """Return the usable rows sorted by skill, their outcomes and items, and the repeat count."""
    if measure == TIME:
        log_time = log.get_solving_times()
        assert log_time is not None
        outcome = -log_time
    else:
        assert log.correct is not None
        outcome = np.where(log.correct == MISSING, np.nan, log.correct)
    is_usable = (log.skill.codes != MISSING) & ~np.isnan(outcome)
    repeat_count, pair = 0, None
    if log.item is not None and _has_items_within_skills(log, log.item, is_usable):
        pair = (log.skill.codes.astype(np.int64) + 1) * (log.item.count + 1) + log.item.codes + 1
        pair = _encode_densely(pair)
        is_usable &= log.item.codes != MISSING
        is_first = _find_first_occurrences(log.student.codes * (pair.max() + 1) + pair)
        repeat_count = int(np.count_nonzero(is_usable & ~is_first))
        is_usable &= is_first
    rows = np.flatnonzero(is_usable)
    if len(rows) == 0:
        raise InputError(
            "No first attempt has both a skill and an outcome. "
            f"Check {format_option('skill')}, {format_option('item')} and "
            f"{format_option('measure')}."
        )
    if log.skill.count > 1:
        rows = rows[stable_argsort(log.skill.codes[rows])]
    item = None if pair is None else _encode_densely(pair[rows])
    return rows, outcome[rows], item, repeat_count


def _has_items_within_skills(log: Log, item: Ids, is_usable: Bools) -> bool:
    """Return whether any skill has two items. Some exports repeat the skill as the item."""
    rows = is_usable & (item.codes != MISSING)
    skills, items = log.skill.codes[rows], item.codes[rows]
    any_item = np.zeros(log.skill.count, items.dtype)
    any_item[skills] = items
    return bool((any_item[skills] != items).any())


def _encode_densely(keys: Ints) -> Ints:
    """Replace non-negative `keys` with their ranks among the distinct keys."""
    if keys.max() > 4 * len(keys):
        return pl.Series(keys).rank("dense").to_numpy().astype(np.int64) - 1
    return np.asarray((np.cumsum(np.bincount(keys) > 0) - 1)[keys])


def _find_first_occurrences(keys: Ints) -> Bools:
    if _find_run_starts(np.sort(keys)).all():  # faster than hashing, and the common case
        return np.ones(len(keys), np.bool_)
    return pl.Series(keys).is_first_distinct().to_numpy()


def _find_run_starts(values: Ints | Floats) -> Bools:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _index_within_runs(is_start: Bools) -> Ints:
    return get_segment_indices(np.append(np.flatnonzero(is_start), len(is_start)))
