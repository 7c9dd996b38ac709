"""The simulation loop that all models share. It assigns the items and applies the stopping rule.

A model supplies only two functions:

- `start_sequence(parameters, rng)` returns a new student's state.
- `sample_step(parameters, state, position, item, previous_item, rng)` returns the answer and the
  next state.

A family compiles them into a kernel that calls `fill_sequences`. Called from Python, the same loop
runs uncompiled, on any two functions.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_inline_or_interpret
from forreal.data.ids import MISSING
from forreal.data.responses import ResponseData
from forreal.data.sequences import AnswerSequences
from forreal.models.design import ResponseBatch, StoppingRule

_NO_HAZARDS = np.empty((0, 0))
_MAX_DONOR_DRAWS = 8
_REPEAT_WINDOW = 32  # a donor's item is redrawn if it is among this many recent items


class SamplingPlan(NamedTuple):
    """A design, in the form that `fill_sequences` reads."""

    offsets: Ints  # (students + 1,)
    items: Ints  # (answers,), or empty
    longest_first: Ints  # (students,): by decreasing length
    at_risk_counts: Ints  # (positions,): the students who have an answer at each position
    hazards: Floats  # as in `StoppingRule`
    is_exempt: Bools


class SampleBuffers(NamedTuple):
    """The output of `fill_sequences`."""

    answers: Ints  # (capacity,)
    sources: Ints  # (capacity,), or empty: as in `ResponseBatch`
    offsets: Ints  # (replicates * students + 1,)


# `fill_sequences`, with its first three arguments bound.
SequenceFiller = Callable[[SamplingPlan, np.random.Generator, int, SampleBuffers], int]


def sample_replicates(
    fill: SequenceFiller,
    responses: ResponseData,
    count: int,
    rng: np.random.Generator,
    stopping: StoppingRule | None = None,
) -> ResponseBatch:
    """Simulate `count` replicates of the one skill of `responses`.

    Without `stopping`, each student gives as many answers as in `responses`. With it, a student
    who is not exempt stops by its hazards, and always after its last position. A student who
    outlasts their own items continues with those of a donor: a random student who got further.
    """
    plan = _build_plan(responses, stopping)
    student_count = len(plan.offsets) - 1
    offsets = np.zeros(count * student_count + 1, np.int64)
    answers: Ints = np.empty(0, np.int8)
    sources: Ints = np.empty(0, np.int32)
    filled_count, capacity = 0, count * plan.offsets[-1]
    while filled_count < len(offsets) - 1:
        capacity += 0 if stopping is None else capacity // 4 + len(plan.hazards)
        answers = _resize_array(answers, capacity)
        sources = sources if responses.items is None else _resize_array(sources, capacity)
        filled_count = fill(plan, rng, filled_count, SampleBuffers(answers, sources, offsets))
    skill_offsets = np.arange(count + 1) * student_count
    sequences = AnswerSequences(answers[: offsets[-1]], offsets, skill_offsets)
    sources = sources[: offsets[-1]]
    items = None if responses.items is None else plan.items[sources]
    return ResponseBatch(sequences, items, sources=sources)


def _build_plan(responses: ResponseData, stopping: StoppingRule | None) -> SamplingPlan:
    _, offsets, _ = responses.sequences.get_arrays()
    lengths = np.diff(offsets)
    hazards, is_exempt = stopping or (_NO_HAZARDS, np.ones(len(lengths), np.bool_))
    return SamplingPlan(
        offsets,
        responses.get_item_array(),
        np.argsort(-lengths, kind="stable"),
        len(lengths) - np.cumsum(np.bincount(lengths, minlength=len(hazards) + 1)),
        np.require(hazards, np.float64, ("C", "W")),
        is_exempt,
    )


def _resize_array(array: Ints, size: int) -> Ints:
    resized = np.empty(size, array.dtype)
    resized[: len(array)] = array
    return resized


@jit_inline_or_interpret
def fill_sequences(
    start_sequence: Callable[..., Any],
    sample_step: Callable[..., Any],
    parameters: Any,
    plan: SamplingPlan,
    rng: np.random.Generator,
    filled_count: int,
    buffers: SampleBuffers,
) -> int:
    """Simulate sequences from index `filled_count` until `buffers` is full. Return the count."""
    answers, sources, offsets = buffers
    student_count, max_streak = len(plan.offsets) - 1, plan.hazards.shape[1] // 2
    for sequence in range(filled_count, len(offsets) - 1):
        student = sequence % student_count
        source, source_stop = plan.offsets[student], plan.offsets[student + 1]
        can_stop = not plan.is_exempt[student]
        index = offsets[sequence]
        max_length = len(plan.hazards) if can_stop else source_stop - source
        if index + max_length > len(answers):
            return sequence
        state, item, streak = start_sequence(parameters, rng), MISSING, 0
        donor_start = index  # the first answer that has an item of the current donor
        for position in range(max_length):
            previous_item = item
            if len(sources):
                # A change of donor must not add repeats of an item that no real student had.
                for _ in range(_MAX_DONOR_DRAWS):
                    if source < source_stop and not _is_recent_item(
                        plan.items, source, sources, offsets[sequence], donor_start
                    ):
                        break
                    source, source_stop = _sample_donor_items(plan, position, rng)
                    donor_start = index
                item, sources[index] = plan.items[source], source
                source += 1
            answer, state = sample_step(parameters, state, position, item, previous_item, rng)
            answers[index] = answer
            index += 1
            if answer:
                streak = min(max(streak, 0) + 1, max_streak)
            else:
                streak = max(min(streak, 0) - 1, -max_streak)
            if can_stop and rng.random() < plan.hazards[position, max_streak + streak]:
                break
        offsets[sequence + 1] = index
    return len(offsets) - 1


@jit_inline_or_interpret
def _sample_donor_items(
    plan: SamplingPlan, position: int, rng: np.random.Generator
) -> tuple[int, int]:
    """Return the range of a donor's items from `position` on or, with no donor, a random item's."""
    if plan.at_risk_counts[position] == 0:
        source = int(rng.random() * len(plan.items))
        return source, source + 1
    donor = plan.longest_first[int(rng.random() * plan.at_risk_counts[position])]
    return plan.offsets[donor] + position, plan.offsets[donor + 1]


@jit_inline_or_interpret
def _is_recent_item(items: Ints, source: int, sources: Ints, start: int, stop: int) -> bool:
    """Return whether `items[source]` is among the last items of `sources[start:stop]`."""
    for index in range(max(start, stop - _REPEAT_WINDOW), stop):
        if items[sources[index]] == items[source]:
            return True
    return False
