"""`forreal next`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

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
)
from forreal.cli.simulate import PolicyName
from forreal.cli.terminal import print_to_stderr

if TYPE_CHECKING:
    from forreal.api.result import Result
    from forreal.data.log import Log


def next(
    *log: LogFiles,
    items: Path | None = None,
    policy: PolicyName = "random-share:0.05",
    measure: str | None = None,
    seed: Seed = 0,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Draw the order of the items for the next student. The log may be empty.

    Parameters
    ----------
    items
        A table of the items to serve, in their base order. By default, the log's items by
        median position.
    measure
        The outcome that adaptive policies use, time or correct. By default, time if the log has
        solving times.
    """
    from forreal.api.next_order import NextResult
    from forreal.io.reading import read_or_none

    def draw_order(parsed_log: "Log | None") -> NextResult:
        return forreal.next_order(
            parsed_log, items=items, policy=policy, measure=measure, seed=seed
        )

    def compute_result() -> "Result[Any]":
        parsed_log = read_or_none(list(log), reading) if log else None
        if parsed_log is None:
            return draw_order(None)
        from forreal.reporting.text.reading import describe_read_report

        print_to_stderr(describe_read_report(parsed_log.read_report))
        if reading.by is None:
            return draw_order(parsed_log)
        return forreal.by_cohort(parsed_log, draw_order)

    run_and_print(NextResult, compute_result, output, workers, [*log, *([items] if items else [])])
