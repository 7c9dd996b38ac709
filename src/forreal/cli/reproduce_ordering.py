"""`forreal reproduce ordering`."""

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
    run_and_print,
)
from forreal.errors import InputError, format_option


def reproduce_ordering(
    *log: LogFiles,
    runs: int = 50,
    seed: Seed = 0,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Reproduce the paper on item ordering biases, and test each of its claims.

    -o names the output directory for the tables and figures. Table 1 and Figures 2 to 4 show each
    LOG, or simulated logs if there is none.

    Parameters
    ----------
    runs
        The number of simulations that each claim is averaged over.
    """
    from forreal.api.reproduce_ordering import OrderingPaperResult

    if reading.by is not None:
        raise InputError(
            f"{format_option('by')} does not apply to this command. "
            f"Pass each cohort as a file, or use {format_option('where')}."
        )

    def run_reproduction() -> OrderingPaperResult:
        logs = [read_log([file], reading) for file in log]
        return forreal.reproduce_ordering(logs, runs=runs, seed=seed)

    run_and_print(OrderingPaperResult, run_reproduction, output, workers, log)
