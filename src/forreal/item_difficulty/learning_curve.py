"""The fitted learning curve as a table, and the gain that summarises it."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal.item_difficulty.mixed_model.fit import MixedModelFit
from forreal.item_difficulty.mixed_model.standard_errors import (
    CRITICAL_VALUE,
    compute_curve_standard_errors,
)

CURVE_SCHEMA = pl.Schema(
    {"axis": pl.String, "at": pl.Float64, "attempts": pl.Int64}
    | dict.fromkeys(("gain", "low", "high"), pl.Float64)
)
GAIN_QUANTILE = 0.9  # a curve is summarised at this quantile of the attempts' positions


class PracticeGain(NamedTuple):
    """One point of a learning curve, with its 95% interval. A positive gain is learning."""

    axis: Literal["position", "opportunity"]
    position: float  # on that axis
    gain: float
    low: float
    high: float

    @property
    def is_significant(self) -> bool:
        """Whether the interval excludes 0."""
        return self.low > 0 or self.high < 0


class AveragedBasis(NamedTuple):
    """The curve's basis functions, averaged over the attempts at each value of one covariate."""

    values: Floats  # [values], ascending
    attempt_counts: Floats  # [values]
    matrix: Floats  # [values, basis functions]


def tabulate_learning_curve(fit: MixedModelFit) -> pl.DataFrame:
    """Return the fall in an item's difficulty since the first attempt, in `CURVE_SCHEMA`.

    With skills, the `position` axis is for practice in other skills. The `opportunity` axis is for
    practice in the item's own skill, which advances the position too.
    """
    is_opportunity = fit.basis.is_opportunity_function
    by_position = compute_averaged_basis(fit, fit.design.position)
    curves = {"position": by_position._replace(matrix=by_position.matrix * ~is_opportunity)}
    if fit.design.opportunity is not None:
        by_opportunity = compute_averaged_basis(fit, fit.design.opportunity)
        position_matrix = np.column_stack(
            [
                np.interp(by_opportunity.values, by_position.values, column)
                for column in by_position.matrix.T
            ]
        )
        matrix = np.where(is_opportunity, by_opportunity.matrix, position_matrix)
        curves["opportunity"] = by_opportunity._replace(matrix=matrix)

    contrasts = np.concatenate([curve.matrix[0] - curve.matrix for curve in curves.values()])
    gain = contrasts @ fit.estimates.curve_coefficients
    half_width = CRITICAL_VALUE * compute_curve_standard_errors(fit, contrasts)
    attempt_counts = np.concatenate([curve.attempt_counts for curve in curves.values()])
    columns = {
        "axis": [axis for axis, curve in curves.items() for _ in curve.values],
        "at": np.concatenate([curve.values for curve in curves.values()]),
        "attempts": attempt_counts.astype(np.int64),
        "gain": gain,
        "low": gain - half_width,
        "high": gain + half_width,
    }
    return pl.DataFrame(columns, schema=CURVE_SCHEMA)


def compute_averaged_basis(fit: MixedModelFit, covariate: Floats) -> AveragedBasis:
    """Average the basis over the stages that share a value of `covariate` [stages]."""
    values, inverse = np.unique(covariate, return_inverse=True)
    weights = fit.design.stage_attempt_counts
    attempt_counts = np.bincount(inverse, weights).astype(np.float64)
    sums = np.column_stack(
        [np.bincount(inverse, weights * column) for column in fit.basis.matrix.T]
    )
    return AveragedBasis(values, attempt_counts, sums / attempt_counts[:, None])


def compute_practice_gains(curve: pl.DataFrame) -> list[PracticeGain]:
    """Return the point at `GAIN_QUANTILE` of each axis of `curve` that has two points or more."""
    gains = []
    for points in curve.partition_by("axis"):
        if points.height > 1:
            cumulative_counts = points["attempts"].cum_sum()
            index = (cumulative_counts >= GAIN_QUANTILE * cumulative_counts[-1]).arg_max()
            # The first point has a gain of 0 by definition, so the second is the earliest of use.
            row = points.select("axis", "at", "gain", "low", "high").row(index or 1)
            gains.append(PracticeGain(*row))
    return gains
