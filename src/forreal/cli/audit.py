"""The commands `audit` and `demo`."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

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
from forreal.cli.models import BktModelName
from forreal.errors import InputError, format_option

if TYPE_CHECKING:
    from forreal.data.log import Log

DEFAULT_REPORT_PATH = Path("forreal-report.html")
DEFAULT_DEMO_PATH = Path("forreal-demo.html")


def audit(
    *log: LogFiles,
    model: BktModelName = "standard",
    measure: str | None = None,
    seed: Seed = 0,
    read_options: LogOptions = DEFAULT_READ_OPTIONS,
    output: Output = DEFAULT_OUTPUT,
    workers: Workers = DEFAULT_WORKERS,
) -> None:
    """Run everything that a log allows, and write one report (forreal-report.html).

    Parameters
    ----------
    measure
        What difficulty is measured by: time or correct. By default, time where the log has any.
    """
    from forreal.api import audit as api

    options = asdict(read_options) | {"model": model, "measure": measure, "seed": seed}

    def run_audit(parsed_log: "Log") -> api.AuditResult:
        columns = parsed_log.read_report.columns
        if columns.get("cohort", "") == columns.get("student"):
            raise InputError(
                f"A report holds no student ids. Give {format_option('by')} another column."
            )
        result = api.audit(parsed_log, model, measure=measure, seed=seed)
        return result.with_command(_format_command(log, options, columns.get("student", "")))

    output = replace(output, path=output.path or DEFAULT_REPORT_PATH)
    run_log_command(api.AuditResult, run_audit, log, read_options, output, workers)


def demo(
    *, seed: Seed = 0, output: Output = DEFAULT_OUTPUT, workers: Workers = DEFAULT_WORKERS
) -> None:
    """Simulate a course with a known bias, and audit it (forreal-demo.html)."""
    from forreal.api import demo as api

    output = replace(output, path=output.path or DEFAULT_DEMO_PATH)
    run_and_print(api.DemoResult, lambda: api.demo(seed=seed), output, workers)


def _format_command(
    paths: Sequence[str], options: Mapping[str, object], student_column: str
) -> str:
    """Format the command line without directories or student ids, since reports are shared."""
    arguments = ["forreal", "audit", *(Path(path).name for path in paths)]
    for name, values in options.items():
        for value in values if isinstance(values, tuple) else [values]:
            if name == "where":
                value = _mask_student_id(str(value), student_column)
            if value is not None:
                arguments += [f"--{name.replace('_', '-')}", str(value)]
    return shlex.join(arguments)


def _mask_student_id(condition: str, student_column: str) -> str:
    """Replace the value of a `--where` condition if its column holds the student ids."""
    from forreal.io.formats import normalize_column_name

    column, _, _ = condition.partition("=")
    student_columns = {normalize_column_name(name) for name in ("student", student_column)}
    return f"{column}=HIDDEN" if normalize_column_name(column) in student_columns else condition
