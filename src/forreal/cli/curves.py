"""`forreal curves`."""

from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter

import forreal
from forreal.cli.common import (
    DEFAULT_OUTPUT,
    DEFAULT_READ_OPTIONS,
    DEFAULT_WORKERS,
    LogFiles,
    LogOptions,
    Output,
    Seed,
    Workers,
    run_log_command,
)


def curves(
    *log: LogFiles,
    measure: Literal["time", "correct"] | None = None,
    assume_random_order: bool = False,
    seed: Annotated[Seed, Parameter(show=False)] = 0,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Annotated[Workers, Parameter(show=False)] = DEFAULT_WORKERS,
) -> None:
    """Test whether students learn each skill, from curves adjusted for items and drop-out.

    Parameters
    ----------
    measure
        The outcome that the curves follow. Default: answers, if the log has any.
    assume_random_order
        For a log without items: state that they came in random order, which allows a verdict.
    """
    from forreal.api.curves import CurvesResult

    analysis = partial(
        forreal.fit_curves, measure=measure, assume_random_order=assume_random_order, seed=seed
    )
    run_log_command(CurvesResult, analysis, log, reading, output, workers)
