"""The options that commands share, and the steps from options to output."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from forreal.cli.terminal import print_to_stderr
from forreal.errors import InputError
from forreal.io.options import ReadOptions

if TYPE_CHECKING:
    from forreal.api.result import Result
    from forreal.data.log import Log


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    path: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None
    """File to write. Its extension picks the format."""
    json: bool = False
    """Print one JSON object instead of a table."""


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class Workers:
    jobs: int | None = None
    """Threads to use; all cores if left out. Results do not depend on it."""
    scheduler: str | None = None
    """Address of a Dask scheduler to run on."""


LogFiles = Annotated[str, Parameter(help="One or more log files, or - for standard input.")]
LogOptions = Annotated[ReadOptions, Parameter(name="*", group="Reading the log")]
Seed = Annotated[int, Parameter(help="The same seed gives the same result.")]

DEFAULT_READ_OPTIONS = ReadOptions()
DEFAULT_OUTPUT = Output()
DEFAULT_WORKERS = Workers()


def read_log(
    paths: Sequence[str], read_options: ReadOptions, unused_roles: Collection[str] = ()
) -> "Log":
    """Read `paths` as one log, and print how they were parsed to standard error."""
    from forreal.io.reading import read_with_options
    from forreal.reporting.text.reading import describe_read_report

    if not paths:
        raise InputError("No log was given. Name a file after the command.")
    log = read_with_options(list(paths), read_options, unused_roles)
    print_to_stderr(describe_read_report(log.read_report))
    return log


def run_and_print(
    result_type: "type[Result[Any]]",
    compute_result: "Callable[[], Result[Any]]",
    output: Output,
    workers: Workers = DEFAULT_WORKERS,
    inputs: Sequence[str | Path] = (),
) -> None:
    """Compute a result, save it and print it.

    The output path is validated against `result_type` and `inputs` first, so that a bad path fails
    before a long computation.
    """
    from forreal._utils import parallel

    if output.path is not None:
        result_type.check_output(output.path, tuple(map(Path, inputs)))
    with parallel.parallel_config(workers.jobs, workers.scheduler):
        result = compute_result()
    if output.path is not None:
        result.save(output.path)
    print(result.to_json() if output.json else result)
    if output.path is not None:
        print_to_stderr(f"Wrote {output.path.resolve()}")


def run_log_command(
    result_type: "type[Result[Any]]",
    analyze_log: "Callable[[Log], Result[Any]]",
    paths: Sequence[str],
    read_options: ReadOptions,
    output: Output,
    workers: Workers = DEFAULT_WORKERS,
    other_inputs: Sequence[str | Path] = (),
    unused_roles: Collection[str] = (),
) -> None:
    """Read a log, analyze it (once for each cohort under `--by`), and save and print the result.

    `unused` lists the column roles that `analyze_log` ignores, which need not be read.
    """
    from forreal.api.cohorts import by_cohort, check_cohort_output

    def compute_result() -> "Result[Any]":
        log = read_log(paths, read_options, unused_roles)
        return analyze_log(log) if read_options.by is None else by_cohort(log, analyze_log)

    if read_options.by is not None and output.path is not None:
        check_cohort_output(result_type, output.path)
    run_and_print(result_type, compute_result, output, workers, [*paths, *other_inputs])
