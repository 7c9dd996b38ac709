"""Estimate standard BKT for every skill, in parallel batches."""

from functools import partial

import numpy as np

from forreal._utils import parallel
from forreal.data.sequences import AnswerSequences
from forreal.models.bkt.estimates import SkillEstimates, concatenate_estimates, encode_stop_reasons
from forreal.models.bkt.flags import TIE_MARGIN, compute_flags
from forreal.models.bkt.parameters import FIRST_EFFECT, build_box, pack_standard_parameters
from forreal.models.bkt.spec import STANDARD, BktSpec
from forreal.models.bkt.standard.box import PARAMETER_COUNT
from forreal.models.bkt.standard.multistart import maximize_likelihood

_BATCH_COUNT = 16  # enough to balance the threads, and few enough that small skills share a call
_SKILL_OVERHEAD = 5_000  # the fixed cost of a skill, in answers


def fit_standard(sequences: AnswerSequences, spec: BktSpec = STANDARD) -> SkillEstimates:
    """Fit standard BKT within the bounds of `spec`, with profile-likelihood intervals."""
    batches = [
        sequences.select_skills(*bounds)
        for bounds in sequences.compute_batch_bounds(_BATCH_COUNT, _SKILL_OVERHEAD)
    ]
    return concatenate_estimates(
        parallel.parallel_map(partial(_fit_batch, spec), batches, "Fitting skills")
    )


def _fit_batch(spec: BktSpec, sequences: AnswerSequences) -> SkillEstimates:
    box, skill_count = build_box(spec), sequences.skill_count
    optima = maximize_likelihood(sequences, box, with_intervals=True)
    parameters = pack_standard_parameters(optima.parameters)

    # BFGS stops just short of an active bound, and the interval must still contain the estimate.
    skill_intervals = np.zeros((skill_count, FIRST_EFFECT, 2))
    skill_intervals[:, :PARAMETER_COUNT, 0] = np.minimum(
        optima.intervals[..., 0], optima.parameters
    )
    skill_intervals[:, :PARAMETER_COUNT, 1] = np.maximum(
        optima.intervals[..., 1], optima.parameters
    )
    intervals = skill_intervals.reshape(-1, 2)

    has_second_optimum = optima.log_likelihood - optima.second_log_likelihood < TIE_MARGIN
    return SkillEstimates(
        parameters=parameters,
        intervals=intervals,
        log_likelihood=optima.log_likelihood,
        parameter_count=np.full(skill_count, float(box.free_parameter_count)),
        stop_reason=encode_stop_reasons(optima.converged),
        flags=compute_flags(sequences, spec, parameters, intervals, has_second_optimum),
        selections=[None] * skill_count,
    )
