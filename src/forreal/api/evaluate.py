"""`evaluate`: a comparison of models by cross-validation."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import polars as pl

from forreal._utils import parallel
from forreal.api.model import resolve_estimator
from forreal.api.result import PlottedResult
from forreal.api.source import Source, resolve_log
from forreal.errors import InputError, format_option
from forreal.io.options import ReadKeywords
from forreal.io.reading import TIME_ROLES
from forreal.model_selection.evaluation import GAP_COLUMNS, Evaluation, Metric, evaluate_models
from forreal.model_selection.folds import Split
from forreal.models.base import BaseEstimator
from forreal.models.protocols import Bounds, Estimator, Fixed
from forreal.models.registry import DEFAULT_MODEL
from forreal.reporting.text.evaluation import describe_evaluation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Metrics = Mapping[str, Metric] | Iterable[Metric] | Metric
Limit = TypeVar("Limit")


class EvaluateResult(PlottedResult[Evaluation]):
    """Held-out scores. `to_frame()` has one row for each model."""

    title = "Which model predicts best?"

    @property
    def best(self) -> str:
        """The name of the model with the lowest log loss."""
        return self._analysis.best

    @property
    def split(self) -> str:
        """`student` or `time`."""
        return self._analysis.split

    @property
    def folds(self) -> int:
        """The number of folds, which is lower than requested for a very small log."""
        return self._analysis.fold_count

    @property
    def answers(self) -> int:
        """The number of answers that were held out and predicted."""
        return self._analysis.answer_count

    @property
    def students(self) -> int:
        """The number of students who gave those answers."""
        return self._analysis.student_count

    def to_frame(self) -> pl.DataFrame:
        return self._analysis.models

    def to_summary_frame(self) -> pl.DataFrame:
        return self.to_frame().drop(GAP_COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        return self._analysis.to_dict()

    def summarize(self) -> list[str]:
        return describe_evaluation(self._analysis)

    def plot(self) -> "Figure":
        from forreal.reporting.plots.calibration import plot_calibration

        return plot_calibration(self._analysis.calibration)


def evaluate(
    log: Source,
    model: str | Estimator | Sequence[str | Estimator] = DEFAULT_MODEL,
    *,
    split: Split = "student",
    folds: int = 5,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
    metrics: Metrics = (),
    realism: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> EvaluateResult:
    """Compare models on answers that their fits did not see.

    Parameters
    ----------
    log
        A `Log`, a path, a list of paths or a frame, with right and wrong answers.
    model
        A model, as for `fit`, or a list of them.
    split
        `student` predicts students that the fit has not seen. `time` cuts the later half of the
        log into periods, and predicts each from all earlier rows.
    folds
        The number of folds.
    fixed, bounds
        As for `fit`. They hold in every fold, for each model that has the parameter.
    metrics
        Functions of the answers and their predictions, in a list or in a dict by name. Each
        becomes a column.
    realism
        Whether to also score how well a classifier tells each model's students from real ones.
    seed
        The random seed of the folds and the realism score.
    jobs, scheduler
        The number of threads, or the address of a Dask scheduler.
    **read_options
        The options of `read`.

    Returns
    -------
    EvaluateResult
        Each model's scores, and its gap in log loss to the best, with a 95% interval.

    Examples
    --------
    >>> result = forreal.evaluate("log.csv", ["standard", "pfa"], realism=False)
    >>> result.to_frame()["model"].to_list()
    ['standard', 'pfa']
    """
    is_single = isinstance(model, str) or not isinstance(model, Iterable)
    models: Any = [model] if is_single else model
    estimators = _resolve_estimators(models, fixed or {}, bounds or {})
    custom_metrics = _label_metrics(metrics)
    unused_roles = [role for role in TIME_ROLES if all(role in e.unused_roles for e in estimators)]
    with parallel.parallel_config(jobs, scheduler):
        log = resolve_log(log, read_options, unused_roles)
        evaluation = evaluate_models(log, estimators, split, folds, custom_metrics, realism, seed)
    return EvaluateResult(evaluation, log.read_report.paths)


def _resolve_estimators(
    models: Iterable[str | Estimator], fixed: Fixed, bounds: Bounds
) -> list[BaseEstimator]:
    """Give each model the limits on its own parameters. Each limit must apply to some model."""
    by_name: dict[str, tuple[str | Estimator, BaseEstimator]] = {}
    for model in models:
        estimator = resolve_estimator(model)
        first, _ = by_name.setdefault(estimator.name, (model, estimator))
        if first is not model and not (isinstance(first, str) and isinstance(model, str)):
            raise InputError(f"Two models have the name {estimator.name!r}. Rename one.")
    if not by_name:
        raise InputError(f"No model was given. Name one or more with {format_option('model')}.")
    applicable = {name for _, e in by_name.values() for name in e.constrainable_parameters}
    if not applicable.issuperset([*fixed, *bounds]):
        # The model with the most parameters raises the most helpful error.
        widest, _ = max(by_name.values(), key=lambda pair: len(pair[1].constrainable_parameters))
        resolve_estimator(widest, fixed, bounds)
    return [
        resolve_estimator(model, _select_limits(fixed, e), _select_limits(bounds, e))
        for model, e in by_name.values()
    ]


def _select_limits(limits: Mapping[str, Limit], estimator: BaseEstimator) -> dict[str, Limit]:
    return {name: limits[name] for name in limits if name in estimator.constrainable_parameters}


def _label_metrics(metrics: Metrics) -> dict[str, Metric]:
    if isinstance(metrics, Mapping):
        by_name = {str(name): metric for name, metric in metrics.items()}
    else:
        by_name = {}
        for number, metric in enumerate([metrics] if callable(metrics) else metrics, 1):
            name = getattr(metric, "__name__", "")
            is_usable = name.isidentifier() and name not in by_name
            by_name[name if is_usable else f"metric_{number}"] = metric
    if not all(map(callable, by_name.values())):
        raise InputError(
            "A metric must be a function of the answers and their predictions. "
            "AUC, RMSE, log loss and accuracy are always given."
        )
    return by_name
