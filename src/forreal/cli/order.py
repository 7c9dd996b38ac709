"""`forreal order`."""

import forreal
from forreal.cli.common import (
    DEFAULT_OUTPUT,
    DEFAULT_READ_OPTIONS,
    DEFAULT_WORKERS,
    LogFiles,
    LogOptions,
    Output,
    Workers,
    read_log,
    run_and_print,
    run_log_command,
)
from forreal.errors import InputError, format_option


def order(
    *log: LogFiles,
    each: bool = False,
    reading: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Measure how fixed the order of the items is.

    Parameters
    ----------
    each
        Read each file as a separate log, and overlay them.
    """
    from forreal.api.order import OrderResult, OrdersResult

    if not each:
        return run_log_command(OrderResult, forreal.order, log, reading, output, workers)
    if reading.by is not None:
        raise InputError(
            f"{format_option('each')} compares files and {format_option('by')} compares cohorts. "
            "Give only one of them."
        )

    def compute_result() -> OrdersResult:
        return forreal.order([read_log([path], reading) for path in log], each=True)

    return run_and_print(OrdersResult, compute_result, output, workers, log)
