"""`forreal check`, `forreal twin` and `forreal landscape`."""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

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
    read_log,
    run_log_command,
)
from forreal.cli.models import BoundValues, FixedValues, ModelName, parse_bounds, parse_fixed

if TYPE_CHECKING:
    from forreal.data.log import Log

ModelFile = Annotated[
    Path | None, Parameter(name="--from", help="A saved model, instead of fitting one.")
]
Measure = Annotated[
    Literal["correct", "time"] | None,
    Parameter(help="Answers or solving times. By default the answers, where the log has any."),
]


def check(
    *log: LogFiles,
    model: ModelName = "standard",
    from_: ModelFile = None,
    fixed: FixedValues = (),
    bounds: BoundValues = (),
    against: str | None = None,
    measure: Measure = None,
    twins: int | None = None,
    seed: Seed = 0,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Real or simulated? Test whether a model could have produced the log.

    Parameters
    ----------
    against
        A second log, such as a simulator's output, to compare with instead of a model's twins.
    twins
        The exact number of twins per skill. By default, twins are drawn until the verdict is clear.
    """
    from forreal.api.check_result import CheckResult
    from forreal.io.reading import read_other_log

    constrained_check = partial(
        forreal.check, fixed=parse_fixed(fixed), bounds=parse_bounds(bounds)
    )

    @cache  # --by calls `run_check` once per cohort
    def get_other_log() -> "Log | None":
        return None if against is None else read_other_log(partial(read_log, [against]), reading)

    def run_check(real_log: "Log") -> CheckResult:
        return constrained_check(
            real_log,
            model,
            from_=from_,
            against=get_other_log(),
            measure=measure,
            twins=twins,
            seed=seed,
        )

    other_inputs = [path for path in (from_, against, model) if path is not None]
    run_log_command(CheckResult, run_check, log, reading, output, workers, other_inputs)


def twin(
    *log: LogFiles,
    model: ModelName = "standard",
    from_: ModelFile = None,
    fixed: FixedValues = (),
    bounds: BoundValues = (),
    measure: Measure = None,
    seed: Seed = 0,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Simulate a log with the same students, items and stopping rule."""
    from forreal.api.check_result import TwinResult

    analysis = partial(
        forreal.twin,
        model=model,
        from_=from_,
        fixed=parse_fixed(fixed),
        bounds=parse_bounds(bounds),
        measure=measure,
        seed=seed,
    )
    run_log_command(TwinResult, analysis, log, reading, output, workers, [from_ or model])


def landscape(
    *log: LogFiles,
    skill_name: str | None = None,
    largest: int | None = None,
    step: float = 0.04,
    twins: int | None = None,
    seed: Seed = 0,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Map the likelihood of standard BKT, real beside simulated.

    -o takes .html for all the figures, and .npz for the raw grid.

    Parameters
    ----------
    skill_name
        Map this skill only.
    largest
        Map only this number of skills, those with the most answers.
    step
        The grid spacing of each parameter.
    twins
        The number of twins behind the figures. The default is 30, or fewer for a large skill.
    """
    from forreal.api.landscape import LandscapeResult

    analysis = partial(
        forreal.landscape, skill_name=skill_name, largest=largest, step=step, twins=twins, seed=seed
    )
    run_log_command(LandscapeResult, analysis, log, reading, output, workers)
