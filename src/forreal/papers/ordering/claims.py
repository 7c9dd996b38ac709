"""Tests of the ordering paper's claims, each as a threshold on the measured values."""

from enum import StrEnum
from typing import Any

import numpy as np
import polars as pl

from forreal.ordering.policies import PAPER_POLICIES
from forreal.papers.claims import Claim
from forreal.simulation.race import Race, RaceEntry

STRONG_CORRELATION = 0.8  # Spearman, with the true difficulty
NEAR_PERFECT_CORRELATION = 0.95
BIAS_THRESHOLD = 0.25  # in log time: a quarter of the standard deviation of the difficulties
STABILITY_THRESHOLD = 0.03  # the largest variation in a Spearman correlation that has converged

FIRST_K_POLICY, EPSILON_GREEDY_POLICY, PERIODIC_POLICY = PAPER_POLICIES
LEARNING_SCENARIOS = ("incremental", "step", "steep")

_BiasRow = dict[str, Any]  # a row of `compute_bias_table`
_Panel = dict[str, RaceEntry]  # a panel of Figure 5, by policy


class OrderingClaimCode(StrEnum):
    FAST_LEARNING_REVERSES_RANKING = "fast-learning-reverses-ranking"
    SLOW_LEARNING_PRESERVES_RANKING = "slow-learning-preserves-ranking"
    SLOW_LEARNING_FLATTENS_ESTIMATES = "slow-learning-flattens-estimates"
    ATTRITION_BIASES_LATE_ITEMS = "attrition-biases-late-items"
    LEARNING_ADDS_TO_ATTRITION_BIAS = "learning-adds-to-attrition-bias"
    LEARNING_BIASES_FIRST_ITEMS = "learning-biases-first-items"
    RANDOM_ORDER_RESTORES_RANKING = "random-order-restores-ranking"
    SLOPE_INCREASES_WITH_FIXED_ORDER = "slope-increases-with-fixed-order"
    ALL_CONVERGE_WITH_SLOW_LEARNING = "all-converge-with-slow-learning"
    PERIODIC_OSCILLATES = "periodic-oscillates"
    FIRST_K_SUFFICES = "first-k-suffices"
    NONE_CONVERGES_WITH_BOTH_BIASES = "none-converges-with-both-biases"
    EPSILON_GREEDY_IMPROVES_SLOWLY = "epsilon-greedy-improves-slowly"
    ALL_IMPROVE_WITHOUT_LEARNING = "all-improve-without-learning"
    PERIODIC_TOLERATES_ATTRITION = "periodic-tolerates-attrition"


def evaluate_bias_claims(bias_table: pl.DataFrame) -> list[Claim]:
    """Test the claims about Figure 1."""
    rows = bias_table.rows_by_key(("scenario", "policy"), named=True, unique=True)
    return [
        *_evaluate_learning_rate_claims(
            fast=rows["incremental", "ordered"], slow=rows["incremental-small", "ordered"]
        ),
        *_evaluate_attrition_claims(
            without_learning=rows["constant-attrition", "ordered"],
            with_learning=rows["diverse-attrition", "ordered"],
        ),
        _evaluate_first_items_claim([rows[name, "ordered"] for name in LEARNING_SCENARIOS]),
        _evaluate_random_order_claim([rows[name, "random"] for name in LEARNING_SCENARIOS]),
    ]


def evaluate_slope_claim(random_slope: float, leveled_slope: float, fixed_slope: float) -> Claim:
    """Test the claim about Figure 4."""
    return _build_claim(
        OrderingClaimCode.SLOPE_INCREASES_WITH_FIXED_ORDER,
        random_slope < leveled_slope < fixed_slope,
        slopes=[random_slope, leveled_slope, fixed_slope],
    )


def evaluate_convergence_claims(race: Race) -> list[Claim]:
    """Test the claims about Figure 5. `race` holds the scenarios of its four panels, in order."""
    slow_learning, fast_learning, both_biases, attrition = (
        {entry.policy: entry for entry in entries} for entries in race.group_by_scenario()
    )
    slow_learning_spearman = _compute_final_spearman_by_policy(slow_learning)
    both_biases_spearman = _compute_final_spearman_by_policy(both_biases)
    attrition_spearman = _compute_final_spearman_by_policy(attrition)
    periodic_attrition_spearman = _compute_final_spearman(attrition[PERIODIC_POLICY])
    periodic_learning_spearman = _compute_final_spearman(fast_learning[PERIODIC_POLICY])
    return [
        _build_claim(
            OrderingClaimCode.ALL_CONVERGE_WITH_SLOW_LEARNING,
            min(slow_learning_spearman) > STRONG_CORRELATION,
            spearman=slow_learning_spearman,
            policies=list(PAPER_POLICIES),
            threshold=STRONG_CORRELATION,
        ),
        *_evaluate_fast_learning_claims(fast_learning),
        _build_claim(
            OrderingClaimCode.NONE_CONVERGES_WITH_BOTH_BIASES,
            max(both_biases_spearman) < STRONG_CORRELATION,
            spearman=both_biases_spearman,
            threshold=STRONG_CORRELATION,
        ),
        _evaluate_epsilon_greedy_claim(both_biases[EPSILON_GREEDY_POLICY]),
        _build_claim(
            OrderingClaimCode.ALL_IMPROVE_WITHOUT_LEARNING,
            all(np.greater(attrition_spearman, both_biases_spearman)),
            spearman=attrition_spearman,
            baseline=both_biases_spearman,
        ),
        _build_claim(
            OrderingClaimCode.PERIODIC_TOLERATES_ATTRITION,
            periodic_attrition_spearman > periodic_learning_spearman,
            policy=PERIODIC_POLICY,
            spearman=periodic_attrition_spearman,
            baseline=periodic_learning_spearman,
        ),
    ]


