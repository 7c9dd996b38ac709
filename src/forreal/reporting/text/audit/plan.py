"""Sentences of the plan section."""

from forreal.reporting.text.audit.common import (
    MEASURE_NAMES,
    FindingDescriber,
    FindingText,
    FindingValues,
    format_effect_size,
)
from forreal.reporting.text.plan import describe_policy, format_students_needed

QUESTION = "What should change?"
TABLE_TITLE = "Ways to order the items"
TABLE_HEADERS = {
    "description": "what it means",
    "rmse": "error (RMSE)",
    "spearman_served": "easiest first (Spearman)",
    "students_needed": "students needed",
}

_CERTAINTY = (
    "From simulations fitted to this log, so it is a rough guide. A 95% interval reaches about "
    "twice the typical error, and further for an item with few attempts."
)


def _describe_change_order(values: FindingValues) -> FindingText:
    advice = _describe_advice(values)
    return FindingText(
        headline=f"A planned order would measure the {_get_unit(values)}s better",
        size=_describe_gain(values),
        certainty=_CERTAINTY,
        action=f"{advice[0].upper()}{advice[1:]}. `forreal next` can serve it.",
    )


def _describe_little_gain(values: FindingValues) -> FindingText:
    return FindingText(
        headline="With this many students, the planned order would gain little",
        size=_describe_gain(values),
        certainty=_CERTAINTY,
        action=f"Pool several classes or terms. For them, {_describe_advice(values)}.",
    )


def _describe_gain(values: FindingValues) -> str:
    """Compare the plan with the present, for the log's own number of students."""
    if values["current_rmse"] is None:
        present = f"up to {_format_rmse(values, 'fixed_order_rmse')} under a fixed order"
    else:
        present = f"{_format_rmse(values, 'current_rmse')} now"
    shuffle = ""
    if values["shuffled_rmse"] is not None:
        shuffle = f" A full shuffle would give {_format_rmse(values, 'shuffled_rmse')}."
    return (
        f"With {values['student_count']:,} students, as in this log, the typical error in "
        f"{_describe_quantity(values)} would be {_format_rmse(values, 'expected_rmse')}, against "
        f"{present}.{shuffle} To reach {_format_rmse(values, 'target_rmse')}, the plan needs "
        f"{format_students_needed(values['students_needed'])}."
    )


def _describe_more_students(values: FindingValues) -> FindingText:
    return FindingText(
        headline=f"More students would measure the {_get_unit(values)}s better",
        size=_describe_precision(values),
        certainty=_CERTAINTY,
        action="The order already varies enough, so keep collecting. For a steadier order, "
        f"{_describe_advice(values)}: that takes "
        f"{format_students_needed(values['students_needed'])}.",
    )


def _describe_target_nearly_met(values: FindingValues) -> FindingText:
    headline = f"The log already measures the {_get_unit(values)}s nearly as well as it needs to"
    return _describe_target_met(values)._replace(headline=headline)


def _describe_target_met(values: FindingValues) -> FindingText:
    return FindingText(
        headline=f"The log already measures the {_get_unit(values)}s well enough",
        size=_describe_precision(values),
        certainty=_CERTAINTY,
        action=f"For new {_get_unit(values)}s, {_describe_advice(values)}. That takes "
        f"{format_students_needed(values['students_needed'])}.",
    )


def _describe_advice(values: FindingValues) -> str:
    advice = f"{describe_policy(values['policy'])} ({values['policy']})"
    return f"{advice}, moving only whole problems" if values["by_problem"] else advice


def _describe_precision(values: FindingValues) -> str:
    current, target = _format_rmse(values, "current_rmse"), _format_rmse(values, "target_rmse")
    return f"The typical error in {_describe_quantity(values)} is {current}; the aim is {target}."


def _describe_quantity(values: FindingValues) -> str:
    measure, unit = MEASURE_NAMES[values["measure"]], _get_unit(values)
    if values["planned_item_count"] < values["item_count"]:
        return f"the {measure} of the {values['planned_item_count']} most used {unit}s"
    return f"the {measure} of all {values['item_count']:,} {unit}s"


def _get_unit(values: FindingValues) -> str:
    return "problem" if values["by_problem"] else "item"


def _format_rmse(values: FindingValues, key: str) -> str:
    return format_effect_size(values[key], values["measure"])


FINDING_DESCRIBERS: dict[str, FindingDescriber] = {
    "plan-change-order": _describe_change_order,
    "plan-little-gain": _describe_little_gain,
    "plan-more-students": _describe_more_students,
    "plan-target-nearly-met": _describe_target_nearly_met,
    "plan-target-met": _describe_target_met,
}
