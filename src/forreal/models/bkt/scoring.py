"""One-step-ahead predictions within each skill, for fitting and checking."""

from collections.abc import Sequence

import numpy as np

from forreal._utils.arrays import Floats
from forreal.data.responses import ResponseData
from forreal.models.bkt.batch_filter import NO_REPEATS, FilterInput, run_filter
from forreal.models.bkt.parameters import Parameters, pack_parameters
from forreal.models.bkt.recursion import NODE_COUNT
from forreal.stats.metrics import compute_log_losses


def predict_responses(
    responses: ResponseData,
    parameters: Parameters | Sequence[Parameters],
    final_posteriors: Floats | None = None,
) -> Floats:
    """Return P(right) for each answer, given the earlier answers of its sequence.

    `parameters` is one set for all skills, or a set for each. `final_posteriors` is as in
    `run_filter`, with a row for each sequence.
    """
    answers, offsets, _ = responses.sequences.get_arrays()
    if isinstance(parameters, Parameters):
        parameters, skills = [parameters], np.zeros(len(answers), np.int32)
    else:
        answer_counts = np.diff(responses.sequences.answer_offsets)
        skills = np.arange(len(parameters), dtype=np.int32).repeat(answer_counts)
    rows = FilterInput(offsets, skills, responses.get_item_array(), answers, NO_REPEATS)
    return run_filter(pack_parameters(parameters), rows, final_posteriors=final_posteriors)[0]


def compute_ability_posteriors(
    responses: ResponseData, parameters: Sequence[Parameters]
) -> tuple[float, Floats]:
    """Return the log-likelihood, and each sequence's final posterior over the ability nodes."""
    posteriors = np.empty((len(responses.sequences.offsets) - 1, NODE_COUNT))
    p_correct = predict_responses(responses, parameters, posteriors)
    return -float(compute_log_losses(responses.sequences.answers, p_correct).sum()), posteriors
