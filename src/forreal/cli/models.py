"""`forreal fit`, `forreal predict` and `forreal evaluate`."""

from collections.abc import Iterator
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
    run_and_print,
    run_log_command,
)
from forreal.cli.terminal import print_to_stderr
from forreal.errors import InputError
from forreal.models.registry import create_estimator, list_other_families

if TYPE_CHECKING:
    from forreal.data.log import Log

_BKT_MODELS = (
    "standard, auto, or features joined by +: forget, item-guess-slip, item-learn, pair-learn, "
    "first-answer-prior, ability, item-difficulty, position."
)
_ALL_MODELS = f"For BKT: {_BKT_MODELS} Other families: {', '.join(list_other_families())}."

ModelName = Annotated[str, Parameter(help=_ALL_MODELS)]
BktModelName = Annotated[str, Parameter(help=_BKT_MODELS)]
FixedValues = Annotated[
    tuple[str, ...],
    Parameter(
        name=["--fixed", "--fix"],
        help="Hold a parameter at a value, as in slip=0.1.",
        show_default=False,
    ),
]
BoundValues = Annotated[
    tuple[str, ...],
    Parameter(help="Keep a parameter within limits, as in guess=0:0.3.", show_default=False),
]


def fit(
    *log: LogFiles,
    model: ModelName = "standard",
    fixed: FixedValues = (),
    bounds: BoundValues = (),
    seed: Annotated[int, Parameter(help="Has no effect: the search is not random.")] = 0,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Fit a student model to each skill. `-o model.json` saves the model."""
    from forreal.api.fit import FitResult
    from forreal.io.partitioned import open_partitioned_log

    fixed_values, bound_values = parse_fixed(fixed), parse_bounds(bounds)
    estimator = create_estimator(
        model, fixed_values, bound_values
    )  # validates them before the log is read

    def run_analysis(source: object) -> FitResult:
        return forreal.fit(source, model, fixed=fixed_values, bounds=bound_values, seed=seed)

    if estimator.supports_partitions and (partitioned := open_partitioned_log(list(log), reading)):
        run_and_print(
            FitResult, lambda: run_analysis(partitioned), output, workers, partitioned.paths
        )
    else:
        run_log_command(
            FitResult,
            run_analysis,
            log,
            reading,
            output,
            workers,
            unused_roles=estimator.unused_roles,
        )


def predict(
    model: Path,
    /,
    *log: LogFiles,
    mastery: Path | None = None,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Predict each answer, with mastery before and after it.

    Parameters
    ----------
    model
        A model that `fit -o model.json` saved.
    mastery
        File for each student's current mastery of each skill, and the practice still expected.
        It needs a BKT model.
    """
    from forreal._utils.files import check_writable
    from forreal.api.predict import PredictResult

    inputs = (model, *map(Path, log))
    if mastery is not None:
        check_writable(mastery, inputs)
        if output.path is not None and mastery.resolve() == output.path.resolve():
            raise InputError(f"--mastery and -o both name {mastery}. Give each a file of its own.")
        if reading.by is not None:
            raise InputError("--mastery writes one table for the parsed_log log. Leave out --by.")
    saved_model = forreal.load(model)

    def run_analysis(parsed_log: "Log") -> PredictResult:
        prediction = forreal.predict(saved_model, parsed_log)
        if mastery is not None:
            print_to_stderr(f"Wrote {prediction.save_mastery(mastery).resolve()}")
        return prediction

    run_log_command(PredictResult, run_analysis, log, reading, output, workers, [model])


def evaluate(
    *log: LogFiles,
    model: Annotated[
        tuple[str, ...], Parameter(help=f"One or more models. {_ALL_MODELS}", consume_multiple=True)
    ] = ("standard",),
    split: Literal["student", "time"] = "student",
    folds: int = 5,
    fixed: FixedValues = (),
    bounds: BoundValues = (),
    realism: Annotated[bool, Parameter(negative="--no-realism")] = True,
    seed: Seed = 0,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Compare models by cross-validation.

    Parameters
    ----------
    split
        Predict students that the fit has not seen_names, or later answers from earlier ones.
    folds
        How many partitioned are held out in turn.
    realism
        Also score how well each model's simulated students pass for real.
    """
    from forreal.api.evaluate import EvaluateResult

    fixed_values, bound_values = parse_fixed(fixed), parse_bounds(bounds)

    def run_analysis(parsed_log: "Log") -> EvaluateResult:
        return forreal.evaluate(
            parsed_log,
            model,
            split=split,
            folds=folds,
            fixed=fixed_values,
            bounds=bound_values,
            realism=realism,
            seed=seed,
        )

    run_log_command(EvaluateResult, run_analysis, log, reading, output, workers)


def parse_fixed(entries: tuple[str, ...]) -> dict[str, float]:
    return {name: value for name, (value,) in _parse_assignments(entries, "--fixed", "slip=0.1")}


def parse_bounds(entries: tuple[str, ...]) -> dict[str, tuple[float, float]]:
    settings = _parse_assignments(entries, "--bounds", "guess=0:0.3")
    return {name: (low, high) for name, (low, high) in settings}


def _parse_assignments(
    entries: tuple[str, ...], option: str, example: str
) -> Iterator[tuple[str, list[float]]]:
    """Yield the name and numbers of each NAME=NUMBER or NAME=NUMBER:NUMBER, as in `example`."""
    seen_names = set()
    for entry in (part for argument in entries for part in argument.split(",")):
        name, _, text = entry.partition("=")
        try:
            numbers = [float(number) for number in text.split(":")]
        except ValueError:
            numbers = []
        if len(numbers) != example.count(":") + 1:
            raise InputError(f"{option} cannot read {entry!r}. Write it as {option} {example}.")
        name = name.strip().replace("-", "_")
        if name in seen_names:
            raise InputError(f"{option} names {name} twice. Give it once.")
        seen_names.add(name)
        yield name, numbers
