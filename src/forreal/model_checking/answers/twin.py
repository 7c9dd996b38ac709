"""A twin of a log of answers: one replicate of every skill, assembled into a whole log."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from forreal._utils import parallel
from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.seeds import create_rng
from forreal.data.ids import MISSING
from forreal.data.log import Log
from forreal.data.ragged import get_segment_indices
from forreal.data.read_report import ReadReport
from forreal.model_checking.answers.design import build_response_designs
from forreal.model_checking.monte_carlo.protocol import TWIN_STREAM
from forreal.models.base import AnyModel, BaseEstimator
from forreal.models.design import ResponseDesign
from forreal.models.protocols import NullModel

SKILLS_PER_TASK = 32


class _TwinRows(NamedTuple):
    """Simulated answers, with the rows of the real log that they are attached to."""

    anchor_row: Ints  # the row that the answer replaces or, for an extra answer, follows
    extra_rank: Ints  # 0 for a replacement; else the answer's rank past the end of the real ones
    item_row: Ints  # the row that its item is copied from
    correct: Ints


def simulate_answer_twin(log: Log, model: AnyModel, seed: int) -> tuple[Log, int]:
    """Return the twin, and the number of skills in which its students follow a stopping rule."""
    column = model.choose_item_column(log)
    designs = build_response_designs(log, column)
    if isinstance(model, BaseEstimator):
        model.validate_log(log)
        null_models = model.fit_null_models(designs, log, column)
    else:
        null_models = model.create_null_models([design.skill for design in designs], log, column)
    # Two small skills may have identical answers, and their replicates must still differ.
    hash_counts: Counter[int] = Counter()
    tasks = []
    for design, null_model in zip(designs, null_models, strict=True):
        tasks.append((design, null_model, hash_counts[design.content_hash]))
        hash_counts[design.content_hash] += 1
    batches = [tasks[i : i + SKILLS_PER_TASK] for i in range(0, len(tasks), SKILLS_PER_TASK)]
    parts = parallel.parallel_map(partial(_simulate_batch, seed), batches, "Simulating")
    # Rows without an answer or a skill are part of the design, so they stay, with no answer.
    blank_rows = np.delete(np.arange(len(log)), np.concatenate([design.rows for design in designs]))
    no_answers = np.full(len(blank_rows), MISSING, np.int8)
    parts.append(_TwinRows(blank_rows, np.zeros_like(blank_rows), blank_rows, no_answers))
    stopping_skill_count = sum(design.stopping is not None for design in designs)
    return _assemble_log(log, _concatenate_rows(parts)), stopping_skill_count


def _simulate_batch(seed: int, tasks: list[tuple[ResponseDesign, NullModel, int]]) -> _TwinRows:
    return _concatenate_rows([_simulate_skill(seed, *task) for task in tasks])


def _concatenate_rows(parts: list[_TwinRows]) -> _TwinRows:
    return _TwinRows(*map(np.concatenate, zip(*parts, strict=True)))


def _simulate_skill(
    seed: int, design: ResponseDesign, model: NullModel, duplicate_index: int
) -> _TwinRows:
    rng = create_rng(seed, design.content_hash, TWIN_STREAM, duplicate_index)
    replicate = model.sample_responses(design, 1, rng)
    real_offsets, offsets = design.sequences.offsets, replicate.sequences.offsets
    lengths = np.diff(offsets)
    indices = np.repeat(real_offsets[:-1], lengths) + get_segment_indices(offsets)
    anchors = np.minimum(indices, np.repeat(real_offsets[1:] - 1, lengths))
    sources = anchors if design.responses.items is None else replicate.sources
    answers = replicate.sequences.answers
    return _TwinRows(design.rows[anchors], indices - anchors, design.rows[sources], answers)


def _assemble_log(log: Log, rows: _TwinRows) -> Log:
    attempts, after_row = np.arange(len(log)), rows.anchor_row
    if log.repeats_attempt is not None:
        # An extra answer must not come between the rows of one attempt.
        attempts = np.cumsum(~log.repeats_attempt)
        last_rows = np.searchsorted(attempts, attempts[rows.anchor_row], "right") - 1
        after_row = np.where(rows.extra_rank > 0, last_rows, rows.anchor_row)
    order = np.lexsort((rows.anchor_row, rows.extra_rank, after_row))
    rows, after_row = _TwinRows(*(column[order] for column in rows)), after_row[order]
    is_extra = rows.extra_rank > 0
    repeats = (np.diff(attempts[rows.anchor_row], prepend=-1) == 0) & ~is_extra
    return Log(
        student=log.student[rows.anchor_row],
        skill=log.skill[rows.anchor_row],
        item=None if log.item is None else log.item[rows.item_row],
        group=None if log.group is None else log.group[rows.item_row],
        cohort=None if log.cohort is None else log.cohort[rows.anchor_row],
        correct=rows.correct,
        order=_interpolate_order(log, after_row, is_extra),
        repeats_attempt=repeats if repeats.any() else None,
        read_report=ReadReport(order_is_time=log.read_report.order_is_time),
    )


def _interpolate_order(log: Log, after_row: Ints, is_extra: Bools) -> Floats | None:
    """Space extra answers by the median gap, or by less so that they precede the next real row."""
    if log.order is None:
        return None
    is_same_student = np.diff(log.student.codes) == 0
    gaps = np.append(np.where(is_same_student, np.diff(log.order), np.inf), np.inf)
    positive_gaps = gaps[np.isfinite(gaps) & (gaps > 0)]
    median_gap = np.quantile(positive_gaps, 0.5, method="lower") if len(positive_gaps) else 1.0
    extra_counts = np.bincount(after_row[is_extra], minlength=len(log))
    rank = np.cumsum(is_extra) - (np.cumsum(extra_counts) - extra_counts)[after_row]
    spacing = np.minimum(median_gap, gaps / (extra_counts + 1))
    return np.asarray(log.order[after_row] + rank * is_extra * spacing[after_row])
