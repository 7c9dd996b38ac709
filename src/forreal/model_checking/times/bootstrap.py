"""The parametric bootstrap test of the mixed model on solving times."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal.data.log import DEFAULT_SKILL, Log
from forreal.data.measure import TIME
from forreal.data.ragged import compute_offsets
from forreal.data.ragged_sequences import RaggedSequences
from forreal.item_difficulty.mixed_model.fit import MixedModelFit, refit_log_times
from forreal.item_difficulty.mixed_model.outcomes import TimeOutcome
from forreal.item_difficulty.preparation import DifficultyData, prepare_difficulty_data
from forreal.model_checking.groups import Group
from forreal.model_checking.monte_carlo.max_statistic import MaxStatisticResult, StatisticFamily
from forreal.model_checking.monte_carlo.protocol import Explanation, MonteCarloTest
from forreal.model_checking.realism.classifier import choose_replicate_count, compute_replicate_auc
from forreal.model_checking.residuals import GroupSums
from forreal.model_checking.results import Skip, SkipReason, TestMetadata
from forreal.model_checking.times.evidence import build_time_groups, explain_times
from forreal.model_checking.times.sampling import TimeSampler, hash_design
from forreal.model_checking.times.statistics import FAMILIES, TimeStatistics

MAX_TESTED_TIMES = 125_000  # a larger log is tested on a random sample of its students
MIN_DEGREES_OF_FREEDOM = 50  # solving times minus item effects


@dataclass(frozen=True, eq=False)
class TimeBootstrapTest:
    """A `MonteCarloTest` that refits the mixed model to each replicate."""

    metadata: TestMetadata
    fit: MixedModelFit
    sampler: TimeSampler
    statistics: TimeStatistics
    groups: tuple[Group, ...]  # one per statistic
    families: tuple[StatisticFamily, ...] = FAMILIES

    @cached_property
    def content_hash(self) -> int:
        return hash_design(self.fit.design)

    @cached_property
    def observed(self) -> Floats:
        return self._refit_and_sum(self._observed_log_times).z_scores

    def draw_statistics(self, rng: np.random.Generator, replicate_count: int) -> Floats:
        replicates = (self.sampler.sample_log_times(rng) for _ in range(replicate_count))
        return np.array([self._refit_and_sum(log_times).z_scores for log_times in replicates])

    def explain(self, result: MaxStatisticResult) -> Explanation:
        means = self._refit_and_sum(self._observed_log_times).compute_means(result)
        return explain_times(means, result, self.groups)

    def compute_realism_auc(self, rng: np.random.Generator) -> float | None:
        design = self.fit.design
        observed = RaggedSequences(self._observed_log_times, design.offsets, design.item)
        return compute_replicate_auc(observed, partial(self._fit_and_sample, rng), rng)

    @property
    def _observed_log_times(self) -> Floats:
        return self.fit.pseudo_observations.value

    def _fit_and_sample(self, rng: np.random.Generator, training_students: Ints) -> RaggedSequences:
        design, log_times = self.fit.design, self._observed_log_times
        is_held_out = ~np.isin(design.get_student_codes(), training_students)
        is_excluded = self.statistics.is_excluded | is_held_out
        _, residuals = refit_log_times(self.fit, log_times, is_excluded)
        sampler = replace(self.sampler, mean_log_times=log_times - residuals)
        replicate_count = choose_replicate_count(len(design.item))
        return RaggedSequences(
            np.concatenate([sampler.sample_log_times(rng) for _ in range(replicate_count)]),
            compute_offsets(np.tile(design.lengths, replicate_count)),
            np.tile(design.item, replicate_count),
        )

    def _refit_and_sum(self, log_times: Floats) -> GroupSums:
        kalman_filter, residuals = refit_log_times(self.fit, log_times, self.statistics.is_excluded)
        return self.statistics.compute_sums(kalman_filter, log_times, residuals)


def build_time_tests(log: Log) -> list[MonteCarloTest | TestMetadata]:
    """Return a single test for the whole log, since the model is fitted to all skills jointly."""
    all_data = prepare_difficulty_data(log, TIME)
    data = _sample_uncensored_times(all_data)
    design = data.outcome.design
    time_count = len(design.item)
    metadata = TestMetadata(
        DEFAULT_SKILL,
        TIME,
        design.student_count,
        time_count,
        item_effect_count=design.item_count,
        is_subsample=len(all_data.outcome.design.item) > MAX_TESTED_TIMES,
    )
    min_time_count = design.item_count + MIN_DEGREES_OF_FREEDOM
    if time_count < min_time_count:
        return [replace(metadata, skip=Skip(SkipReason.TOO_FEW_TIMES, time_count, min_time_count))]
    fit = data.fit
    statistics = TimeStatistics.from_design(design, fit.pseudo_observations.is_outlier)
    item_names = data.items.names.gather(design.source_item).to_list()
    groups = build_time_groups(fit.design, statistics, item_names)
    return [TimeBootstrapTest(metadata, fit, TimeSampler.from_fit(fit), statistics, groups)]


def _sample_uncensored_times(data: DifficultyData) -> DifficultyData:
    """Keep the uncensored times among the design's first rows. Its students are in hash order."""
    outcome = data.outcome
    assert isinstance(outcome, TimeOutcome)
    design_rows = np.flatnonzero(~outcome.is_censored[:MAX_TESTED_TIMES])
    if len(design_rows) == len(outcome.log_time):
        return data
    log_rows = data.get_log_rows()[design_rows]
    log_times = np.full(len(data.first_attempts), np.nan)
    log_times[log_rows] = outcome.log_time[design_rows]
    students = data.first_attempts.student.codes
    is_sampled = np.isin(students, students[log_rows])
    sample = replace(data.first_attempts, log_time=log_times).take(is_sampled)
    return prepare_difficulty_data(sample, TIME)
