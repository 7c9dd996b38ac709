"""The search for each skill's model: which initial points and which features to try."""

from collections.abc import Iterator
from functools import partial

from forreal._utils.arrays import Floats
from forreal.data.responses import ResponseData
from forreal.models.bkt.general.fitter import (
    DEFAULT_STARTS,
    CandidateModel,
    SkillFitter,
    build_initial_core,
)
from forreal.models.bkt.general.lbfgs import LOOSE_TOLERANCE, TIGHT_TOLERANCE
from forreal.models.bkt.general.selection import select_features
from forreal.models.bkt.parameters import Parameters, build_box, pack_standard_parameters
from forreal.models.bkt.spec import NO_FEATURES, BktSpec, Feature
from forreal.models.bkt.standard.box import PARAMETER_COUNT
from forreal.models.bkt.standard.multistart import maximize_likelihood
from forreal.models.estimates import SelectionResult

_NO_EXTRA_STARTS = DEFAULT_STARTS[:0]


def search_skills(
    responses: ResponseData, spec: BktSpec
) -> Iterator[tuple[SkillFitter, CandidateModel, SelectionResult]]:
    """Fit each skill by multi-start L-BFGS, on the calling thread.

    One initial point is the optimum of standard BKT. Yields each skill's fitter, its selected
    model, and the steps of the selection, which are empty unless `spec.auto` is set.
    """
    for skill, standard in enumerate(_fit_standard_candidates(responses, spec)):
        fitter = SkillFitter(responses.select_skill(skill), spec)
        fit_model = partial(fitter.fit, extra_starts=DEFAULT_STARTS, tolerance=TIGHT_TOLERANCE)
        base = fit_model(int(spec.features), standard.parameters)
        selected, selection = select_features(base, _get_optional_features(fitter), fit_model)
        yield fitter, selected, selection


def refit_general_replicates(
    replicates: ResponseData, spec: BktSpec, true_parameters: Parameters
) -> list[Parameters]:
    """Fit each replicate, warm-started from the `true_parameters` that generated it."""
    fitters = (
        SkillFitter(replicates.select_skill(index), spec) for index in range(replicates.skill_count)
    )
    if not spec.auto:
        features = spec.features.value
        return [
            fitter.fit(features, true_parameters, _NO_EXTRA_STARTS, LOOSE_TOLERANCE).parameters
            for fitter in fitters
        ]
    standard_candidates = _fit_standard_candidates(
        replicates, spec, true_parameters.values[:PARAMETER_COUNT]
    )
    return [
        _select_replicate_model(fitter, standard, true_parameters)
        for fitter, standard in zip(fitters, standard_candidates, strict=True)
    ]


def _fit_standard_candidates(
    responses: ResponseData, spec: BktSpec, warm_start: Floats | None = None
) -> list[CandidateModel]:
    box = build_box(spec)
    optima = maximize_likelihood(responses.sequences, box, warm_start)
    skill_parameters = pack_standard_parameters(optima.parameters).unpack()
    parameter_count = box.free_parameter_count
    return [
        CandidateModel(parameters, log_likelihood, parameter_count)
        for parameters, log_likelihood in zip(
            skill_parameters, optima.log_likelihood.tolist(), strict=True
        )
    ]


def _get_optional_features(fitter: SkillFitter) -> Feature:
    """Return the features that selection may add to those that the spec requires."""
    if not fitter.spec.auto:
        return NO_FEATURES
    return fitter.get_estimable_features() & ~fitter.spec.features


def _select_replicate_model(
    fitter: SkillFitter, standard: CandidateModel, true_parameters: Parameters
) -> Parameters:
    true_core = build_initial_core(true_parameters)[None]

    def fit_model(features: int, warm_start: Parameters) -> CandidateModel:
        # For a submodel of the true model, the true values reach the optimum that a full
        # multi-start search would find.
        is_submodel = not features & ~int(true_parameters.features)
        extra_starts = true_core if is_submodel else _NO_EXTRA_STARTS
        return fitter.fit(features, warm_start, extra_starts, LOOSE_TOLERANCE)

    required_features = fitter.spec.features.value
    base = fit_model(required_features, standard.parameters) if required_features else standard
    selected, _ = select_features(base, _get_optional_features(fitter), fit_model)
    return selected.parameters
