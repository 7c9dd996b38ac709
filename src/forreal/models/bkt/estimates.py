"""The result of fitting BKT to a batch of skills, shared by both optimizers."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.data.ragged import compute_offsets
from forreal.models.bkt.parameters import CORE_SIZE, PackedParameters
from forreal.models.estimates import SelectionResult


class StopReason(IntEnum):
    """Why the optimizer stopped at the reported estimate."""

    CONVERGED = 0
    MAX_ITERATIONS_REACHED = 1


@dataclass(frozen=True, eq=False)
class SkillEstimates:
    """Maximum-likelihood estimates and their diagnostics, for a batch of skills.

    Attributes
    ----------
    parameters : PackedParameters
        Each skill's estimates, from that skill's responses alone.
    intervals : ndarray of shape (value_count, 2)
        The 95% interval of each entry of `parameters.values`; NaN where none was computed.
    log_likelihood : ndarray of shape (skill_count,)
        The log-likelihood of the responses, without the shrinkage penalty.
    parameter_count : ndarray of shape (skill_count,)
        The effective number of parameters. A penalized parameter counts less than 1.
    stop_reason : ndarray of shape (skill_count,)
        `StopReason` codes.
    flags : sequence of tuple of str
        Each skill's diagnostic flags, a subset of `flags.FLAG_NAMES`.
    selections : sequence of SelectionResult or None
        Each skill's feature selection; None unless the model is `auto`.
    joint_parameters : PackedParameters or None
        The refit in which all skills share a student's ability; None if it equals `parameters`.
    shared_ability : bool
        False if the data clearly favor a separate ability in each skill.
    """

    parameters: PackedParameters
    intervals: Floats
    log_likelihood: Floats
    parameter_count: Floats
    stop_reason: Ints
    flags: Sequence[tuple[str, ...]]
    selections: Sequence[SelectionResult | None]
    joint_parameters: PackedParameters | None = None
    shared_ability: bool = True

    @property
    def converged(self) -> Bools:
        return np.equal(self.stop_reason, StopReason.CONVERGED)

    @property
    def core_values(self) -> Floats:
        """The estimates of the parameters in `spec.CORE`, of shape (skill_count, 8)."""
        return self.parameters.values[get_core_indices(self.parameters)]

    @property
    def core_intervals(self) -> Floats:
        """The intervals of `core_values`, of shape (skill_count, 8, 2)."""
        return self.intervals[get_core_indices(self.parameters)]


def get_core_indices(parameters: PackedParameters) -> Ints:
    """Return the indices in `parameters.values` of each skill's core, of shape (skill_count, 8)."""
    return parameters.offsets[:-1, None] + np.arange(CORE_SIZE)


def encode_stop_reasons(converged: Bools) -> Ints:
    """Return the `StopReason` code of each skill."""
    return np.where(converged, StopReason.CONVERGED.value, StopReason.MAX_ITERATIONS_REACHED.value)


def concatenate_estimates(batches: Sequence[SkillEstimates]) -> SkillEstimates:
    """Join the estimates of consecutive batches of skills, before any joint refit."""
    if len(batches) == 1:
        return batches[0]
    packed = [batch.parameters for batch in batches]
    return SkillEstimates(
        parameters=PackedParameters(
            features=np.concatenate([part.features for part in packed]),
            offsets=compute_offsets(np.concatenate([np.diff(part.offsets) for part in packed])),
            keys=np.concatenate([part.keys for part in packed]),
            values=np.concatenate([part.values for part in packed]),
        ),
        intervals=np.concatenate([batch.intervals for batch in batches]),
        log_likelihood=np.concatenate([batch.log_likelihood for batch in batches]),
        parameter_count=np.concatenate([batch.parameter_count for batch in batches]),
        stop_reason=np.concatenate([batch.stop_reason for batch in batches]),
        flags=[flags for batch in batches for flags in batch.flags],
        selections=[selection for batch in batches for selection in batch.selections],
    )
