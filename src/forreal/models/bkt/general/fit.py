"""Estimate a BKT model with any features for every skill, in parallel batches."""

from functools import partial

import numpy as np

from forreal._utils import parallel
from forreal.data.responses import ResponseData
from forreal.models.bkt.estimates import SkillEstimates, concatenate_estimates, encode_stop_reasons
from forreal.models.bkt.flags import compute_flags
from forreal.models.bkt.general.fitter import CandidateModel
from forreal.models.bkt.general.intervals import compute_wald_intervals
from forreal.models.bkt.general.search import search_skills
from forreal.models.bkt.parameters import CORE_SIZE, pack_parameters
from forreal.models.bkt.spec import BktSpec
from forreal.models.bkt.standard.multistart import MIN_OPTIMUM_DISTANCE


def fit_general(responses: ResponseData, spec: BktSpec, with_intervals: bool) -> SkillEstimates:
    """Fit each skill independently. Unless `with_intervals` is set, the intervals are NaN."""
    fit_batch = partial(_fit_batch, spec, with_intervals)
    return concatenate_estimates(
        parallel.parallel_map(fit_batch, responses.split_batches(), "Fitting skills")
    )


def _fit_batch(spec: BktSpec, with_intervals: bool, responses: ResponseData) -> SkillEstimates:
    models, selections, skill_intervals = [], [], []
    for fitter, model, selection in search_skills(responses, spec):
        models.append(model)
        selections.append(selection if spec.auto else None)
        if with_intervals:
            skill_intervals.append(compute_wald_intervals(fitter, model))
        else:
            skill_intervals.append(np.full((len(model.parameters.keys), 2), np.nan))

    parameters = pack_parameters([model.parameters for model in models])
    intervals = np.concatenate(skill_intervals)
    has_second_optimum = np.array([_has_second_optimum(model) for model in models])
    return SkillEstimates(
        parameters=parameters,
        intervals=intervals,
        log_likelihood=np.array([model.log_likelihood for model in models]),
        parameter_count=np.array([model.parameter_count for model in models]),
        stop_reason=encode_stop_reasons(np.array([model.converged for model in models])),
        flags=compute_flags(responses.sequences, spec, parameters, intervals, has_second_optimum),
        selections=selections,
    )


def _has_second_optimum(model: CandidateModel) -> bool:
    distances = np.abs(model.tied_optima[:, :CORE_SIZE] - model.parameters.values[:CORE_SIZE])
    return bool(distances.max(initial=0) > MIN_OPTIMUM_DISTANCE)
