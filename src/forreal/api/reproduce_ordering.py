"""`reproduce_ordering`: the ordering paper's tables, figures and claims."""

from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from forreal._utils import parallel
from forreal.api.directory_result import DirectoryResult
from forreal.api.order import get_input_paths, read_named_logs
from forreal.api.source import Source
from forreal.io.options import ReadKeywords
from forreal.papers.ordering.reproduction import OrderingReproduction, reproduce_ordering_paper
from forreal.reporting.text.papers_claims import ClaimReport
from forreal.reporting.text.papers_ordering import (
    describe_ordering_claim,
    summarize_ordering_reproduction,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class OrderingPaperResult(DirectoryResult[OrderingReproduction]):
    """The result of `reproduce_ordering`. `save` writes it to a directory."""

    title = "Item ordering biases: the paper, reproduced"

    @property
    def claims(self) -> tuple[ClaimReport, ...]:
        """Each claim of the paper, with what was measured and whether it holds."""
        return tuple(
            describe_ordering_claim(claim.code.value, claim.holds, claim.values)
            for claim in self._analysis.claims
        )

    @property
    def simulated_logs(self) -> bool:
        """Whether Table 1 and Figures 2 to 4 show simulated logs, because no log was passed."""
        return self._analysis.has_simulated_logs

    def summarize(self) -> list[str]:
        """Return the sentences that are printed above the claims."""
        race = self._analysis.convergence
        return summarize_ordering_reproduction(
            self.claims, race.run_count, race.seed, self.simulated_logs
        )

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints, as plain Python values."""
        reproduction = self._analysis
        return {
            "runs": reproduction.convergence.run_count,
            "seed": reproduction.convergence.seed,
            "claims": self._build_claim_dicts(),
            "simulated_logs": self.simulated_logs,
            "logs": reproduction.order_profiles.to_frame().to_dicts(),
            "scenarios": reproduction.build_scenario_table().to_dicts(),
            "bias": reproduction.bias_table.to_dicts(),
            "convergence": reproduction.convergence.to_frame().to_dicts(),
        }

    def to_frames(self) -> dict[str, pl.DataFrame]:
        """Return `table-1`, `table-2`, `figure-1-summary` and `figure-5-summary`."""
        reproduction = self._analysis
        return {
            "table-1": reproduction.order_profiles.to_frame(),
            "table-2": reproduction.build_scenario_table(),
            "figure-1-summary": reproduction.bias_table,
            "figure-5-summary": reproduction.convergence.to_frame(),
        }

    def plot_figures(self) -> "dict[str, Figure]":
        """Return `figure-1` to `figure-5`, and `figure-3-log-N` for each log after the second."""
        from forreal.papers.ordering.naive_bias_plot import plot_naive_bias
        from forreal.reporting.plots.convergence import plot_convergence
        from forreal.reporting.plots.order_overlay import plot_order_overlay
        from forreal.reporting.plots.order_profile import plot_order_profile

        profiles = self._analysis.order_profiles.profiles
        figures: dict[str, Figure] = {"figure-1": plot_naive_bias(self._analysis.bias_panels)}
        for number, profile in enumerate(profiles[:2] if self.simulated_logs else profiles, 1):
            stem = f"figure-{number + 1}" if number <= 2 else f"figure-3-log-{number}"
            figures[stem] = plot_order_profile(profile, show_title=True)
        figures["figure-4"] = plot_order_overlay(profiles)
        figures["figure-5"] = plot_convergence(self._analysis.convergence)
        return figures


def reproduce_ordering(
    logs: Source = (),
    *,
    runs: int = 50,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> OrderingPaperResult:
    """Reproduce Čechák and Pelánek's "Item Ordering Biases in Educational Data".

    Parameters
    ----------
    logs
        A list of logs, or a dict of logs by name, for Table 1 and Figures 2 to 4. If empty, those
        show simulated logs.
    runs
        The number of simulations that each claim is averaged over.
    seed
        The random seed. The same seed gives the same result.
    jobs
        The number of threads. If None, all cores are used.
    scheduler
        The address of a Dask scheduler to run on.
    **read_options
        The reading options of `forreal.read`, applied to each of `logs`.

    Returns
    -------
    OrderingPaperResult
        The claims, tables and figures.

    Examples
    --------
    >>> result = forreal.reproduce_ordering(["log.csv"], runs=1)
    >>> result.to_frame().columns
    ['claim', 'paper', 'measured', 'holds', 'rule']
    >>> result.to_frames()["table-1"]["log"].to_list()
    ['log.csv']
    """
    logs_by_name = read_named_logs(logs, read_options)
    with parallel.parallel_config(jobs, scheduler):
        reproduction = reproduce_ordering_paper(logs_by_name, runs, seed)
    return OrderingPaperResult(reproduction, get_input_paths(logs_by_name))
