"""The interface of a Monte Carlo test, shared by the parametric bootstrap and permutation tests."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from forreal._utils.arrays import Floats
from forreal.model_checking.monte_carlo.max_statistic import MaxStatisticResult, StatisticFamily
from forreal.model_checking.results import Curve, Evidence, TestMetadata

# Keys of independent random streams: for a test's replicates, its realism score and `twin`.
REPLICATE_STREAM, CLASSIFIER_STREAM, TWIN_STREAM = range(3)


@dataclass(frozen=True, eq=False)
class Explanation:
    evidence: tuple[Evidence, ...]  # one per family; `run_tests` keeps the significant ones
    curves: tuple[Curve, ...] = ()


class MonteCarloTest(Protocol):
    """One skill's observed statistics and a sampler of their null distribution.

    An implementation must be picklable, so that it can be sent to a cluster.
    """

    @property
    def metadata(self) -> TestMetadata: ...

    @property
    def content_hash(self) -> int:
        """A hash of the data that ignores ids. It seeds the replicates."""

    @property
    def observed(self) -> Floats:
        """The observed statistics (statistics,), each with a null variance of the order of 1."""

    @property
    def families(self) -> tuple[StatisticFamily, ...]: ...

    def draw_statistics(self, rng: np.random.Generator, replicate_count: int, /) -> Floats:
        """Return (replicate_count, statistics), computed exactly as `observed` is."""

    def explain(self, result: MaxStatisticResult, /) -> Explanation:
        """Return the evidence of each family, and the curves to plot."""

    def compute_realism_auc(self, rng: np.random.Generator, /) -> float | None:
        """Return the cross-validated AUC of a classifier of single students."""
