"""The one loop that runs the forward filter over many students, for prediction and for checks."""

from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_cached_no_alloc
from forreal.data.ids import MISSING
from forreal.models.bkt.filtering import (
    ANSWER_COUNT,
    MAX_STATE_SIZE,
    compute_mastery,
    initialize_ability_posterior,
    initialize_state,
    update_ability_posterior,
    update_state,
)
from forreal.models.bkt.parameters import PackedParameters
from forreal.models.bkt.recursion import HAS_ABILITY, NODE_COUNT

NO_REPEATS = np.empty(0, np.bool_)


class FilterInput(NamedTuple):
    offsets: Ints  # (students + 1,), int64
    skills: Ints  # (rows,), int32: an index into the parameters, or MISSING
    items: Ints  # (rows,) or empty, int32
    answers: Ints  # (rows,), int8: 1, 0 or MISSING
    repeats_attempt: Bools  # (rows,) or empty: the row continues the previous row's attempt


class MasteryOutput(NamedTuple):
    """A pair is a student and one of their skills. Each array has shape (rows,)."""

    p_known_before: Floats  # of each row
    p_known_after: Floats
    last_row: Ints  # of each pair; the remaining entries are unused
    answer_count: Ints
    p_known: Floats


class _Workspace(NamedTuple):
    """The state of the current student."""

    states: Floats  # (skills, MAX_STATE_SIZE)
    ability_posteriors: Floats  # (skills, NODE_COUNT): with a shared ability, only row 0 is used
    pair_index: Ints  # (skills,): the latest pair that has this skill
    node_likelihoods: Floats  # (NODE_COUNT,)


def run_filter(
    parameters: PackedParameters,
    rows: FilterInput,
    is_ability_shared: bool = True,
    mastery: MasteryOutput | None = None,
    final_posteriors: Floats | None = None,
) -> tuple[Floats, int]:
    """Return each row's P(right), and the number of pairs.

    If given, `mastery` is filled, and so is `final_posteriors`, of shape (students, NODE_COUNT),
    with each student's final posterior of a shared ability.
    """
    skill_count, p_correct = len(parameters.features), np.empty(len(rows.answers))
    workspace = _Workspace(
        np.empty((skill_count, MAX_STATE_SIZE)),
        np.empty((skill_count, NODE_COUNT)),
        np.full(skill_count, MISSING),
        np.ones(NODE_COUNT),
    )
    posteriors = np.empty((0, NODE_COUNT)) if final_posteriors is None else final_posteriors
    pair_count = _filter_students(
        parameters, rows, is_ability_shared, workspace, p_correct, mastery, posteriors
    )
    return p_correct, pair_count


@jit_cached_no_alloc
def _filter_students(
    parameters: PackedParameters,
    rows: FilterInput,
    is_shared: bool,
    workspace: _Workspace,
    p_correct: Floats,
    mastery: MasteryOutput | None,
    final_posteriors: Floats,
) -> int:
    """numba compiles this once with `mastery` and once without, and drops the unused branches."""
    states, posteriors, pair_index, node_likelihoods = workspace
    repeats, pair_count = rows.repeats_attempt, 0
    for student in range(len(rows.offsets) - 1):
        first_pair, pending_count = pair_count, 0
        initialize_ability_posterior(posteriors[0])
        for row in range(rows.offsets[student], rows.offsets[student + 1]):
            skill, answer = rows.skills[row], rows.answers[row]
            posterior = posteriors[0 if is_shared else skill]
            p_known_before = p_known_after = np.nan
            if skill == MISSING:
                p_correct[row] = np.nan
            else:
                state, features = states[skill], parameters.features[skill]
                if pair_index[skill] < first_pair:
                    pair_index[skill] = pair_count
                    pair_count += 1
                    initialize_state(parameters, skill, state)
                    if not is_shared:
                        initialize_ability_posterior(posterior)
                if mastery is not None:
                    mastery.last_row[pair_index[skill]] = row
                    p_known_before = compute_mastery(features, state, posterior)
                item = rows.items[row] if len(rows.items) else MISSING
                p_correct[row], p_known_after = update_state(
                    parameters, skill, state, posterior, node_likelihoods, item, answer
                )
                pending_count += answer != MISSING and features & HAS_ABILITY > 0
            if mastery is not None:
                mastery.p_known_before[row] = p_known_before
                mastery.p_known_after[row] = p_known_after
            # A shared posterior waits for an attempt's last skill, as its rows have one answer.
            if pending_count and not (is_shared and row + 1 < len(repeats) and repeats[row + 1]):
                update_ability_posterior(posterior, node_likelihoods, pending_count)
                pending_count = 0
        if mastery is not None:
            for pair in range(first_pair, pair_count):
                skill = rows.skills[mastery.last_row[pair]]
                mastery.answer_count[pair] = states[skill, ANSWER_COUNT]
                mastery.p_known[pair] = compute_mastery(
                    parameters.features[skill], states[skill], posteriors[0 if is_shared else skill]
                )
        for node in range(NODE_COUNT if len(final_posteriors) else 0):
            final_posteriors[student, node] = posteriors[0, node]
    return pair_count
