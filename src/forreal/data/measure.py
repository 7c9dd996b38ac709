"""The choice between a log's two outcomes: solving times and right or wrong answers."""

import numpy as np

from forreal.data.log import Log
from forreal.errors import InputError, format_option

TIME, CORRECT = "time", "correct"


def validate_measure(measure: str | None) -> None:
    if measure not in (None, TIME, CORRECT):
        raise InputError(
            f"{format_option('measure')} must be {TIME} or {CORRECT}, not {measure!r}."
        )


def resolve_measure(log: Log, measure: str | None, preferred: str = TIME) -> str:
    """Return `measure` or, if it is None, `preferred` where the log has both outcomes.

    Raises
    ------
    InputError
        If the log lacks that outcome.
    """
    validate_measure(measure)
    has_times, has_answers = log.has_times, log.has_answers
    time_column, answer_column = format_option("seconds"), format_option("correct")
    if measure == TIME and not has_times:
        fix = f"Name their column with {time_column}"
        fix = f"Use {format_option('measure', CORRECT)}" if has_answers else fix
        raise InputError(f"This needs solving times, and the log has none. {fix}.")
    if measure == CORRECT and not has_answers:
        fix = f"Name their column with {answer_column}"
        fix = f"Use {format_option('measure', TIME)}" if has_times else fix
        raise InputError(f"This needs right or wrong answers, and the log has none. {fix}.")
    if not (has_times or has_answers):
        raise InputError(
            "This needs solving times or answers, and the log has neither. "
            f"Name a column with {time_column} or {answer_column}."
        )
    if measure is not None:
        return measure
    if not (has_times and has_answers):
        return TIME if has_times else CORRECT
    return TIME if preferred == TIME and not has_constant_times(log) else CORRECT


def has_constant_times(log: Log) -> bool:
    """Return whether all solving times are equal, as when an export writes the time limit."""
    times = log.get_solving_times()
    times = np.empty(0) if times is None else times[~np.isnan(times)]
    return len(times) > 1 and bool(times.min() == times.max())
