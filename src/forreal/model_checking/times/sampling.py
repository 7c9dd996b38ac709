"""Sample replicates of solving times from the mixed model, with the observed order and dropout."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.hashing import hash_arrays
from forreal.data.ragged import get_segment_indices
from forreal.item_difficulty.mixed_model.design import MixedModelDesign
from forreal.item_difficulty.mixed_model.fit import MixedModelFit
from forreal.item_difficulty.mixed_model.kalman import KalmanFilter


@dataclass(frozen=True, eq=False)
class DropoutEvent:
    """The students whose sequences end after the same number of attempts."""

    steps: slice  # the attempts since the previous event
    students: Ints
    ranks: Ints  # their ranks in the risk set, by estimated student effect


@dataclass(frozen=True, eq=False)
class TimeSampler:
    """Samples a log time for each row of a design.

    Dropout is informative: slow students often leave early. At each dropout event, the simulated
    students who leave are those whose ranks by speed so far equal the observed leavers' ranks.
    Each takes the rows of one observed leaver, which preserves all item orders and lengths.
    """

    mean_log_times: Floats  # (rows,): the fixed effects
    kalman_filter: KalmanFilter
    # (steps,): the mean change in the estimated student effect per standardized innovation
    step_gains: Floats
    dropout_events: tuple[DropoutEvent, ...]

    @classmethod
    def from_fit(cls, fit: MixedModelFit) -> Self:
        design, fitted_filter = fit.design, fit.equations.kalman_filter
        kalman_filter = KalmanFilter.from_variances(
            design, fit.variances, np.zeros(len(design.item))
        )
        level_gains, slope_gains = kalman_filter.level_gain, kalman_filter.slope_gain
        precisions = kalman_filter.innovation_precision
        slope_covariates = kalman_filter.time_basis[design.stage, 0]
        row_gains = (level_gains + slope_gains * slope_covariates) / np.sqrt(precisions)
        steps = get_segment_indices(design.offsets)
        step_gains = np.bincount(steps, row_gains) / np.bincount(steps)
        standardized_innovations = fitted_filter.compute_innovations(fit.residual) * np.sqrt(
            fitted_filter.innovation_precision
        )
        events = _find_dropout_events(design, standardized_innovations * step_gains[steps])
        return cls(fit.predict_outcomes(), kalman_filter, step_gains, events)

    def sample_log_times(self, rng: np.random.Generator) -> Floats:
        """Return one replicate (rows,), by running the Kalman filter on random innovations."""
        design = self.kalman_filter.design
        at_risk, student_effects = np.arange(design.student_count), np.zeros(design.student_count)
        first_rows = np.empty(design.student_count, np.int64)
        blocks = []
        for event in self.dropout_events:
            gains = self.step_gains[event.steps]
            block = rng.standard_normal((len(at_risk), len(gains)))
            blocks.append((at_risk, event.steps, block))
            student_effects += block @ gains
            leavers = np.argsort(student_effects)[event.ranks]
            first_rows[at_risk[leavers]] = design.offsets[rng.permutation(event.students)]
            at_risk = np.delete(at_risk, leavers)
            student_effects = np.delete(student_effects, leavers)
        # A simulated student's rows are known only once that student has left.
        standardized_innovations = np.empty(len(design.item))
        for students, steps, block in blocks:
            rows = first_rows[students, None] + np.arange(steps.start, steps.stop)
            standardized_innovations[rows] = block
        precisions = self.kalman_filter.innovation_precision
        innovations = standardized_innovations / np.sqrt(precisions)
        return self.mean_log_times + self.kalman_filter.reconstruct_residuals(innovations)


def hash_design(design: MixedModelDesign) -> int:
    return hash_arrays(design.offsets, design.item, design.stage)


def _find_dropout_events(design: MixedModelDesign, increments: Floats) -> tuple[DropoutEvent, ...]:
    """`increments` (rows,) are the changes in each student's estimated effect."""
    cumulative = np.r_[0, np.cumsum(increments)]
    at_risk, previous_length = np.arange(design.student_count), 0
    events = []
    for length in np.unique(design.lengths).tolist():
        first_rows = design.offsets[at_risk]
        student_effects = cumulative[first_rows + length] - cumulative[first_rows]
        at_risk = at_risk[np.argsort(student_effects, kind="stable")]
        is_leaving = design.lengths[at_risk] == length
        steps = slice(previous_length, length)
        events.append(DropoutEvent(steps, at_risk[is_leaving], np.flatnonzero(is_leaving)))
        at_risk, previous_length = at_risk[~is_leaving], length
    return tuple(events)