def _evaluate_learning_rate_claims(fast: _BiasRow, slow: _BiasRow) -> list[Claim]:
    return [
        _build_claim(
            OrderingClaimCode.FAST_LEARNING_REVERSES_RANKING,
            fast["spearman"] < -STRONG_CORRELATION,
            spearman=fast["spearman"],
            threshold=-STRONG_CORRELATION,
        ),
        _build_claim(
            OrderingClaimCode.SLOW_LEARNING_PRESERVES_RANKING,
            slow["spearman"] > NEAR_PERFECT_CORRELATION,
            spearman=slow["spearman"],
            threshold=NEAR_PERFECT_CORRELATION,
        ),
        _build_claim(
            OrderingClaimCode.SLOW_LEARNING_FLATTENS_ESTIMATES,
            slow["first_bias"] > BIAS_THRESHOLD and slow["last_bias"] < -BIAS_THRESHOLD,
            first_bias=slow["first_bias"],
            last_bias=slow["last_bias"],
            threshold=BIAS_THRESHOLD,
        ),
    ]


def _evaluate_attrition_claims(without_learning: _BiasRow, with_learning: _BiasRow) -> list[Claim]:
    first_bias, last_bias = without_learning["first_bias"], without_learning["last_bias"]
    return [
        _build_claim(
            OrderingClaimCode.ATTRITION_BIASES_LATE_ITEMS,
            abs(first_bias) < BIAS_THRESHOLD and last_bias < -BIAS_THRESHOLD,
            first_bias=first_bias,
            last_bias=last_bias,
            threshold=BIAS_THRESHOLD,
        ),
        _build_claim(
            OrderingClaimCode.LEARNING_ADDS_TO_ATTRITION_BIAS,
            with_learning["last_bias"] < last_bias - BIAS_THRESHOLD,
            last_bias=with_learning["last_bias"],
            baseline=last_bias,
            threshold=BIAS_THRESHOLD,
        ),
    ]


def _evaluate_first_items_claim(rows: list[_BiasRow]) -> Claim:
    first_biases = [row["first_bias"] for row in rows]
    return _build_claim(
        OrderingClaimCode.LEARNING_BIASES_FIRST_ITEMS,
        min(first_biases) > BIAS_THRESHOLD,
        first_biases=first_biases,
        threshold=BIAS_THRESHOLD,
    )


def _evaluate_random_order_claim(rows: list[_BiasRow]) -> Claim:
    spearman = [row["spearman"] for row in rows]
    offsets = [row["offset"] for row in rows]
    max_rmse = max(row["centred_rmse"] for row in rows)
    has_offset = max(map(abs, offsets)) > BIAS_THRESHOLD
    return _build_claim(
        OrderingClaimCode.RANDOM_ORDER_RESTORES_RANKING,
        min(spearman) > NEAR_PERFECT_CORRELATION and max_rmse < BIAS_THRESHOLD and has_offset,
        spearman=spearman,
        offsets=offsets,
        max_rmse=max_rmse,
        spearman_threshold=NEAR_PERFECT_CORRELATION,
        bias_threshold=BIAS_THRESHOLD,
    )


def _evaluate_fast_learning_claims(panel: _Panel) -> list[Claim]:
    curves = panel[PERIODIC_POLICY].curves
    second_half_sd = float(curves[:, curves.shape[1] // 2 :].std(axis=1).mean())
    periodic_spearman = _compute_final_spearman(panel[PERIODIC_POLICY])
    first_k_spearman = _compute_final_spearman(panel[FIRST_K_POLICY])
    return [
        _build_claim(
            OrderingClaimCode.PERIODIC_OSCILLATES,
            periodic_spearman < STRONG_CORRELATION and second_half_sd > STABILITY_THRESHOLD,
            policy=PERIODIC_POLICY,
            spearman=periodic_spearman,
            sd=second_half_sd,
            spearman_threshold=STRONG_CORRELATION,
            sd_threshold=STABILITY_THRESHOLD,
        ),
        _build_claim(
            OrderingClaimCode.FIRST_K_SUFFICES,
            first_k_spearman > STRONG_CORRELATION,
            policy=FIRST_K_POLICY,
            spearman=first_k_spearman,
            threshold=STRONG_CORRELATION,
        ),
    ]


def _evaluate_epsilon_greedy_claim(entry: RaceEntry) -> Claim:
    fifths = np.array_split(entry.curves, 5, axis=1)
    first, middle, last = (float(np.nanmean(fifth)) for fifth in fifths[::2])
    return _build_claim(
        OrderingClaimCode.EPSILON_GREEDY_IMPROVES_SLOWLY,
        first < middle < last - STABILITY_THRESHOLD,
        policy=EPSILON_GREEDY_POLICY,
        spearman=[first, middle, last],
        threshold=STABILITY_THRESHOLD,
    )


def _build_claim(code: OrderingClaimCode, holds: bool, **values: object) -> Claim:
    return Claim(code, bool(holds), values)


def _compute_final_spearman(entry: RaceEntry) -> float:
    return float(entry.final_spearman.mean())


def _compute_final_spearman_by_policy(panel: _Panel) -> list[float]:
    return [_compute_final_spearman(panel[policy]) for policy in PAPER_POLICIES]
