"""Run a Monte Carlo test per skill, and control the false discovery rate over the skills."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from forreal._utils import limits, parallel
from forreal._utils.arrays import Floats
from forreal._utils.seeds import check_seed, create_rng
from forreal.data.measure import CORRECT
from forreal.errors import InputError, format_option
from forreal.model_checking.monte_carlo.max_statistic import (
    MaxStatisticResult,
    compute_max_statistic_p_value,
)
from forreal.model_checking.monte_carlo.protocol import (
    CLASSIFIER_STREAM,
    REPLICATE_STREAM,
    MonteCarloTest,
)
from forreal.model_checking.monte_carlo.sequential import (
    estimate_replicate_cost,
    get_next_round_total,
    needs_more_replicates,
)
from forreal.model_checking.results import (
    SIGNIFICANCE_LEVEL,
    ModelCheck,
    Reference,
    SkillTestResult,
    TestMetadata,
)
from forreal.stats.multiple_testing import compute_q_values

MIN_REPLICATES = 19  # the smallest possible p-value is 1 / (replicates + 1)
MAX_REPLICATES_IN_MEMORY = 100_000
MAX_BATCH_ANSWERS = 150_000  # keeps a batch of replicates in the CPU cache
MAX_BATCH_REPLICATES = 100


class _Batch(NamedTuple):
    """Consecutive replicates of one test, drawn in one parallel task."""

    test: MonteCarloTest
    first_replicate: int
    replicate_count: int


def run_tests(
    tests: Sequence[MonteCarloTest | TestMetadata],
    seed: int = 0,
    replicate_count: int | None = None,
    measure: str = CORRECT,
    reference: Reference = Reference.REPLICATES,
) -> ModelCheck:
    """Run each test on `replicate_count` replicates or, if that is None, with sequential stopping.

    An entry of `tests` that is only a `TestMetadata` is a skipped skill. It has no p-value, and
    does not count in the Benjamini-Hochberg correction.
    """
    validate_test_settings(seed, replicate_count)
    runnable = [test for test in tests if not isinstance(test, TestMetadata)]
    if replicate_count is None:
        results = _run_sequential(runnable, seed)
    else:
        results = _run_fixed(runnable, seed, replicate_count)
    q_values = compute_q_values(np.array([result.p_value for result in results]))
    tasks = list(zip(runnable, results, q_values.tolist(), strict=True))
    build_result = partial(_build_skill_result, seed)
    completed = iter(parallel.parallel_map(build_result, tasks, "Computing the evidence"))
    skill_results = tuple(
        SkillTestResult(test) if isinstance(test, TestMetadata) else next(completed)
        for test in tests
    )
    return ModelCheck(skill_results, measure, reference)


def validate_test_settings(seed: int, replicate_count: int | None) -> None:
    """Raise `InputError` for settings that `run_tests` rejects. Call it before any slow fit."""
    check_seed(seed)
    if replicate_count is None:
        return
    option = format_option("twins")
    if replicate_count < MIN_REPLICATES:
        raise InputError(
            f"{option} must be {MIN_REPLICATES} or more, not {replicate_count}: "
            f"with fewer, no p-value can reach {SIGNIFICANCE_LEVEL}."
        )
    limits.TWINS.check(
        replicate_count, f"{option} asks for", "Leave it out to draw as many as are needed."
    )


def _run_fixed(
    tests: Sequence[MonteCarloTest], seed: int, replicate_count: int
) -> list[MaxStatisticResult]:
    # Without sequential stopping no test depends on the others, so chunks can bound the memory.
    chunk_size = max(MAX_REPLICATES_IN_MEMORY // replicate_count, 1)
    results: list[MaxStatisticResult] = []
    for start in range(0, len(tests), chunk_size):
        chunk = tests[start : start + chunk_size]
        results += map(_rank_observed, chunk, _draw_round(chunk, seed, 0, replicate_count))
    return results


def _run_sequential(tests: Sequence[MonteCarloTest], seed: int) -> list[MaxStatisticResult]:
    costs = np.array([estimate_replicate_cost(test.metadata) for test in tests])
    active: dict[int, list[Floats]] = {index: [] for index in range(len(tests))}
    results: dict[int, MaxStatisticResult] = {}
    drawn_count = 0
    while active:
        round_total = get_next_round_total(drawn_count)
        drawn = _draw_round([tests[index] for index in active], seed, drawn_count, round_total)
        for index, batches in zip(active, drawn, strict=True):
            active[index] += batches
            results[index] = _rank_observed(tests[index], active[index])
        should_continue = needs_more_replicates(
            np.array([result.exceedance_count for result in results.values()]),
            np.array([result.replicate_count for result in results.values()]),
            costs,
        )
        active = {index: batches for index, batches in active.items() if should_continue[index]}
        drawn_count = round_total
    return list(results.values())


def _draw_round(
    tests: Sequence[MonteCarloTest], seed: int, start: int, stop: int
) -> list[list[Floats]]:
    """Return each test's statistics for the replicates `start` to `stop - 1`, batch by batch."""
    batches_by_test = [_split_into_batches(test, start, stop) for test in tests]
    tasks = [batch for batches in batches_by_test for batch in batches]
    label = f"Drawing twins {start + 1:,} to {stop:,}"
    statistics = iter(parallel.parallel_map(partial(_draw_batch, seed), tasks, label))
    return [[next(statistics) for _ in batches] for batches in batches_by_test]


def _split_into_batches(test: MonteCarloTest, start: int, stop: int) -> list[_Batch]:
    size = MAX_BATCH_ANSWERS // max(test.metadata.answer_count, 1)
    size = min(max(size, 1), MAX_BATCH_REPLICATES)
    return [_Batch(test, first, min(size, stop - first)) for first in range(start, stop, size)]


def _draw_batch(seed: int, batch: _Batch) -> Floats:
    # Seeding by batch makes the result independent of the number of workers.
    rng = create_rng(seed, batch.test.content_hash, REPLICATE_STREAM, batch.first_replicate)
    return batch.test.draw_statistics(rng, batch.replicate_count)


def _rank_observed(test: MonteCarloTest, batches: list[Floats]) -> MaxStatisticResult:
    return compute_max_statistic_p_value(test.observed, np.concatenate(batches), test.families)


def _build_skill_result(
    seed: int, task: tuple[MonteCarloTest, MaxStatisticResult, float]
) -> SkillTestResult:
    test, result, q_value = task
    explanation = test.explain(result)
    significant = [
        evidence
        for evidence in explanation.evidence
        if max(evidence.p_value, q_value) <= SIGNIFICANCE_LEVEL
    ]
    classifier_rng = create_rng(seed, test.content_hash, CLASSIFIER_STREAM)
    return SkillTestResult(
        test.metadata,
        replicate_count=result.replicate_count,
        p_value=result.p_value,
        q_value=q_value,
        realism_auc=test.compute_realism_auc(classifier_rng),
        evidence=tuple(sorted(significant, key=lambda evidence: -evidence.strength)),
        curves=explanation.curves,
    )
