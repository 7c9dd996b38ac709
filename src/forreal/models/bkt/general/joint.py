"""Joint refit for prediction, where one ability is shared by all of a student's skills.

Within one skill, ability is confounded with knowledge, so a separate fit often estimates
`ability_sd` at 0. The other skills resolve this. Each skill is refitted with the ability
posterior from the student's other skills as its prior, and the rounds are repeated. This is
block coordinate ascent on the likelihood of the whole log, with all blocks updated at once.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from forreal._utils import parallel
from forreal._utils.arrays import Floats, Ints
from forreal.data.responses import ResponseData
from forreal.models.bkt.general.fitter import DEFAULT_STARTS, SkillFitter
from forreal.models.bkt.parameters import PackedParameters, Parameters, pack_parameters
from forreal.models.bkt.recursion import NODE_WEIGHT
from forreal.models.bkt.scoring import compute_ability_posteriors
from forreal.models.bkt.spec import BktSpec, Feature

_ROUND_COUNT = 3
_TOLERANCE = 0.01  # nats
# Separate abilities must fit better by this many nats, since noise alone favors them slightly.
_BASE_MARGIN, _MARGIN_PER_SKILL = 5, 0.5


class _RefitTask(NamedTuple):
    responses: ResponseData
    parameters: list[Parameters]
    ability_priors: Floats  # (sequence_count, NODE_COUNT)


def fit_jointly(
    responses: ResponseData, students: Ints, separate_parameters: list[Parameters], spec: BktSpec
) -> tuple[PackedParameters | None, bool]:
    """Refit the skills that have the ability feature, with each student's ability shared.

    `students` holds each sequence's student code, and `separate_parameters` each skill's separate
    estimates. Returns the joint estimates, or None if the separate ones stand, and whether the
    data are consistent with a shared ability.
    """
    has_ability = np.array([Feature.ABILITY in skill.features for skill in separate_parameters])
    sequence_mask = np.repeat(has_ability, np.diff(responses.sequences.skill_offsets))
    if not sequence_mask.any() or np.bincount(students[sequence_mask]).max() < 2:
        return None, True

    separate_log_likelihood, best_log_likelihood, ability_priors = _evaluate_shared_ability(
        responses, students, separate_parameters
    )
    best_parameters, parameters = None, separate_parameters
    for round_index in range(_ROUND_COUNT):
        # The gradient vanishes at ability_sd = 0, so the first round adds a cold start.
        extra_starts = DEFAULT_STARTS[: int(round_index == 0)]
        batches = parallel.parallel_map(
            partial(_refit_batch, spec, extra_starts),
            list(_split_tasks(responses, parameters, ability_priors)),
            "Relating ability across skills",
        )
        parameters = [skill for batch in batches for skill in batch]
        _, log_likelihood, ability_priors = _evaluate_shared_ability(
            responses, students, parameters
        )
        if log_likelihood > best_log_likelihood:
            best_parameters, best_log_likelihood = parameters, log_likelihood

    margin = _BASE_MARGIN + _MARGIN_PER_SKILL * has_ability.sum()
    is_shared = bool(best_log_likelihood > separate_log_likelihood - margin)
    if best_parameters is None or not is_shared:
        return None, is_shared
    return pack_parameters(best_parameters), True


def _evaluate_shared_ability(
    responses: ResponseData, students: Ints, parameters: list[Parameters]
) -> tuple[float, float, Floats]:
    """Return the log-likelihoods with separate and with shared abilities, and the ability priors.

    A sequence's ability prior is the leave-one-out posterior, given the same student's other
    sequences. The priors have shape (sequence_count, NODE_COUNT).
    """
    separate_log_likelihood, posteriors = compute_ability_posteriors(responses, parameters)
    log_likelihood_ratios = np.log(posteriors / NODE_WEIGHT)
    student_log_posteriors = np.column_stack(
        [np.bincount(students, node_ratios) for node_ratios in log_likelihood_ratios.T]
    )
    student_log_posteriors += np.log(NODE_WEIGHT)
    log_normalizer = np.logaddexp.reduce(student_log_posteriors, axis=1).sum()

    log_priors = student_log_posteriors[students] - log_likelihood_ratios
    priors = np.exp(log_priors - log_priors.max(axis=1, keepdims=True)).clip(min=1e-100)
    priors /= priors.sum(axis=1, keepdims=True)
    return separate_log_likelihood, separate_log_likelihood + log_normalizer, priors


def _split_tasks(
    responses: ResponseData, parameters: list[Parameters], ability_priors: Floats
) -> Iterator[_RefitTask]:
    skill_start = sequence_start = 0
    for batch in responses.split_batches():
        skill_stop = skill_start + batch.skill_count
        sequence_stop = sequence_start + len(batch.sequences.offsets) - 1
        yield _RefitTask(
            batch, parameters[skill_start:skill_stop], ability_priors[sequence_start:sequence_stop]
        )
        skill_start, sequence_start = skill_stop, sequence_stop


def _refit_batch(spec: BktSpec, extra_starts: Floats, task: _RefitTask) -> list[Parameters]:
    refitted, offsets = list(task.parameters), task.responses.sequences.skill_offsets
    for skill, parameters in enumerate(task.parameters):
        if Feature.ABILITY in parameters.features:
            ability_priors = task.ability_priors[offsets[skill] : offsets[skill + 1]]
            fitter = SkillFitter(task.responses.select_skill(skill), spec, ability_priors)
            model = fitter.fit(parameters.features.value, parameters, extra_starts, _TOLERANCE)
            refitted[skill] = model.parameters
    return refitted
