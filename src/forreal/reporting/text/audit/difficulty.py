"""Sentences of the difficulty section."""

from forreal._utils.formatting import format_count, format_list
from forreal.data.measure import CORRECT, TIME
from forreal.item_difficulty.variation import Reason
from forreal.reporting.text.audit.common import (
    MEASURE_NAMES,
    FindingDescriber,
    FindingText,
    FindingValues,
    format_effect_size,
    quote_name,
)
from forreal.reporting.text.difficulty import describe_reason, describe_remedy

QUESTION = "Which items are really hard?"
TABLE_TITLES = {
    TIME: "Item difficulty, by solving time",
    CORRECT: "Item difficulty, by wrong answers",
}
RARE_TABLE_TITLE = "Items with too few attempts to rank"
BIAS_TITLE = "Where raw and corrected values differ, and why"
RANK_CHANGES_TITLE = "Largest changes of rank"


_DEFINITIONS = {TIME: "Here, hard means slow to solve.", CORRECT: "Here, hard means often wrong."}
_CAUSE_NAMES = {"learning": "practice", "drop_out": "drop-out", "other": "other causes"}


def format_rare_title(item_count: int, min_attempts: int) -> str:
    return f"{format_count(item_count, 'item')} with under {min_attempts} attempts, not ranked"


def _describe_unidentified(values: FindingValues) -> FindingText:
    reason, subject = values["reason"], "steps" if values["has_steps"] else "items"
    remedy = describe_remedy(reason)
    if reason in (Reason.FIXED_ORDER, Reason.SKIPS):
        unit = "problems" if values["has_steps"] else "items"
        remedy = f"Vary the order of the {unit} for some students first."
    return FindingText(
        headline=f"This log cannot say which {subject} are hard",
        size=describe_reason(reason),
        certainty="An item that comes late may look easy only because students have practised, "
        "and more rows of the same kind would not settle it.",
        action=f"Do not rank items by their raw averages. {remedy}",
    )


def _describe_too_few_attempts(values: FindingValues) -> FindingText:
    attempts = format_count(values["attempt_count"], "first attempt")
    return FindingText(
        headline="There are too few attempts to say which items are hard",
        size="Unknown.",
        certainty=f"{attempts} cannot tell items from luck.",
        action="Collect more attempts at each item before you rank them.",
    )


def _describe_imprecise(values: FindingValues) -> FindingText:
    return FindingText(
        headline="The log gives only a rough idea of which items are hard",
        size=_describe_bias_size(values),
        certainty=_describe_precision(values),
        action="Treat two items as different only where their intervals do not overlap.",
    )


def _describe_unbiased(values: FindingValues) -> FindingText:
    size = _describe_bias_size(values)
    if values["has_scale_difference"]:
        size += (
            " Raw and corrected values differ in scale, as raw ones pool weak and strong students."
        )
    return FindingText(
        headline="Raw averages give a fair picture of which items are hard",
        size=size,
        certainty=_describe_precision(values),
        action="Nothing urgent. For close calls, use the corrected column.",
    )


def _describe_biased(values: FindingValues) -> FindingText:
    size = _describe_bias_size(values)
    if (change := values["largest_rank_change"]) is not None:
        size += (
            f" {quote_name(change['item'])} moves from rank {change['naive_rank']:,} to "
            f"{change['corrected_rank']:,}, where 1 is the easiest."
        )
    advice = "Revise the steps" if values["has_steps"] else "Order and revise the items"
    return FindingText(
        headline="Raw averages misjudge which items are hard",
        size=size,
        certainty=_describe_precision(values),
        action=f"{advice} by the corrected column, not by their raw averages.",
    )


def _describe_bias_size(values: FindingValues) -> str:
    measure = values["measure"]
    bias = format_effect_size(values["shift_rms"], measure)
    causes = format_list(_CAUSE_NAMES[cause] for cause in values["causes"])
    return (
        f"{_DEFINITIONS[measure]} An item's {MEASURE_NAMES[measure]} is typically shifted by "
        f"{bias}, mainly through {causes}."
    )


def _describe_precision(values: FindingValues) -> str:
    error = format_effect_size(values["standard_error"], values["measure"])
    if values["identified"] == "if-smooth":
        condition = "if learning is gradual"
    else:
        condition = "if the model holds"
    sentence = (
        f"A corrected value's typical error is {error}, {condition}; "
        "a 95% interval reaches about twice as far."
    )
    if (ranked_count := values["ranked_item_count"]) < values["item_count"]:
        sentence += f" That is for the {ranked_count:,} items with enough attempts to be ranked."
    return sentence


FINDING_DESCRIBERS: dict[str, FindingDescriber] = {
    "difficulty-unidentified": _describe_unidentified,
    "difficulty-too-few-attempts": _describe_too_few_attempts,
    "difficulty-imprecise": _describe_imprecise,
    "difficulty-unbiased": _describe_unbiased,
    "difficulty-biased": _describe_biased,
}
