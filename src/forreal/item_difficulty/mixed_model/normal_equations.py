"""The normal equations of the item terms, applied to many columns without forming the matrix.

The item terms are each item's effect followed, in a model with item slopes, by each item's slope.
Z [rows, item terms] is their design matrix. Column counts are multiples of LANE_COUNT.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached, jit_cached_no_alloc, jit_inline
from forreal._utils.simd import LANE_COUNT, allocate_aligned, broadcast, load_vector, store_vector
from forreal.item_difficulty.mixed_model.design import MixedModelDesign
from forreal.item_difficulty.mixed_model.kalman import FilterArrays, KalmanFilter

_NO_STAGE_COLUMNS, _NO_RESPONSE = np.empty((0, LANE_COUNT)), np.empty(0)


class _ItemDesign(NamedTuple):
    """Z, in the sparse form that the kernels read."""

    item: Ints  # [rows]
    slope_covariate: Floats  # [stages]
    slope_offset: int  # item i's slope is item term `slope_offset + i`; 0 without slopes


@dataclass(frozen=True, eq=False)
class NormalEquations:
    """The matrix A = Z'V⁻¹Z + diag(prior precision).

    Several methods take a right-hand side Y [rows, columns] in compact form: row r of Y is
    `stage_columns[stage[r]]`, with `response[r]`, where there is one, added to its first column.
    """

    kalman_filter: KalmanFilter
    slope_covariate: Floats | None  # [stages]: what an item's slope multiplies; None without slopes
    prior_precision: Floats  # [item terms]: the prior precision, which is 0 for a fixed effect

    @property
    def design(self) -> MixedModelDesign:
        return self.kalman_filter.design

    def matvec(self, item_terms: Floats) -> Floats:
        """Return A @ `item_terms`, [item terms, columns]."""
        negative_product, _, _ = self._project_residuals(
            item_terms, _NO_STAGE_COLUMNS, _NO_RESPONSE
        )
        return self.prior_precision[:, None] * item_terms - negative_product

    def apply_preconditioner(self, residual: Floats) -> Floats:
        """Apply the block Jacobi preconditioner, with one block per item."""
        covariance = self.local_covariance
        if self.slope_covariate is None:
            return covariance[:, 0] * residual
        effect, slope = np.split(residual, 2)
        return np.concatenate(
            [covariance[:, row, :1] * effect + covariance[:, row, 1:] * slope for row in (0, 1)]
        )

    def compute_residual(
        self, item_terms: Floats, stage_columns: Floats, response: Floats
    ) -> tuple[Floats, Floats]:
        """Evaluate the penalised regression of Y on Z at X = `item_terms`.

        Returns
        -------
        residual : [item terms, columns]
            Z'V⁻¹Y - A X.
        cross_products : [columns, columns]
            (Y - Z X)' V⁻¹ (Y - Z X) + X' diag(prior precision) X.
        """
        residual, stage_sums, response_sums = self._project_residuals(
            item_terms, stage_columns, response
        )
        residual -= self.prior_precision[:, None] * item_terms
        cross_products = stage_columns.T @ stage_sums - item_terms.T @ residual
        cross_products[0] += response_sums
        return residual, (cross_products + cross_products.T) / 2

    def compute_row_residuals(self, item_terms: Floats, curve: Floats, response: Floats) -> Floats:
        """Return `response` [rows] - Z @ `item_terms` [item terms] - `curve[stage]`."""
        residual = np.empty(len(response))
        _subtract_fitted_values(
            self.design.stage, self._item_design, item_terms.copy(), curve, response, residual
        )
        return residual

    @cached_property
    def local_covariance(self) -> Floats:
        """The covariance of each item's terms given all other terms.

        These are the inverses of A's diagonal blocks: [items, 2, 2], or [items, 1, 1] without
        slopes. They neglect the covariance between rows of one item, which is exact if no student
        attempts an item twice.
        """
        blocks = self.compute_item_blocks(self.kalman_filter.precision_diagonal)
        if self.slope_covariate is None:
            return 1 / blocks
        return np.linalg.inv(blocks).astype(np.float64, copy=False)

    def compute_item_blocks(self, weights: Floats) -> Floats:
        """Return each item's diagonal block of A, with diag(`weights`) in place of V⁻¹."""
        design = self.design
        if self.slope_covariate is None:
            return (design.sum_by_item(weights) + self.prior_precision)[:, None, None]
        blocks = sum_covariate_powers(design, self.slope_covariate, weights)[:, [[0, 1], [1, 2]]]
        blocks[:, 0, 0] += self.prior_precision[: design.item_count]
        blocks[:, 1, 1] += self.prior_precision[design.item_count :]
        return blocks

    def sample_right_hand_sides(self, column_count: int, rng: np.random.Generator) -> Floats:
        """Return [item terms, `column_count`] Rademacher probes, each with covariance A."""
        # One random byte selects the signs of all eight lanes.
        sign_table = np.where(np.arange(256)[:, None] >> np.arange(LANE_COUNT) & 1, 1.0, -1.0)
        shape = (self.design.row_count, column_count // LANE_COUNT)
        random_bytes = rng.integers(256, size=shape, dtype=np.uint8)
        probes: Floats = rng.choice([-1.0, 1.0], (len(self.prior_precision), column_count))
        probes *= np.sqrt(self.prior_precision)[:, None]
        _accumulate_probes(
            self.kalman_filter.arrays, self._item_design, sign_table, random_bytes, probes
        )
        return probes

    def compute_student_scores(
        self, item_terms: Floats, stage_columns: Floats, weighted_residual: Floats
    ) -> Floats:
        """Return [students, columns]: each student's part of (Y - Z X)' `weighted_residual`."""
        design = self.design
        scores = np.empty((design.student_count, item_terms.shape[1]))
        _sum_scores_by_student(
            design.offsets,
            design.stage,
            self._item_design,
            item_terms,
            stage_columns,
            weighted_residual,
            scores,
        )
        return scores

    @cached_property
    def _item_design(self) -> _ItemDesign:
        design = self.design
        if self.slope_covariate is None:
            return _ItemDesign(design.item, np.zeros(len(design.position)), 0)
        return _ItemDesign(design.item, self.slope_covariate, design.item_count)

    def _project_residuals(
        self, item_terms: Floats, stage_columns: Floats, response: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """With U = V⁻¹ (Y - Z `item_terms`), return Z'U, U summed by stage, and `response`'U."""
        column_count = item_terms.shape[1]
        item_sums, stage_sums = np.zeros_like(item_terms), np.zeros_like(stage_columns)
        response_sums = np.zeros((1, column_count))
        _accumulate_weighted_residuals(
            self.kalman_filter.arrays,
            self._item_design,
            int(self.design.lengths.max()),
            item_terms,
            stage_columns,
            response,
            np.eye(1, column_count),
            item_sums,
            stage_sums,
            response_sums,
        )
        return item_sums, stage_sums, response_sums[0]


def sum_covariate_powers(design: MixedModelDesign, covariate: Floats, weights: Floats) -> Floats:
    """Return [items, 3]: each item's sums of `weights` times `covariate[stage]` ** 0, 1 and 2."""
    sums = np.zeros((design.item_count, 3))
    _accumulate_powers(design.item, design.stage, covariate, weights, sums)
    return sums


@jit_cached
def _accumulate_powers(
    item: Ints, stage: Ints, covariate: Floats, weights: Floats, sums: Floats
) -> None:
    """`item`, `stage` and `weights` are [rows], `covariate` is [stages] and `sums` [items, 3]."""
    for row in range(len(item)):
        value = covariate[stage[row]]
        sums[item[row], 0] += weights[row]
        sums[item[row], 1] += weights[row] * value
        sums[item[row], 2] += weights[row] * value * value


@jit_cached_no_alloc
def _subtract_fitted_values(
    stage: Ints,
    item_design: _ItemDesign,
    item_terms: Floats,
    curve: Floats,
    response: Floats,
    residual: Floats,
) -> None:
    """`item_terms` is [item terms] and `curve` is [stages]. The other arrays are [rows]."""
    item, slope_covariate, slope_offset = item_design
    for row in range(len(item)):
        # Without slopes the covariate is 0, so the value read here has no effect.
        effect, slope = item_terms[item[row]], item_terms[slope_offset + item[row]]
        residual[row] = (
            response[row] - effect - curve[stage[row]] - slope * slope_covariate[stage[row]]
        )


# The kernels below split the columns into blocks of LANE_COUNT. Block b of row i of an array is
# its SIMD vector number `i * block_count + b`.


@jit_inline
def _load_item_fit(
    item_terms: Floats, index: int, slope_index_offset: int, covariate: float
) -> Any:
    """Return one block of one row of Z @ `item_terms`."""
    effect = load_vector(item_terms, index)
    if slope_index_offset:
        return effect + load_vector(item_terms, slope_index_offset + index) * covariate
    return effect


@jit_inline
def _add_vector(sums: Floats, index: int, increment: Any) -> None:
    store_vector(sums, index, load_vector(sums, index) + increment)


@jit_cached
def _accumulate_weighted_residuals(
    filter_arrays: FilterArrays,
    item_design: _ItemDesign,
    max_length: int,
    item_terms: Floats,
    stage_columns: Floats,
    response: Floats,
    first_column_mask: Floats,
    item_sums: Floats,
    stage_sums: Floats,
    response_sums: Floats,
) -> None:
    """Compute U = V⁻¹ (Y - Z `item_terms`) student by student, and accumulate its projections.

    This fuses the Kalman filter and disturbance smoother of `kalman` with the products by Z, so
    that U [rows, columns] is never stored. An empty `response` means Y = 0.

    Parameters
    ----------
    max_length
        The largest number of rows of one student.
    item_terms, item_sums : [item terms, columns]
    stage_columns, stage_sums : [stages, columns]
    response : [rows]
    first_column_mask, response_sums : [1, columns]
    """
    offsets, stage, log_position, level_gain, slope_gain, innovation_precision = filter_arrays
    item, slope_covariate, slope_offset = item_design
    block_count = item_terms.shape[1] // LANE_COUNT
    slope_index_offset = slope_offset * block_count
    has_response = len(response) > 0
    scaled_innovations = allocate_aligned(max_length)
    for student in range(len(offsets) - 1):
        start, stop = offsets[student], offsets[student + 1]
        for block in range(block_count):
            # Kalman filter
            level = slope = broadcast(0.0)
            for row in range(start, stop):
                row_stage, item_index = stage[row], item[row] * block_count + block
                residual = 0.0 - _load_item_fit(
                    item_terms, item_index, slope_index_offset, slope_covariate[row_stage]
                )
                if has_response:
                    residual += (
                        load_vector(stage_columns, row_stage * block_count + block)
                        + load_vector(first_column_mask, block) * response[row]
                    )
                innovation = residual - slope * log_position[row_stage] - level
                level = level + innovation * level_gain[row]
                slope = slope + innovation * slope_gain[row]
                store_vector(
                    scaled_innovations, row - start, innovation * innovation_precision[row]
                )

            # Disturbance smoother
            level_adjoint = slope_adjoint = response_sum = broadcast(0.0)
            for row in range(stop - 1, start - 1, -1):
                row_stage, item_index = stage[row], item[row] * block_count + block
                weighted = (
                    load_vector(scaled_innovations, row - start)
                    - level_adjoint * level_gain[row]
                    - slope_adjoint * slope_gain[row]
                )
                level_adjoint = level_adjoint + weighted
                slope_adjoint = slope_adjoint + weighted * log_position[row_stage]
                _add_vector(item_sums, item_index, weighted)
                if slope_index_offset:
                    slope_index = slope_index_offset + item_index
                    _add_vector(item_sums, slope_index, weighted * slope_covariate[row_stage])
                if has_response:
                    _add_vector(stage_sums, row_stage * block_count + block, weighted)
                    response_sum += weighted * response[row]
            _add_vector(response_sums, block, response_sum)


@jit_cached_no_alloc
def _accumulate_probes(
    filter_arrays: FilterArrays,
    item_design: _ItemDesign,
    sign_table: Floats,
    random_bytes: Ints,
    probes: Floats,
) -> None:
    """Add Z'u to `probes` [item terms, columns], for random u with covariance V⁻¹.

    u is the disturbance smoother's output for independent innovations. `sign_table` is
    [256, lanes] and `random_bytes` is [rows, blocks].
    """
    offsets, stage, log_position, level_gain, slope_gain, innovation_precision = filter_arrays
    item, slope_covariate, slope_offset = item_design
    block_count = probes.shape[1] // LANE_COUNT
    for student in range(len(offsets) - 1):
        for block in range(block_count):
            level_adjoint = slope_adjoint = broadcast(0.0)
            for row in range(offsets[student + 1] - 1, offsets[student] - 1, -1):
                signs = load_vector(sign_table, random_bytes[row, block])
                weighted = (
                    signs * np.sqrt(innovation_precision[row])
                    - level_adjoint * level_gain[row]
                    - slope_adjoint * slope_gain[row]
                )
                level_adjoint = level_adjoint + weighted
                slope_adjoint = slope_adjoint + weighted * log_position[stage[row]]
                _add_vector(probes, item[row] * block_count + block, weighted)
                if slope_offset:
                    slope_index = (slope_offset + item[row]) * block_count + block
                    _add_vector(probes, slope_index, weighted * slope_covariate[stage[row]])


@jit_cached_no_alloc
def _sum_scores_by_student(
    offsets: Ints,
    stage: Ints,
    item_design: _ItemDesign,
    item_terms: Floats,
    stage_columns: Floats,
    weighted_residual: Floats,
    scores: Floats,
) -> None:
    """Fill `scores` [students, columns].

    `item_terms` is [item terms, columns], `stage_columns` is [stages, columns] and
    `weighted_residual` is [rows].
    """
    item, slope_covariate, slope_offset = item_design
    block_count = item_terms.shape[1] // LANE_COUNT
    for student in range(len(offsets) - 1):
        for block in range(block_count):
            score = broadcast(0.0)
            for row in range(offsets[student], offsets[student + 1]):
                item_index = item[row] * block_count + block
                fitted = _load_item_fit(
                    item_terms, item_index, slope_offset * block_count, slope_covariate[stage[row]]
                )
                column = load_vector(stage_columns, stage[row] * block_count + block)
                score += (column - fitted) * weighted_residual[row]
            store_vector(scores, student * block_count + block, score)
