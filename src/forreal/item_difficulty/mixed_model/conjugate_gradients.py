"""Block preconditioned conjugate gradients, for many right-hand sides at once.

Reference: O'Leary (1980), The block conjugate gradient algorithm and related methods.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from forreal._utils.arrays import Floats

MAX_ITERATIONS = 300
_RANK_TOLERANCE = 1e-11  # on the eigenvalues of the search directions' scaled Gram matrix


class PreconditionedSystem(Protocol):
    """A symmetric positive definite matrix A, applied to arrays of shape [unknowns, columns]."""

    def matvec(self, vectors: Floats, /) -> Floats: ...

    def apply_preconditioner(self, residual: Floats, /) -> Floats: ...


def solve_conjugate_gradients(
    system: PreconditionedSystem,
    solution: Floats,
    residual: Floats,
    has_converged: Callable[[Floats, Floats], bool],
) -> Floats:
    """Solve A X = B in place.

    Parameters
    ----------
    solution : [unknowns, columns]
        The initial X. Overwritten with the solution.
    residual : [unknowns, columns]
        B - A X. Overwritten with the final residual.
    has_converged
        Called after each iteration with the latest and the total reduction of each column's
        squared error in the A-norm, both [columns].

    Returns
    -------
    [columns, columns]
        The total reduction of the errors' cross-products in the A-norm.
    """
    column_count = residual.shape[1]
    reduction = np.zeros((column_count, column_count))
    directions = system.apply_preconditioner(residual)
    for _ in range(MAX_ITERATIONS):
        products = system.matvec(directions)
        transform = _compute_orthonormalizer(directions.T @ products)
        directions, products = directions @ transform, products @ transform
        # The directions are now A-orthonormal, so the step sizes need no linear solve.
        step_sizes = directions.T @ residual
        solution += directions @ step_sizes
        residual -= products @ step_sizes
        reduction += step_sizes.T @ step_sizes
        if has_converged((step_sizes**2).sum(axis=0), np.diagonal(reduction)):
            break
        preconditioned = system.apply_preconditioner(residual)
        directions = preconditioned - directions @ (products.T @ preconditioned)
    return reduction


def _compute_orthonormalizer(gram: Floats) -> Floats:
    """Return T such that T' `gram` T is diagonal, with 1 or, for a dependent direction, 0."""
    scale = 1 / np.sqrt(np.maximum(np.diagonal(gram), 1e-18))
    eigenvalues, eigenvectors = np.linalg.eigh(gram * scale * scale[:, None])
    is_independent = eigenvalues > _RANK_TOLERANCE
    norms = np.sqrt(np.maximum(eigenvalues, _RANK_TOLERANCE))
    transform: Floats = scale[:, None] * eigenvectors * is_independent / norms
    return transform
