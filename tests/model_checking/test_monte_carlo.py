"""The max-statistic p-value and sequential stopping, on synthetic statistics."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.stats import false_discovery_control

from forreal import InputError
from forreal._utils import parallel
from forreal.model_checking.causes import Cause
from forreal.model_checking.groups import ALL_ATTEMPTS, Quantity
from forreal.model_checking.monte_carlo.max_statistic import (
    REPLICATE_VARIANCE_OFFSET,
    StatisticFamily,
    compute_max_statistic_p_value,
)
from forreal.model_checking.monte_carlo.protocol import Explanation
from forreal.model_checking.monte_carlo.runner import run_tests
from forreal.model_checking.results import Evidence, Skip, SkipReason, TestMetadata
from forreal.reporting.text.check import format_p_value
from forreal.stats.multiple_testing import compute_q_values

FAMILIES = (
    StatisticFamily("two-sided", slice(0, 3)),
    StatisticFamily("one-sided", slice(3, 4), is_one_sided=True),
)
FAMILY_CAUSES = (Cause.LEARNING_CURVE, Cause.FORGETTING)


def sample_statistics(rng, row_count):
    """Return skewed and correlated statistics (row_count, 4)."""
    return rng.exponential(size=(row_count, 4)) @ np.triu(np.ones((4, 4)))


def compute_p_value(observed, replicates):
    return compute_max_statistic_p_value(np.asarray(observed), replicates, FAMILIES).p_value


@dataclass
class SyntheticTest:
    """The observed statistics are a draw from the null, with `shift` added to the last one."""

    content_hash: int
    shift: float = 0.0
    families = FAMILIES
    metadata = TestMetadata("skill", "noise", 10, 100)

    @property
    def observed(self):
        rng = np.random.default_rng([self.content_hash, 7])
        return sample_statistics(rng, 1)[0] + [0, 0, 0, self.shift]

    def draw_statistics(self, rng, replicate_count):
        return sample_statistics(rng, replicate_count)

    def explain(self, result):
        families = zip(FAMILY_CAUSES, result.adjusted_p_values, result.family_z_scores, strict=True)
        return Explanation(
            tuple(
                Evidence(cause, Quantity.CORRECT_RATE, ALL_ATTEMPTS, 0, 0, p_value, z_score)
                for cause, p_value, z_score in families
            )
        )

    def compute_realism_auc(self, rng):
        return None


def test_p_value_is_exactly_uniform_under_exchangeability():
    rows = sample_statistics(np.random.default_rng(0), 40)
    p_values = [compute_p_value(rows[index], np.delete(rows, index, 0)) for index in range(40)]
    assert sorted(p_values) == pytest.approx(np.arange(1, 41) / 40)


def test_z_scores_use_only_replicate_moments():
    rows = sample_statistics(np.random.default_rng(1), 30)
    observed, replicates = rows[0], rows[1:]
    variances = replicates.var(axis=0, ddof=1) + REPLICATE_VARIANCE_OFFSET
    expected = (observed - replicates.mean(axis=0)) / np.sqrt(variances)
    result = compute_max_statistic_p_value(observed, replicates, FAMILIES)
    assert result.z_scores == pytest.approx(expected)


def test_one_sided_family_ignores_low_values():
    replicates = np.random.default_rng(2).normal(size=(99, 4))
    assert compute_p_value([0, 0, 0, 9.0], replicates) == 0.01
    assert compute_p_value([0, 0, 0, -9.0], replicates) > 0.5


def test_p_value_ignores_small_offset_in_constant_statistics():
    replicates = np.random.default_rng(3).normal(size=(99, 4))
    replicates[:, :3] *= 1e-12
    for offset in (1e-6, 0.03):
        assert compute_p_value([offset, 0, 0, 0], replicates) > 0.1
    assert compute_p_value(np.ones(4), np.ones((99, 4))) == 1


def test_q_values_match_scipy():
    p_values = np.random.default_rng(4).random(50).round(2) ** 3
    assert compute_q_values(p_values) == pytest.approx(false_discovery_control(p_values))


def test_sequential_stopping_preserves_significance_level():
    with parallel.parallel_config(1):
        results = [run_tests([SyntheticTest(key)]).skill_results[0] for key in range(1200)]
    assert 0.03 <= np.mean([result.distinguishable for result in results]) <= 0.065
    assert np.mean([result.replicate_count for result in results]) < 250
    assert all(bool(result.evidence) == result.distinguishable for result in results)


def test_sequential_stopping_resolves_one_rejection_among_300_tests():
    check = run_tests([SyntheticTest(0, shift=100), *map(SyntheticTest, range(1, 300))])
    assert check.rejected[0] is check.skill_results[0]
    assert len(check.rejected) <= 2  # allows one false discovery
    assert check.skill_results[0].replicate_count >= 300 / 0.05 / len(check.rejected)
    assert check.skill_results[0].causes == [Cause.FORGETTING]
    assert np.median([result.replicate_count for result in check.skill_results]) < 100


def test_sequential_stopping_ends_at_199_replicates_without_exceedance():
    result = run_tests([SyntheticTest(0, shift=100)]).skill_results[0]
    assert (result.replicate_count, format_p_value(result)) == (199, "p ≤ 0.005")


def test_fixed_replicate_count_disables_sequential_stopping():
    result = run_tests([SyntheticTest(0, shift=100)], replicate_count=999).skill_results[0]
    assert result.p_value == 0.001


def test_q_values_exclude_skipped_skills():
    skipped = TestMetadata("small", "noise", 1, 2, Skip(SkipReason.TOO_FEW_ANSWERS, 2, 100))
    check = run_tests([skipped, SyntheticTest(0, shift=100), skipped])
    assert [result.distinguishable for result in check.skill_results] == [None, True, None]
    assert check.skill_results[1].q_value == check.skill_results[1].p_value


@pytest.mark.parametrize(
    ("seed", "replicate_count", "option"),
    [(-1, None, "seed="), (0, 0, "twins="), (0, 18, "twins="), (0, 10**9, "twins=")],
)
def test_run_tests_rejects_invalid_settings(seed, replicate_count, option):
    with pytest.raises(InputError, match=option):
        run_tests([SyntheticTest(0)], seed, replicate_count)
