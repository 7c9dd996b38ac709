"""Sentences on an analysis that was run once for each cohort."""

from collections.abc import Mapping, Sequence

from forreal._utils.formatting import format_count


def format_cohort_label(column: str, cohort: str) -> str:
    return f"{column} = {cohort}"


def format_cohorts_title(analysis_title: str, column: str) -> str:
    return f"{analysis_title}, by {column}"


def describe_cohort_count(column: str, cohort_count: int, plotted_count: int | None = None) -> str:
    """Count the cohorts. `plotted_count` is given if only the first ones have figures."""
    sentence = f"{format_count(cohort_count, 'cohort')} by {column}."
    if plotted_count is not None:
        sentence += f" The first {plotted_count} have pictures."
    return sentence


def describe_cohorts(
    column: str, summaries: Mapping[str, Sequence[str]], skip_reasons: Mapping[str, str]
) -> list[str]:
    """Return one line for each cohort in `summaries`, then one for each in `skip_reasons`."""
    lines = [
        f"{format_cohort_label(column, cohort)}: {' '.join(sentences)}"
        for cohort, sentences in summaries.items()
    ]
    return lines + [
        f"{format_cohort_label(column, cohort)} is skipped. {reason}"
        for cohort, reason in skip_reasons.items()
    ]
