"""Scenarios fitted to a log: its items, student variance, learning, noise and drop-out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal.data.log import Ids
from forreal.data.measure import CORRECT, TIME
from forreal.item_difficulty.identifiability import Identified
from forreal.item_difficulty.learning_curve import compute_averaged_basis
from forreal.item_difficulty.mixed_model.fit import MixedModelFit
from forreal.item_difficulty.mixed_model.kalman import compute_student_variance
from forreal.item_difficulty.mixed_model.shrinkage import VarianceMarginalLikelihood
from forreal.item_difficulty.mixed_model.standard_errors import (
    compute_curve_standard_errors,
    compute_item_standard_errors,
)
from forreal.item_difficulty.position_codes import compress_codes
from forreal.item_difficulty.preparation import DifficultyData
from forreal.item_difficulty.self_selection import has_uncorrectable_selection
from forreal.ordering.agreement import compute_dense_ranks, compute_spearman_by_student
from forreal.ordering.profile import compute_median_order
from forreal.simulation.scenario import Scenario

MAX_ITEMS = 150  # a larger course is represented by its most attempted items
# The total gains assumed where the curve is unknown: in noise sds for times, and in logits.
ASSUMED_GAINS = {TIME: (0.0, 2.0, 6.0), CORRECT: (0.0, 1.0, 3.0)}
ASSUMED_SLOPE_SD = 0.2  # where the order varies too little to detect item slopes
MAX_CURVE_ERROR = 0.5  # in noise sds; a curve with a larger standard error counts as unknown
NO_SKILL = "(none)"
_DECIMALS = 4


def compute_mean_spearman(item: Ints, lengths: Ints, item_values: Floats) -> float:
    """Return the mean over students of the Spearman correlation of position with `item_values`.

    `item` is [rows], `lengths` is [students] and `item_values` is [items].
    """
    correlations = compute_spearman_by_student(item, lengths, compute_dense_ranks(item_values))
    correlations = correlations[~np.isnan(correlations)]
    return float(correlations.mean()) if len(correlations) else 0.0


@dataclass(frozen=True, eq=False)
class ScenarioFitter:
    """Builds scenarios from the mixed model of a log, for a selection of its items."""

    data: DifficultyData
    selected_items: Ints  # codes of the model's design, in order of median position
    length_counts: Floats  # the number of students who attempted 1, 2, ... selected items

    @classmethod
    def from_data(cls, data: DifficultyData) -> Self:
        design = data.outcome.design
        is_selected = np.zeros(design.item_count, np.bool_)
        is_selected[np.argsort(-design.item_attempt_counts, kind="stable")[:MAX_ITEMS]] = True
        rows = is_selected[design.item]
        item, design_codes = compress_codes(design.item[rows])
        median_order = compute_median_order(item, design.position[design.stage[rows]])
        lengths = np.add.reduceat(rows, design.offsets[:-1], dtype=np.int64)
        return cls(data, design_codes[median_order], np.bincount(lengths)[1:].astype(np.float64))

    @property
    def fit(self) -> MixedModelFit:
        return self.data.fit

    @cached_property
    def identified(self) -> Identified:
        """The verdict that `difficulty` gives for the log."""
        if has_uncorrectable_selection(self.data):
            return "no"
        return self.data.identifiability.overall.identified

    @property
    def student_count(self) -> int:
        return int(self.length_counts.sum())

    @property
    def max_length(self) -> int:
        return len(self.length_counts)

    @property
    def mean_length(self) -> float:
        survival = np.cumsum(self.length_counts[::-1])[::-1] / self.student_count
        return float(survival.sum())

    @property
    def noise_sd(self) -> float:
        """The sd of the noise of a log time; 1 for answers."""
        return float(np.sqrt(self.fit.variances.noise)) or 1.0

    @property
    def _practice(self) -> Floats:
        """[stages]: the covariate of a scenario's learning curve."""
        design = self.fit.design
        return design.position if design.opportunity is None else design.opportunity

    def compute_current_rmse(self) -> float:
        """Return the root mean square of the selected items' standard errors in the log itself."""
        selected = self.selected_items
        standard_errors = compute_item_standard_errors(
            self.fit,
            center=lambda values: values - values[selected].mean(axis=0),
            group_sizes=np.full(self.fit.design.item_count, float(len(selected))),
        )
        return float(np.sqrt(np.mean(standard_errors[selected] ** 2)))

    def compute_current_spearman(self) -> float:
        """Return the mean correlation of the real students' orders with corrected difficulty."""
        design = self.fit.design
        selection_index = np.full(design.item_count, -1, np.int32)
        selection_index[self.selected_items] = np.arange(len(self.selected_items))
        item = selection_index[design.item]
        lengths = np.add.reduceat(item >= 0, design.offsets[:-1], dtype=np.int64)
        return compute_mean_spearman(
            item[item >= 0], lengths, self.fit.item_effect[self.selected_items]
        )

    def build_scenarios(self, student_count: int) -> list[Scenario]:
        """Return the fitted scenario or, if the curve is unknown, one for each assumed gain."""
        fit, design = self.fit, self.fit.design
        basis = compute_averaged_basis(fit, self._practice)
        positions = np.arange(1.0, min(self.max_length, np.ceil(basis.values[-1])) + 1)
        if self._is_curve_known():
            gain = np.interp(
                positions, basis.values, -basis.matrix @ fit.estimates.curve_coefficients
            )
            difficulty = fit.item_effect + np.average(
                fit.curve, weights=design.stage_attempt_counts
            )
            can_detect_slopes = self.identified == "yes"
            slope_sd = fit.slope_sd or (0 if can_detect_slopes else ASSUMED_SLOPE_SD)
            return [
                self._build_scenario("fitted", student_count, difficulty, gain - gain[0], slope_sd)
            ]

        # Only difficulty minus gain is identified, so each gain implies its own difficulties.
        item_means = design.compute_item_means(fit.predict_outcomes())
        slope_sd = fit.slope_sd or ASSUMED_SLOPE_SD
        scenarios = []
        for total_gain in ASSUMED_GAINS[self.data.measure]:
            gain = np.linspace(0, total_gain * self.noise_sd, len(positions))
            stage_gain = np.interp(self._practice, positions, gain)
            stage_gain -= np.average(stage_gain, weights=design.stage_attempt_counts)
            difficulty = item_means + design.compute_item_means(stage_gain[design.stage])
            name = f"gain {gain[-1]:.2g}"
            scenarios.append(self._build_scenario(name, student_count, difficulty, gain, slope_sd))
        return scenarios

    def _is_curve_known(self) -> bool:
        if self.identified == "no":
            return False
        basis = compute_averaged_basis(self.fit, self._practice)
        contrasts = basis.matrix - np.average(basis.matrix, axis=0, weights=basis.attempt_counts)
        standard_errors = compute_curve_standard_errors(self.fit, contrasts)
        mean_variance = np.average(standard_errors**2, weights=basis.attempt_counts)
        return bool(mean_variance < (MAX_CURVE_ERROR * self.noise_sd) ** 2)

    def _build_scenario(
        self, name: str, student_count: int, difficulty: Floats, gain: Floats, slope_sd: float
    ) -> Scenario:
        """`difficulty` covers all of the design's items. `gain` is for positions 1, 2, ..."""
        fit, design = self.fit, self.fit.design
        names = self.data.items.names.gather(design.source_item[self.selected_items]).to_list()
        items = {
            "names": names,
            "base_order": names,
            "difficulty": self._shrink_difficulty(difficulty[self.selected_items]).round(_DECIMALS),
            "slope": {"mean": 1, "sd": round(slope_sd, 2)},
            "skills": 1 if design.opportunity is None else self._get_skill_names(),
        }
        # A scenario defines difficulty at a skill of 0, so the mean skill over attempts must be 0.
        stage_gain = np.interp(self._practice, np.arange(1, len(gain) + 1), gain)
        initial_skill = np.average(-stage_gain, weights=design.stage_attempt_counts)
        skill_variance = np.average(
            compute_student_variance(design, fit.variances), weights=design.stage_attempt_counts
        )
        is_timed = self.data.measure == TIME
        return Scenario.model_validate(
            {
                "name": name,
                "description": "Fitted to a log by forreal plan.",
                "students": student_count,
                "items": items,
                "skill": {
                    "mean": round(initial_skill, _DECIMALS),
                    "sd": round(skill_variance**0.5, _DECIMALS),
                },
                "learning": {"shape": "curve", "curve": gain.round(_DECIMALS)},
                "times": {"noise": round(self.noise_sd, _DECIMALS)} if is_timed else None,
                "answers": None if is_timed else {"model": "logistic"},
                "stopping": {"lengths": self.length_counts},
            }
        )

    def _shrink_difficulty(self, difficulty: Floats) -> Floats:
        """Shrink the selected items' `difficulty` toward its median, by empirical Bayes."""
        precision = 1 / self.fit.equations.local_covariance[self.selected_items, 0, 0]
        median = np.median(difficulty)
        score = (difficulty - median) * precision
        max_sd = 10 * self.fit.outcome.scale
        prior_variance = VarianceMarginalLikelihood.from_scores(score, precision, max_sd).variance
        posterior_mean: Floats = median + score / (precision + 1 / prior_variance)
        return posterior_mean

    def _get_skill_names(self) -> list[str]:
        skills = self.data.first_attempts.compute_item_skills()
        codes = skills.codes[self.fit.design.source_item[self.selected_items]]
        return Ids(codes, skills.names).to_series().fill_null(NO_SKILL).to_list()
