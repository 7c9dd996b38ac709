"""Maximum-likelihood fitting of any BKT model: the entry points to both optimizers.

Standard BKT uses the specialized optimizer in `standard/`, and every other model uses the one in
`general/`. The latter is imported on demand, so that a standard fit does not load its kernels.
"""

from dataclasses import replace
from functools import partial

from forreal._utils import parallel
from forreal._utils.arrays import Floats, Ints
from forreal.data.responses import ResponseData
from forreal.models.bkt.estimates import SkillEstimates
from forreal.models.bkt.parameters import Parameters, build_box, pack_standard_parameters
from forreal.models.bkt.spec import BktSpec
from forreal.models.bkt.standard.box import PARAMETER_COUNT
from forreal.models.bkt.standard.fit import fit_standard
from forreal.models.bkt.standard.multistart import maximize_likelihood


def estimate_skills(
    responses: ResponseData, students: Ints, spec: BktSpec, with_intervals: bool
) -> SkillEstimates:
    """Fit every skill in parallel, and return the estimates with their diagnostics.

    Parameters
    ----------
    responses : ResponseData
        The response sequences of all skills. Standard BKT ignores their items.
    students : ndarray of shape (sequence_count,)
        The student code of each sequence. Only models with ability use it, to link the skills.
    spec : BktSpec
        The model's features and the bounds on its parameters.
    with_intervals : bool
        If False, a model with features skips its intervals, which are then NaN. Standard BKT
        always has intervals.

    Returns
    -------
    SkillEstimates
    """
    if spec.is_standard:
        return fit_standard(responses.sequences, spec)

    from forreal.models.bkt.general.fit import fit_general
    from forreal.models.bkt.general.joint import fit_jointly

    spec.check_item_column(responses.items is not None)
    estimates = fit_general(responses, spec, with_intervals)
    joint_parameters, shared_ability = fit_jointly(
        responses, students, estimates.parameters.unpack(), spec
    )
    return replace(estimates, joint_parameters=joint_parameters, shared_ability=shared_ability)


def fit_skills(responses: ResponseData, spec: BktSpec) -> list[Parameters]:
    """Fit every skill in parallel, and return only the point estimates, without pooling."""
    spec.check_item_column(responses.items is not None)
    batches = parallel.parallel_map(
        partial(_fit_batch, spec), responses.split_batches(), "Fitting skills"
    )
    return [parameters for batch in batches for parameters in batch]


def refit_replicates(
    replicates: ResponseData, spec: BktSpec, true_parameters: Parameters
) -> list[Parameters]:
    """Fit replicates that were sampled from the parameters `near`, on the calling thread.

    Each replicate is one skill of `twins`. The fits are warm-started from `near`. Under `auto`,
    feature selection is repeated for each replicate.
    """
    if spec.is_standard:
        return _fit_standard_parameters(replicates, spec, true_parameters.values[:PARAMETER_COUNT])

    from forreal.models.bkt.general.search import refit_general_replicates

    return refit_general_replicates(replicates, spec, true_parameters)


def _fit_batch(spec: BktSpec, responses: ResponseData) -> list[Parameters]:
    if spec.is_standard:
        return _fit_standard_parameters(responses, spec)

    from forreal.models.bkt.general.search import search_skills

    return [candidate.parameters for _, candidate, _ in search_skills(responses, spec)]


def _fit_standard_parameters(
    responses: ResponseData, spec: BktSpec, warm_start: Floats | None = None
) -> list[Parameters]:
    optima = maximize_likelihood(responses.sequences, build_box(spec), warm_start)
    return pack_standard_parameters(optima.parameters).unpack()
