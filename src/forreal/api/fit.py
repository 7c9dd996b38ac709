"""`fit`: a student model's parameters for every skill."""

from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from forreal._utils import parallel, progress
from forreal._utils.seeds import check_seed
from forreal.api.model import Predictor, resolve_estimator
from forreal.api.result import PlottedResult
from forreal.api.source import Source, resolve_log, resolve_read_options
from forreal.errors import InputError, format_option
from forreal.io.options import ReadKeywords
from forreal.io.partitioned import PartitionedLog, open_partitioned_log
from forreal.models.base import BaseEstimator, BaseFittedModel
from forreal.models.estimates import ModelFit
from forreal.models.protocols import Bounds, Estimator, Fixed
from forreal.models.registry import DEFAULT_MODEL
from forreal.reporting.text import fit as fit_text
from forreal.reporting.text.reading import describe_read_report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The keys of a skill's entry that a model file keeps, after its answers and estimates.
_RECORD_KEYS = (
    *("intervals", "log_likelihood", "parameter_count", "aic", "bic"),
    *("converged", "stopped", "flags", "why"),
)


class FitResult(Predictor[ModelFit], PlottedResult[ModelFit]):
    """A fitted model with its estimates. `to_frame()` has one row for each skill."""

    title = "What do students learn?"

    @property
    def model(self) -> str:
        """The name of the model that was fitted."""
        return self._analysis.model_name

    @property
    def log_likelihood(self) -> float | None:
        """The sum over the skills."""
        return self._analysis.log_likelihood

    @property
    def aic(self) -> float | None:
        """Akaike's information criterion, or None for a model that reports no parameters."""
        return self._analysis.aic

    @property
    def bic(self) -> float | None:
        """The Bayesian information criterion, or None for a model that reports no parameters."""
        return self._analysis.bic

    @property
    def effects(self) -> pl.DataFrame:
        """One row for each value of an item, pair or position, with its interval."""
        return self._analysis.effects

    def to_frame(self) -> pl.DataFrame:
        return fit_text.build_fit_frame(self._analysis)

    def to_summary_frame(self) -> pl.DataFrame:
        return fit_text.build_fit_summary_frame(self._analysis)

    def to_dict(self) -> dict[str, Any]:
        effects = self._analysis.get_effects_by_skill()
        entries = fit_text.build_skill_entries(self._analysis)
        return {
            "model": self.model,
            "log_likelihood": self.log_likelihood,
            "aic": self.aic,
            "bic": self.bic,
            "skills": [entry | effects.get(entry["skill"], {}) for entry in entries],
        }

    def summarize(self) -> list[str]:
        return fit_text.describe_fit(self._analysis)

    def plot(self) -> "Figure":
        from forreal.reporting.plots.fit import plot_fit

        if not self._analysis.parameter_names:
            raise InputError(f"The model {self.model} reports no parameters to plot.")
        return plot_fit(self._analysis)

    def _get_model(self) -> BaseFittedModel:
        return self._analysis.predictive_model

    def _build_model_document(self) -> dict[str, Any]:
        """Add a record of each skill's fit, for a model that reports its parameters."""
        document, names = super()._build_model_document(), self._analysis.parameter_names
        if not names:
            return document
        entries = {entry["skill"]: entry for entry in fit_text.build_skill_entries(self._analysis)}
        for skill in document["skills"]:
            entry = entries[skill["skill"]]
            skill["answers"] = entry["answers"]
            skill["estimates"] = {name: entry[name] for name in names if name in entry}
            skill |= {key: entry[key] for key in _RECORD_KEYS if key in entry}
        return document


def fit(
    log: Source,
    model: str | Estimator = DEFAULT_MODEL,
    *,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> FitResult:
    """Fit a student model to each skill. The default is Bayesian Knowledge Tracing (BKT).

    Parameters
    ----------
    log
        A `Log`, a path, a list of paths or a frame, with right and wrong answers.
    model
        `standard`, `auto`, BKT features joined by `+` as in `ability+forget`, the name of another
        family such as `pfa`, or an `Estimator`.
    fixed
        BKT parameters to hold at a value in every skill, such as `{"slip": 0.1}`.
    bounds
        Limits on BKT parameters in every skill, such as `{"guess": (0, 0.3)}`.
    seed
        Has no effect, since the optimizer starts from fixed points.
    jobs, scheduler
        The number of threads, or the address of a Dask scheduler.
    **read_options
        The options of `read`.

    Returns
    -------
    FitResult
        The estimates with their 95% intervals and flags, and the model that predicts from them.

    Examples
    --------
    >>> result = forreal.fit("log.csv", "forget", fixed={"slip": 0.1})
    >>> result.to_frame()["slip"].unique().to_list()
    [0.1]
    """
    check_seed(seed)
    estimator = resolve_estimator(model, fixed, bounds)
    with parallel.parallel_config(jobs, scheduler):
        if estimator.supports_partitions:
            partitioned = open_partitioned_log(log, resolve_read_options(read_options))
            if partitioned is not None:
                return FitResult(_fit_partitions(partitioned, estimator), partitioned.paths)
        log = resolve_log(log, read_options, estimator.unused_roles)
        return FitResult(estimator.estimate(log), log.read_report.paths)


def _fit_partitions(log: PartitionedLog, estimator: BaseEstimator) -> ModelFit:
    from forreal.models.partitioned import fit_partitioned

    model_fit, report = fit_partitioned(log, estimator)
    progress.emit_notice(describe_read_report(report))
    if model_fit is None:
        raise InputError(
            f"No row of {log.partitions[0].source} has a student, an answer and a skill. Check "
            f"{format_option('correct')}, {format_option('skill')} and {format_option('where')}."
        )
    return model_fit
