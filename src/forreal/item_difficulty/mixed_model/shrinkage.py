"""Empirical Bayes for the variance of zero-mean normal effects, from their noisy estimates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from forreal._utils.arrays import Floats

_RELATIVE_SD_GRID = np.geomspace(1e-3, 1, 50)


@dataclass(frozen=True, eq=False)
class VarianceMarginalLikelihood:
    """The marginal likelihood of the effects' sd, on a geometric grid."""

    sd: Floats  # [grid points]
    log_likelihood_ratio: Floats  # [grid points]: against an sd of 0

    @classmethod
    def from_scores(cls, score: Floats, information: Floats, max_sd: float) -> Self:
        """Each effect's estimate is `score / information`, with variance `1 / information`."""
        sd = _RELATIVE_SD_GRID * max_sd
        variance_ratio = 1 + np.outer(sd**2, information)  # [grid points, effects]
        quadratic_term = sd**2 * ((1 / variance_ratio) @ score**2)
        return cls(sd, (quadratic_term - np.log(variance_ratio).sum(axis=1)) / 2)

    @property
    def likelihood_ratio_statistic(self) -> float:
        return max(2 * float(self.log_likelihood_ratio.max()), 0.0)

    @property
    def variance(self) -> float:
        """The square of the sd's posterior mean, under a flat prior."""
        # The factor `sd` is the spacing of the geometric grid.
        weights = self.sd * np.exp(self.log_likelihood_ratio - self.log_likelihood_ratio.max())
        return float(weights @ self.sd / weights.sum()) ** 2
