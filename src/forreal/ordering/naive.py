"""Naive difficulty: each item's mean outcome, with a cluster bootstrap over students."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from forreal._utils import parallel
from forreal._utils.arrays import Floats, Ints
from forreal._utils.seeds import check_seed
from forreal.data.log import Log
from forreal.data.measure import resolve_measure
from forreal.data.positions import select_first_attempts
from forreal.ordering.history import Attempts
from forreal.ordering.log_history import extract_attempts

if TYPE_CHECKING:
    from scipy.sparse import csc_array

RESAMPLE_COUNT = 1000
RESAMPLES_PER_TASK = 50
INTERVAL_QUANTILES = (0.025, 0.975)
MIN_STUDENTS_FOR_INTERVAL = 30  # with fewer, the percentile interval undercovers


@dataclass(frozen=True, repr=False, eq=False)
class NaiveDifficulty:
    """Uncentered item means. The interval reflects sampling error only, not ordering bias."""

    measure: str  # "time" for the mean log time, "correct" for the error rate
    items: pl.Series
    attempt_counts: Ints
    mean: Floats
    low: Floats
    high: Floats

    def to_frame(self) -> pl.DataFrame:
        columns = {
            "item": self.items,
            "attempts": self.attempt_counts,
            "mean": self.mean,
            "low": self.low,
            "high": self.high,
        }
        return pl.DataFrame(columns).fill_nan(None)


def estimate_naive_difficulty(
    log: Log, seed: int = 0, measure: str | None = None
) -> NaiveDifficulty:
    """Return the mean of each item's first attempts, with a 95% percentile bootstrap interval."""
    from scipy.sparse import csr_array

    check_seed(seed)
    log = select_first_attempts(log)
    assert log.item is not None
    measure = resolve_measure(log, measure)
    attempts = extract_attempts(log, measure)
    outcomes = attempts.compute_outcomes()
    shape = log.student.count, log.item.count
    # copy=True, because SciPy may sort the index arrays in place.
    outcome_matrix, count_matrix = (
        csr_array((values, attempts.item, attempts.starts), shape, copy=True)
        for values in (np.nan_to_num(outcomes), (~np.isnan(outcomes)).astype(np.float64))
    )
    counts: Floats = count_matrix.sum(axis=0)
    mean = outcome_matrix.sum(axis=0) / np.where(counts > 0, counts, np.nan)

    student_order = _sort_students_by_content(attempts, counts)
    has_interval = counts >= MIN_STUDENTS_FOR_INTERVAL
    bootstrap = partial(
        _bootstrap_means,
        outcome_matrix[student_order][:, has_interval].T,
        count_matrix[student_order][:, has_interval].T,
        seed,
    )
    tasks = range(RESAMPLE_COUNT // RESAMPLES_PER_TASK)
    resampled_means = np.hstack(parallel.parallel_map(bootstrap, tasks, "Resampling"))
    bounds = np.full((2, len(counts)), np.nan)
    bounds[:, has_interval] = np.quantile(resampled_means, INTERVAL_QUANTILES, axis=1)
    if attempts.log_time is None:
        # If all answers are equal, so are all resamples, and the interval would have no width.
        bounds[:, (mean == 0) | (mean == 1)] = np.nan
    return NaiveDifficulty(measure, log.item.names, counts.astype(np.int64), mean, *bounds)


def _sort_students_by_content(attempts: Attempts, item_counts: Floats) -> Ints:
    """Order the students by a checksum of their attempts, so that ids do not affect resamples."""
    # Sums of half-integers are exact, so they do not depend on the order of the rows.
    position_sums = np.bincount(attempts.item, attempts.position)
    item_checksum = np.sqrt(position_sums + np.pi * item_counts)[attempts.item]
    row_checksum = np.nan_to_num(attempts.compute_outcomes(), nan=-1.0) + np.e
    row_checksum *= item_checksum * np.sqrt(attempts.position + 1)
    return np.argsort(np.add.reduceat(row_checksum, attempts.starts[:-1]), kind="stable")


def _bootstrap_means(
    outcomes: "csc_array", counts: "csc_array", seed: int, task_index: int
) -> Floats:
    """Return means [items, resamples], from `outcomes` and `counts` [items, students]."""
    rng, student_count = np.random.default_rng([seed, task_index]), outcomes.shape[1]
    weights = np.empty((student_count, RESAMPLES_PER_TASK))
    for column in weights.T:
        resample = rng.integers(student_count, size=student_count)
        column[:] = np.bincount(resample, minlength=student_count)
    return np.asarray((outcomes @ weights) / np.maximum(counts @ weights, 1))
