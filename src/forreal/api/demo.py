"""`demo`: the audit of a simulated course whose ground truth is known."""

from typing import Any

import polars as pl

from forreal._utils import parallel
from forreal.api.audit import AuditResult
from forreal.auditing.demo import DemoAudit, build_demo_page, run_demo
from forreal.reporting.html.blocks import Page
from forreal.reporting.text.audit.demo import COURSE_DESCRIPTION


class DemoResult(AuditResult):
    """The result of `demo`: an audit, with the true difficulty of each item."""

    _analysis: DemoAudit

    @property
    def truth(self) -> pl.DataFrame:
        """The `true`, `naive` and `corrected` difficulty of each `item`, centered on 0."""
        return self._analysis.truth

    @property
    def naive_rmse(self) -> float:
        """The root mean square error of the naive difficulties, in log time."""
        return self._analysis.compute_rmse("naive")

    @property
    def corrected_rmse(self) -> float:
        """The root mean square error of the corrected difficulties, in log time."""
        return self._analysis.compute_rmse("corrected")

    def summarize(self) -> list[str]:
        """Return a description of the course, then the findings."""
        return [COURSE_DESCRIPTION, *super().summarize()]

    def to_dict(self) -> dict[str, Any]:
        """Return the keys of an audit, and `truth`."""
        truth = {
            "naive_rmse": self.naive_rmse,
            "corrected_rmse": self.corrected_rmse,
            "items": self.truth.to_dicts(),
        }
        return super().to_dict() | {"truth": truth}

    def _build_page(self) -> Page:
        return build_demo_page(self._analysis, self.command)


def demo(*, seed: int = 0, jobs: int | None = None, scheduler: str | None = None) -> DemoResult:
    """Simulate a course with a known bias, and audit it.

    Parameters
    ----------
    seed
        The seed of the course and of the audit's simulations.
    jobs
        The number of threads. By default, one for each core.
    scheduler
        The address of a Dask scheduler to run on.

    Returns
    -------
    DemoResult
        The audit, and the error of its difficulty estimates.

    Examples
    --------
    >>> result = forreal.demo()
    >>> result.corrected_rmse < result.naive_rmse
    True
    """
    with parallel.parallel_config(jobs, scheduler):
        return DemoResult(run_demo(seed), (), f"forreal demo --seed {seed}")
