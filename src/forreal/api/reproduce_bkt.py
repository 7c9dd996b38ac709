"""`reproduce_bkt`: the BKT paper's table, figures, claims and proposed experiments."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from forreal._utils import parallel
from forreal._utils.files import PathLike
from forreal.api.directory_result import DirectoryResult
from forreal.model_checking.landscapes.surfaces import LandscapeKind
from forreal.papers.bkt.dataset_classifier import MIN_DATASET_COUNT
from forreal.papers.bkt.reproduction import BktReproduction, reproduce_bkt_paper
from forreal.reporting.text.check import build_check_dict, build_check_frame
from forreal.reporting.text.papers_bkt import describe_bkt_claim, summarize_bkt_reproduction
from forreal.reporting.text.papers_claims import ClaimReport

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The paper's figures, by number and side: the index of the dataset in Table 1, and the kind of map.
PAPER_FIGURES: dict[str, tuple[int, LandscapeKind]] = {
    "figure-1a": (0, "slices"),
    "figure-1b": (0, "slice-differences"),
    "figure-2a": (1, "slices"),
    "figure-2b": (1, "slice-differences"),
    "figure-3a": (0, "averages"),
    "figure-3b": (0, "average-differences"),
    "figure-4a": (1, "averages"),
    "figure-4b": (1, "average-differences"),
}


class BktPaperResult(DirectoryResult[BktReproduction]):
    """The result of `reproduce_bkt`. `save` writes it to a directory."""

    title = "Real or simulated knowledge tracing data: the paper, reproduced"

    @property
    def claims(self) -> tuple[ClaimReport, ...]:
        """Each claim and proposal of the paper, with what was measured and whether it holds."""
        return tuple(
            describe_bkt_claim(claim.code.value, claim.holds, claim.values)
            for claim in self._analysis.claims
        )

    @property
    def simulated(self) -> list[str]:
        """The names of the paper's datasets that had no file, and were simulated from Table 1."""
        datasets = self._analysis.datasets
        return [dataset.published.name for dataset in datasets if dataset.is_simulated]

    @property
    def classifier_auc(self) -> float | None:
        """The dataset classifier's leave-one-out AUC, or None with fewer than 8 GLOPs files."""
        scores = self._analysis.classifier_scores
        return None if scores is None else scores.auc

    def summarize(self) -> list[str]:
        """Return the sentences that are printed above the claims."""
        return summarize_bkt_reproduction(
            self.claims,
            file_count=len(self._analysis.paths),
            simulated_names=self.simulated,
            has_classifier=self._analysis.classifier_scores is not None,
            min_dataset_count=MIN_DATASET_COUNT,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints, as plain Python values."""
        check, scores = self._analysis.check, self._analysis.classifier_scores
        classifier = None
        if scores is not None:
            classifier = {"auc": scores.auc, "sets": scores.to_frame().to_dicts()}
        return {
            "claims": self._build_claim_dicts(),
            "simulated": self.simulated,
            "table_1": self._analysis.build_table_1().to_dicts(),
            "verdicts": None if check is None else build_check_dict(check)["skills"],
            "learner": classifier,
            "trial": self._analysis.power_study.to_dicts(),
        }

    def to_frames(self) -> dict[str, pl.DataFrame]:
        """Return `table-1`, `richer-model-trial` and, given data, `verdicts`, `learner-scores`."""
        reproduction = self._analysis
        tables = {
            "table-1": reproduction.build_table_1(),
            "richer-model-trial": reproduction.power_study,
        }
        if reproduction.check is not None:
            tables["verdicts"] = build_check_frame(reproduction.check)
        if reproduction.classifier_scores is not None:
            tables["learner-scores"] = reproduction.classifier_scores.to_frame()
        return tables

    def plot_figures(self) -> "dict[str, Figure]":
        """Return every figure by file stem. `figure-1a` to `figure-4b` have the paper's numbers."""
        from forreal.papers.bkt.classifier_plot import plot_classifier_scores
        from forreal.reporting.plots.check_curves import plot_check_curves
        from forreal.reporting.plots.check_overview import plot_check_overview
        from forreal.reporting.plots.landscape import plot_landscape

        reproduction = self._analysis
        figures: dict[str, Figure] = {
            stem: plot_landscape(reproduction.datasets[index].landscapes, kind)
            for stem, (index, kind) in PAPER_FIGURES.items()
        }
        for letter, dataset in zip("ab", reproduction.datasets, strict=True):
            figures[f"curves-{letter}"] = plot_check_curves(dataset.test_result)
        if reproduction.check is not None:
            figures["verdicts-overview"] = plot_check_overview(reproduction.check)
        if reproduction.classifier_scores is not None:
            figures["learner"] = plot_classifier_scores(reproduction.classifier_scores)
        return figures


def reproduce_bkt(
    data: PathLike | None = None,
    *,
    twins: int = 100,
    runs: int = 40,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> BktPaperResult:
    """Reproduce Rosenberg-Kima and Pardos's comparison of real and simulated BKT data.

    Parameters
    ----------
    data
        The directory of GLOPs files. If None, the paper's two datasets are simulated from its
        Table 1.
    twins
        The number of twins (simulated replicates) that each claim about the heat maps is tested on.
    runs
        The number of datasets to simulate for each case of the richer-model trial, up to 1,000.
    seed
        The random seed. The same seed gives the same result.
    jobs
        The number of threads. If None, all cores are used.
    scheduler
        The address of a Dask scheduler to run on.

    Returns
    -------
    BktPaperResult
        The claims, tables and figures.

    Examples
    --------
    >>> result = forreal.reproduce_bkt(twins=4, runs=1)
    >>> result.simulated
    ['G6.207', 'G6.259']
    >>> result.claims[0].claim
    'Standard BKT fits the two sets with the parameters of Table 1.'
    """
    data_directory = None if data is None else Path(data).expanduser()
    with parallel.parallel_config(jobs, scheduler):
        reproduction = reproduce_bkt_paper(data_directory, twins, runs, seed)
    return BktPaperResult(reproduction, reproduction.paths)
