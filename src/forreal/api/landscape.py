"""`landscape`: the log-likelihood of standard BKT on a grid of all four parameters."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from forreal._utils import limits, parallel
from forreal._utils.arrays import Floats
from forreal._utils.formatting import format_list
from forreal.api.result import PlottedResult
from forreal.api.source import Source, resolve_log
from forreal.errors import InputError, format_option
from forreal.io.options import ReadKeywords
from forreal.model_checking.landscapes.landscapes import Landscapes, compute_landscapes
from forreal.model_checking.landscapes.surfaces import DEFAULT_STEP, LANDSCAPE_KINDS, LandscapeKind
from forreal.reporting.text.landscape import describe_landscapes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PLOTTED_SKILLS = 3


class LandscapeResult(PlottedResult[Landscapes]):
    """The result of `landscape`. Saving it as `.npz` writes the full grids."""

    title = "Likelihood landscapes"
    suffixes = (*PlottedResult.suffixes, ".npz")

    @property
    def skill_names(self) -> list[str]:
        """The skills that have a landscape."""
        return [skill.skill for skill in self._analysis.skills]

    @property
    def step(self) -> float:
        """The grid spacing of each parameter."""
        return self._analysis.step

    @property
    def values(self) -> Floats:
        """The values that each parameter takes, along each axis of `grid()`."""
        return self._analysis.skills[0].grid_values.copy()

    def to_frame(self) -> pl.DataFrame:
        """Return a row per skill, with its best grid point and its mean log-likelihood."""
        return pl.DataFrame(self.to_dict()["skills"]).drop("fit").unnest("best")

    def to_dict(self) -> dict[str, Any]:
        """Return what `forreal landscape --json` prints."""
        return {"step": self.step, "skills": [skill.to_dict() for skill in self._analysis.skills]}

    def summarize(self) -> list[str]:
        """Return sentences on the size of the grid and on the skills that were left out."""
        return describe_landscapes(self._analysis, MAX_PLOTTED_SKILLS)

    def to_summary_frame(self) -> pl.DataFrame:
        """Return the printed table."""
        return self.to_frame().drop("answers", "points")

    def grid(self, skill: str | None = None) -> Floats:
        """Compute a skill's log-likelihood at every grid point.

        Parameters
        ----------
        skill
            The skill's id. By default, the skill with the most answers.

        Returns
        -------
        numpy.ndarray
            Indexed by prior, learn, guess and slip. Each axis follows `values`.

        Examples
        --------
        >>> forreal.landscape("log.csv", largest=1, step=0.25).grid().shape
        (4, 4, 4, 4)
        """
        return self._analysis.get_skill(skill).compute_grid()

    def plot(self, kind: LandscapeKind = "slices", skill: str | None = None) -> "Figure":
        """Plot a heat map for each pair of parameters, of the real data and of its twins.

        Parameters
        ----------
        kind
            `slices`, `averages`, `slice-differences` or `average-differences`.
        skill
            The skill's id. By default, the skill with the most answers.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> figure = forreal.landscape("log.csv", largest=1, step=0.25, twins=3).plot("averages")
        """
        from forreal.reporting.plots.landscape import plot_landscape

        if kind not in LANDSCAPE_KINDS:
            raise InputError(
                f"kind must be {format_list(LANDSCAPE_KINDS, conjunction='or')}, not {kind!r}."
            )
        landscapes = self._analysis
        return plot_landscape(landscapes.compare_with_replicates(landscapes.get_skill(skill)), kind)

    def plot_all(self) -> "list[Figure]":
        """Return every kind of figure, for each of the largest skills."""
        from forreal.reporting.plots.landscape import plot_landscape

        skills = self._analysis.get_largest(MAX_PLOTTED_SKILLS)
        comparisons = map(self._analysis.compare_with_replicates, skills)
        return [
            plot_landscape(comparison, kind)
            for comparison in comparisons
            for kind in LANDSCAPE_KINDS
        ]

    def _write_file(self, temporary_path: Path, file_name: str) -> None:
        if not file_name.endswith(".npz"):
            return super()._write_file(temporary_path, file_name)
        skills = self._analysis.skills
        limits.GRID_POINTS.check(
            sum(skill.point_count for skill in skills),
            "These skills have",
            f"Use {format_option('skill_name')} or {format_option('largest')}.",
        )
        arrays: dict[str, Any] = {"values": self.values, "skills": self.skill_names}
        for index, skill in enumerate(skills):
            suffix = f"_{index}" if len(skills) > 1 else ""
            replicate = skill.sample_replicate(self._analysis.seed)
            arrays[f"log_likelihood{suffix}"] = skill.compute_grid()
            arrays[f"twin_log_likelihood{suffix}"] = skill.compute_replicate_grid(replicate)
        with temporary_path.open("wb") as file:
            np.savez(file, **arrays)


def landscape(
    log: Source,
    skill_name: str | None = None,
    *,
    largest: int | None = None,
    step: float = DEFAULT_STEP,
    twins: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> LandscapeResult:
    """Compute the log-likelihood of standard BKT on a grid. The figures compare it with twins.

    Parameters
    ----------
    log
        A `Log`, a path, a list of paths or a frame.
    skill_name
        Compute only this skill.
    largest
        Compute only this number of skills, those with the most answers.
    step
        The grid spacing of each parameter.
    twins
        The number of twins behind the figures. The default is 30, or fewer for a large skill.
    seed
        The random seed of the twins.
    jobs, scheduler
        The number of threads, or the address of a Dask scheduler.
    **read_options
        The options of `read`.

    Returns
    -------
    LandscapeResult
        For each skill: the best grid point, the mean log-likelihood and the figures.

    Examples
    --------
    >>> result = forreal.landscape("log.csv", largest=1, step=0.25)
    >>> result.values.tolist()
    [0.125, 0.375, 0.625, 0.875]
    """
    log = resolve_log(log, read_options)
    with parallel.parallel_config(jobs, scheduler):
        landscapes = compute_landscapes(log, skill_name, largest, step, twins, seed)
    return LandscapeResult(landscapes, log.read_report.paths)
