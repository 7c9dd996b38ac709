"""`check` and `twin`: could a model have produced this log?"""

from functools import partial
from pathlib import Path
from typing import Unpack, cast

from forreal._utils import parallel
from forreal.api.check_result import CheckResult, TwinResult
from forreal.api.model import ModelSource, get_model_paths, resolve_estimator, resolve_model
from forreal.api.source import Source, resolve_log, resolve_read_options
from forreal.data.log import Log
from forreal.data.measure import CORRECT, resolve_measure
from forreal.errors import InputError, format_option
from forreal.io.options import ReadKeywords, ReadOptions
from forreal.io.reading import read_other_log, read_with_options, unwrap_log
from forreal.model_checking.check import DEFAULT_ESTIMATOR, check_log, simulate_twin
from forreal.models.adapters import is_estimator
from forreal.models.base import AnyModel
from forreal.models.protocols import Bounds, Estimator, Fixed
from forreal.models.registry import DEFAULT_MODEL

__all__ = ["CheckResult", "TwinResult", "check", "twin"]


def check(
    log: Source,
    model: Estimator | ModelSource = DEFAULT_MODEL,
    *,
    from_: ModelSource | None = None,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
    against: Source | None = None,
    measure: str | None = None,
    twins: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> CheckResult:
    """Test, skill by skill, whether a model could have produced the log.

    The test is a parametric bootstrap: it ranks the log among twins that are simulated from the
    fitted model and refitted. With `against`, it is a permutation test between two logs.

    Parameters
    ----------
    log
        A `Log`, a path, a list of paths or a frame.
    model
        A model to fit to the log, as for `fit`, or a fitted model.
    from_
        A fitted model or the path of its file, instead of `model`.
    fixed, bounds
        Parameter constraints, as for `fit`. They also apply to the refit of every twin.
    against
        A second log, such as a simulator's output, to compare with instead of a model's twins.
    measure
        `correct` or `time`. The default is `correct`, unless the log has only solving times.
    twins
        The exact number of twins per skill. By default, twins are drawn in rounds until the
        verdict is clear or a limit is reached.
    seed
        The random seed. The result does not depend on `jobs` or `scheduler`.
    jobs, scheduler
        The number of threads, or the address of a Dask scheduler.
    **read_options
        The options of `read`. They also apply to `against`, unless it cannot be read with them.
        If `against` is already a `Log`, only `where` applies to it, and it must have the column.

    Returns
    -------
    CheckResult
        For each skill: the p-value, the q-value, the realism score and the evidence.

    Examples
    --------
    >>> result = forreal.check("log.csv", twins=19)
    >>> result.measure
    'correct'
    >>> skills = [verdict.subject.skill for verdict in result.told_apart]
    """
    checked_model, model_paths = _resolve_checked_model(model, from_, fixed, bounds)
    if against is not None and checked_model != DEFAULT_ESTIMATOR:
        raise InputError(
            f"{format_option('against')} compares two logs, with no model. "
            f"Leave out {format_option('model')} and {format_option('from_')}."
        )
    log = resolve_log(log, read_options)
    with parallel.parallel_config(jobs, scheduler):
        if against is None:
            model_check = check_log(log, checked_model, measure, twins, seed)
            return CheckResult(model_check, log.read_report.paths + model_paths)
        from forreal.model_checking.two_sample.logs import compare_logs

        other_log = _resolve_other_log(against, resolve_read_options(read_options))
        measure = resolve_measure(other_log if log.has_answers else log, measure, CORRECT)
        comparison = compare_logs(log, other_log, measure, twins, seed)
        return CheckResult(comparison, log.read_report.paths + other_log.read_report.paths)


def twin(
    log: Source,
    model: Estimator | ModelSource = DEFAULT_MODEL,
    *,
    from_: ModelSource | None = None,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
    measure: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> TwinResult:
    """Simulate a log with the same students, items and stopping rule as `log`.

    Parameters
    ----------
    log, model, from_, fixed, bounds, measure, seed, jobs, scheduler
        As for `check`.
    **read_options
        The options of `read`.

    Returns
    -------
    TwinResult
        The simulated log. Every function that takes a log also takes this result.

    Examples
    --------
    >>> simulated = forreal.twin("log.csv", seed=1)
    >>> simulated.to_frame()["student"].n_unique()
    60
    """
    checked_model, model_paths = _resolve_checked_model(model, from_, fixed, bounds)
    log = resolve_log(log, read_options)
    with parallel.parallel_config(jobs, scheduler):
        simulated = simulate_twin(log, checked_model, measure, seed)
    return TwinResult(simulated, log.read_report.paths + model_paths)


def _resolve_other_log(source: Source, options: ReadOptions) -> Log:
    if not isinstance(unwrap_log(source), Log):
        return read_other_log(partial(read_with_options, source), options)
    try:
        return read_with_options(source, ReadOptions(where=options.where))
    except InputError as error:
        # A Log keeps only its role columns, so a missing column does not mean that it is filtered.
        raise InputError(
            f"{format_option('where')} cannot apply to {format_option('against')}: {error} "
            "To filter only one of the logs, pass it through forreal.read first."
        ) from error


def _resolve_checked_model(
    model: Estimator | ModelSource,
    saved: ModelSource | None,
    fixed: Fixed | None,
    bounds: Bounds | None,
) -> tuple[AnyModel, tuple[Path, ...]]:
    """Return the estimator or the fitted model, and the file that it was read from."""
    if saved is None:
        if is_estimator(model):
            return resolve_estimator(model, fixed, bounds), ()
        if isinstance(model, str) and not model.lower().endswith(".json"):
            return resolve_estimator(model, fixed, bounds), ()
    if fixed or bounds or (saved is not None and model != DEFAULT_MODEL):
        raise InputError(
            f"A model from {format_option('from_')} is already fitted. Omit "
            f"{format_option('model')}, {format_option('fixed')} and {format_option('bounds')}."
        )
    source = cast(ModelSource, model) if saved is None else saved
    return resolve_model(source), get_model_paths(source)
