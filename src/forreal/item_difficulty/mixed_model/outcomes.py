"""Observation models for solving times and for answers, by expectation propagation (EP).

EP replaces each row's likelihood by a Gaussian site, here called a pseudo-observation. Each update
fits the site to the row's cavity distribution: the prediction from the student's other rows.

Reference: Minka (2001), Expectation propagation for approximate Bayesian inference.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_cached_no_alloc, jit_inline
from forreal.item_difficulty.mixed_model.design import MixedModelDesign
from forreal.item_difficulty.mixed_model.kalman import VarianceComponents

# An outlier (an idle time) exceeds its prediction by this many sds, and also by this factor.
OUTLIER_Z_SCORE, OUTLIER_TIME_RATIO = 4.0, 10.0
UNINFORMATIVE_VARIANCE = 1e6  # the noise variance that excludes a row from the fit
ANSWER_PSEUDOCOUNT = 0.5  # per item; more shrinks the logits of rare items, and less inflates them
_MAD_TO_SD = 1.4826  # from the median absolute deviation of a normal distribution
_OUTLIER_HYSTERESIS = 1.1  # stops a borderline time from alternating between iterations
_ROBUST_SCALE_SAMPLE_SIZE = 5_000
_PROBIT_SCALE = math.pi / 8  # E[sigmoid(N(m, v))] is about sigmoid(m / sqrt(1 + v * pi / 8))
_MAX_ABSOLUTE_LOGIT = 14.0


class PseudoObservations(NamedTuple):
    """The Gaussian sites that stand in for the attempts. All arrays are [rows]."""

    value: Floats
    extra_variance: Floats  # added to the noise variance that all rows share
    is_outlier: Bools


class CavityStatistics(NamedTuple):
    """The parts of a fit from which each row's leave-one-out prediction follows."""

    pseudo_observations: PseudoObservations
    weighted_residual: Floats  # [rows]: V⁻¹ times the residuals
    precision_diagonal: Floats  # [rows]: diag(V⁻¹)
    item_precision: Floats  # [items]: the sum of diag(V⁻¹) over the item's rows, plus its prior


class Outcome(Protocol):
    """An observation model: all that `fit_mixed_model` needs to know about the data."""

    @property
    def design(self) -> MixedModelDesign: ...

    @property
    def scale(self) -> float:
        """A typical sd on the scale of the linear predictor. Prior sds are multiples of it."""

    def compute_naive_difficulty(self) -> Floats:
        """Return each item's difficulty without any correction, [items]."""

    def initialize_variances(self, naive_difficulty: Floats) -> VarianceComponents:
        """Return the starting variances. A noise variance of 0 stays fixed at 0."""

    def initialize_pseudo_observations(self) -> PseudoObservations: ...

    def update_pseudo_observations(self, cavity: CavityStatistics) -> PseudoObservations:
        """Run one parallel EP update of every site."""


