"""Replicates of a skill from its BKT parameters."""

import math
from functools import partial

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached_no_alloc, jit_inline
from forreal.data.responses import ResponseData
from forreal.models.bkt.generative import sample_answer, sample_transition
from forreal.models.bkt.parameters import ABILITY_SD, Parameters
from forreal.models.bkt.recursion import HAS_ABILITY, get_parameter_indices, get_step_parameters
from forreal.models.bkt.standard.box import PRIOR
from forreal.models.design import ResponseBatch, StoppingRule
from forreal.models.sampling import SampleBuffers, SamplingPlan, fill_sequences, sample_replicates

_Skill = tuple[int, Ints, Floats]  # the features, keys and values of `Parameters`
_State = tuple[bool, float]  # whether the skill is known, and the odds ratio from ability


def sample_responses(
    parameters: Parameters,
    responses: ResponseData,
    count: int,
    rng: np.random.Generator,
    stopping: StoppingRule | None = None,
) -> ResponseBatch:
    """Simulate `count` replicates of the one skill of `responses`, as `sample_replicates` does."""
    skill = int(parameters.features), parameters.keys, parameters.values
    return sample_replicates(partial(_fill_sequences, skill), responses, count, rng, stopping)


@jit_cached_no_alloc
def _fill_sequences(
    skill: _Skill,
    plan: SamplingPlan,
    rng: np.random.Generator,
    filled_count: int,
    buffers: SampleBuffers,
) -> int:
    return fill_sequences(_start_sequence, _sample_step, skill, plan, rng, filled_count, buffers)


@jit_inline
def _start_sequence(skill: _Skill, rng: np.random.Generator) -> _State:
    features, _, values = skill
    is_known, ability_odds = rng.random() < values[PRIOR], 1.0
    if features & HAS_ABILITY:
        ability_odds = math.exp(values[ABILITY_SD] * rng.standard_normal())
    return is_known, ability_odds


@jit_inline
def _sample_step(
    skill: _Skill,
    state: _State,
    position: int,
    item: int,
    previous_item: int,
    rng: np.random.Generator,
) -> tuple[int, _State]:
    features, keys, values = skill
    is_known, ability_odds = state
    indices = get_parameter_indices(keys, 0, len(keys), features, position, item, previous_item)
    guess, slip, _, _, odds_ratio = get_step_parameters(values, 0, features, indices, 0)
    answer = sample_answer(is_known, guess, slip, odds_ratio * ability_odds, rng.random())
    # Under first-answer-prior, the transition depends on the answer.
    _, _, learn, forget, _ = get_step_parameters(values, 0, 0, indices, answer)
    return answer, (sample_transition(is_known, learn, forget, rng.random()), ability_odds)
