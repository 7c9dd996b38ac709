"""The `inspect` command."""

from forreal.cli.common import (
    DEFAULT_OUTPUT,
    DEFAULT_READ_OPTIONS,
    LogFiles,
    LogOptions,
    Output,
    run_log_command,
)


def inspect(
    *log: LogFiles, reading: LogOptions = DEFAULT_READ_OPTIONS, output: Output = DEFAULT_OUTPUT
) -> None:
    """Show how a log is read; -o writes the cleaned log, with standard column names."""
    from forreal.api import inspect as api

    run_log_command(api.InspectResult, api.inspect, log, reading, output)