@dataclass(frozen=True, eq=False)
class TimeOutcome:
    """Normal log times, with outliers. The time of an unsolved attempt is right-censored."""

    design: MixedModelDesign
    log_time: Floats  # [rows]
    is_censored: Bools  # [rows]

    @cached_property
    def scale(self) -> float:
        return max(float(self.log_time.std()), 1e-3)

    @cached_property
    def uncensored_counts(self) -> Ints:
        """[items]: the number of solving times of each item."""
        design = self.design
        censored_counts = np.bincount(design.item[self.is_censored], minlength=design.item_count)
        return design.item_attempt_counts - censored_counts

    def compute_naive_difficulty(self) -> Floats:
        return self.design.sum_by_item(self.log_time * ~self.is_censored) / self.uncensored_counts

    def initialize_variances(self, naive_difficulty: Floats) -> VarianceComponents:
        """Split the residual variance into its parts within and between students."""
        design = self.design
        residual = self.log_time - naive_difficulty[design.item]
        student_means = np.add.reduceat(residual, design.offsets[:-1]) / design.lengths
        between = float(design.lengths @ student_means**2) / len(residual)
        within = float(residual.var()) - between
        min_variance = self.scale**2 / 20
        return VarianceComponents(noise=max(within, min_variance), level=max(between, min_variance))

    def initialize_pseudo_observations(self) -> PseudoObservations:
        return PseudoObservations(
            self.log_time, np.zeros(len(self.log_time)), np.zeros_like(self.is_censored)
        )

    def update_pseudo_observations(self, cavity: CavityStatistics) -> PseudoObservations:
        sites = _allocate_pseudo_observations(self.design.row_count)
        _update_time_sites(
            self.design.item,
            self.log_time,
            self.is_censored,
            self.uncensored_counts,
            cavity,
            OUTLIER_Z_SCORE * self._estimate_robust_scale(cavity),
            sites,
        )
        return sites

    def _estimate_robust_scale(self, cavity: CavityStatistics) -> float:
        """Return a robust sd of the studentised residuals: below 1 if outliers inflate V."""
        rows = slice(None, None, len(self.log_time) // _ROBUST_SCALE_SAMPLE_SIZE + 1)
        diagonal = cavity.precision_diagonal[rows]
        residual_fraction = 1 - diagonal / cavity.item_precision[self.design.item[rows]]
        is_exact = cavity.pseudo_observations.extra_variance[rows] == 0
        is_usable = (residual_fraction > 0.01) & is_exact
        if not is_usable.any():
            return 1.0
        sd = np.sqrt(diagonal * residual_fraction.clip(0))
        studentized = cavity.weighted_residual[rows][is_usable] / sd[is_usable]
        return _MAD_TO_SD * float(np.median(np.abs(studentized)))


@dataclass(frozen=True, eq=False)
class BinaryOutcome:
    """Bernoulli answers with a logit link. The linear predictor is the logit of an error."""

    design: MixedModelDesign
    smoothed_error: Floats  # [rows]: near 1 for a wrong answer and near 0 for a right one

    @classmethod
    def from_errors(cls, design: MixedModelDesign, errors: Floats) -> Self:
        """Smooth the 0 or 1 `errors` [rows] toward their mean, so that no logit is infinite.

        Unlike a prior on the items, this adds no information about their trend along the order.
        """
        error_rate = np.clip(errors.mean(), 0.2, 0.8)
        smoothing = ANSWER_PSEUDOCOUNT / (design.item_attempt_counts + ANSWER_PSEUDOCOUNT)
        return cls(design, errors + (error_rate - errors) * smoothing[design.item])

    @property
    def scale(self) -> float:
        return 1.5

    def compute_naive_difficulty(self) -> Floats:
        error_rate = self.design.compute_item_means(self.smoothed_error)
        return np.log(error_rate / (1 - error_rate))

    def initialize_variances(self, naive_difficulty: Floats) -> VarianceComponents:
        return VarianceComponents(noise=0.0, level=1.0)  # the sites carry all of the noise

    def initialize_pseudo_observations(self) -> PseudoObservations:
        """Return the sites for a cavity of N(the item's naive logit, 1)."""
        design = self.design
        zeros = np.zeros(design.row_count)
        naive_logit = self.compute_naive_difficulty()[design.item]
        cavity = CavityStatistics(
            PseudoObservations(naive_logit, zeros, np.zeros(design.row_count, np.bool_)),
            weighted_residual=zeros,
            precision_diagonal=np.ones(design.row_count),
            item_precision=design.item_attempt_counts.astype(np.float64),
        )
        return self.update_pseudo_observations(cavity)

    def update_pseudo_observations(self, cavity: CavityStatistics) -> PseudoObservations:
        sites = _allocate_pseudo_observations(self.design.row_count)
        _update_answer_sites(self.smoothed_error, cavity, sites)
        return sites


def compute_outlier_threshold(log_time: Floats) -> float:
    """Return a log-wide outlier threshold, for items with too few times to predict their own."""
    median = float(np.median(log_time))
    robust_sd = _MAD_TO_SD * float(np.median(np.abs(log_time - median)))
    return median + max(OUTLIER_Z_SCORE * robust_sd, 2 * math.log(OUTLIER_TIME_RATIO))


def _allocate_pseudo_observations(row_count: int) -> PseudoObservations:
    return PseudoObservations(
        np.empty(row_count), np.empty(row_count), np.zeros(row_count, np.bool_)
    )


@jit_inline
def _compute_cavity(cavity: CavityStatistics, row: int) -> tuple[float, float]:
    """Return the mean and variance of a row's latent value given the student's other rows."""
    sites, precision = cavity.pseudo_observations, cavity.precision_diagonal[row]
    mean = sites.value[row] - cavity.weighted_residual[row] / precision
    return mean, 1 / precision - sites.extra_variance[row]


@jit_cached_no_alloc
def _update_time_sites(
    item: Ints,
    log_time: Floats,
    is_censored: Bools,
    uncensored_counts: Ints,
    cavity: CavityStatistics,
    z_threshold: float,
    sites: PseudoObservations,
) -> None:
    """Fill `sites`: flag outliers, and match the moments of a truncated normal for censored times.

    `uncensored_counts` is [items], and the other arrays are [rows].
    """
    previous = cavity.pseudo_observations
    for row in range(len(item)):
        # The deletion residual: the row is left out of its item's effect too.
        diagonal = cavity.precision_diagonal[row]
        leverage = diagonal / cavity.item_precision[item[row]]
        deletion_variance = 1 / max(diagonal * (1 - leverage), 1e-12)
        prediction = previous.value[row] - cavity.weighted_residual[row] * deletion_variance
        excess = log_time[row] - prediction
        if previous.extra_variance[row] == UNINFORMATIVE_VARIANCE:
            excess *= _OUTLIER_HYSTERESIS
        excess_variance = deletion_variance - previous.extra_variance[row]
        is_extreme = excess * excess > z_threshold**2 * excess_variance
        can_exclude = is_censored[row] or uncensored_counts[item[row]] > 1
        is_outlier = is_extreme and can_exclude and excess > math.log(OUTLIER_TIME_RATIO)

        sites.is_outlier[row] = is_outlier
        sites.value[row] = log_time[row]
        sites.extra_variance[row] = UNINFORMATIVE_VARIANCE if is_outlier else 0.0
        if is_censored[row] and not is_outlier:
            mean, variance = _compute_cavity(cavity, row)
            sd = math.sqrt(max(variance, 1e-12))
            z = min(max((log_time[row] - mean) / sd, -4.0), 20.0)
            hazard = math.sqrt(2 / math.pi) * math.exp(-z * z / 2)  # the inverse Mills ratio
            hazard /= math.erfc(z / math.sqrt(2))
            sites.value[row] = mean + sd / (hazard - z)
            sites.extra_variance[row] = sd * sd * (1 / (hazard * (hazard - z)) - 1)


@jit_cached_no_alloc
def _update_answer_sites(
    smoothed_error: Floats, cavity: CavityStatistics, sites: PseudoObservations
) -> None:
    """Fill `sites` by statistical linearisation of the logistic link over each row's cavity.

    The site is the working response of iteratively reweighted least squares, with the probit
    approximation to the logistic-normal integral (MacKay, 1992). All arrays are [rows].
    """
    for row in range(len(smoothed_error)):
        mean, variance = _compute_cavity(cavity, row)
        variance = max(variance, 0.0)
        attenuation = math.sqrt(1 + _PROBIT_SCALE * variance)
        odds = math.exp(min(max(mean / attenuation, -_MAX_ABSOLUTE_LOGIT), _MAX_ABSOLUTE_LOGIT))
        probability = odds / (1 + odds)
        link_derivative = attenuation * (1 + odds) / probability  # d mean / d probability
        sites.value[row] = mean + (smoothed_error[row] - probability) * link_derivative
        sites.extra_variance[row] = attenuation * link_derivative - variance
