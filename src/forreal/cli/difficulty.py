"""`forreal difficulty` and `forreal plan`."""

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

Measure = Annotated[
    Literal["time", "correct"] | None,
    Parameter(help="The outcome that measures difficulty. Default: time, if the log has any."),
]


def difficulty(
    *log: LogFiles,
    measure: Measure = None,
    seed: Annotated[Seed, Parameter(show=False)] = 0,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Annotated[Workers, Parameter(show=False)] = DEFAULT_WORKERS,
) -> None:
    """Estimate each item's difficulty, corrected for learning and drop-out."""
    from forreal.api.difficulty import DifficultyResult

    analysis = partial(forreal.difficulty, measure=measure, seed=seed)
    run_log_command(DifficultyResult, analysis, log, reading, output, workers)


def plan(
    *log: LogFiles,
    measure: Measure = None,
    students: int | None = None,
    precision: float | None = None,
    seed: Seed = 0,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Recommend an item order that lets difficulty be measured, and report its cost.

    With -o NAME.toml, save the scenario fitted to the log, for `simulate` and `race`.

    Parameters
    ----------
    students
        The number of future students. Default: the number in the log.
    precision
        The target RMSE of difficulty. Default: 0.15 times the items' sd.
    """
    from forreal.api.plan import PlanResult

    analysis = partial(
        forreal.plan, measure=measure, students=students, precision=precision, seed=seed
    )
    run_log_command(PlanResult, analysis, log, reading, output, workers)
