"""Sentences of the order section."""

from forreal._utils.formatting import format_count
from forreal.data.order_source import OrderSource
from forreal.item_difficulty.variation import VariationKind
from forreal.reporting.text.audit.common import (
    FindingDescriber,
    FindingText,
    FindingValues,
    format_percentage,
)
from forreal.reporting.text.ordering import UNKNOWN_ORDER_CAUSE, describe_unknown_order_remedy

QUESTION = "How fixed is the order?"
POSITIONS_TITLE = "Each item's position"
TABLE_TITLE = "Positions"

_KEEP_VARIETY_ACTION = "Keep that variety: without it, learning cannot be told from difficulty."


def _describe_unknown(values: FindingValues) -> FindingText:
    return FindingText(
        headline="The order of the attempts is unknown",
        size=UNKNOWN_ORDER_CAUSE,
        certainty="Nothing that rests on the order can be concluded.",
        action=describe_unknown_order_remedy(),
    )


def _describe_assumed(values: FindingValues) -> FindingText:
    return FindingText(
        headline="A gradebook does not record the order of the items",
        size="Every student is taken to have met them from left to right.",
        certainty="That is an assumption, and the other findings rest on it.",
        action="If the items were shuffled, export a row for each attempt, with its time or "
        "position.",
    )


def _describe_fixed(values: FindingValues) -> FindingText:
    return _describe_fixedness(
        values,
        headline="Students meet the items in much the same order",
        action="Remember that only practised students, and those who stayed, reach late items.",
    )


def _describe_varied(values: FindingValues) -> FindingText:
    headline = "The order of the items varies a good deal"
    return _describe_fixedness(values, headline, _KEEP_VARIETY_ACTION)


def _describe_free(values: FindingValues) -> FindingText:
    headline = "The order of the items varies freely"
    return _describe_fixedness(values, headline, _KEEP_VARIETY_ACTION)


def _describe_not_reordered(values: FindingValues) -> FindingText:
    return _describe_fixedness(
        values,
        headline="Positions vary, but not in a way that tells learning from difficulty",
        action="Do not take this variation for a shuffle.",
    )


def _describe_fixedness(values: FindingValues, headline: str, action: str) -> FindingText:
    size = (
        f"The order is {values['fixedness']:.0%} fixed, where 0% is a shuffle and 100% is the "
        f"same for everyone. {_describe_variation(values)}"
    )
    students = format_count(values["student_count"], "student")
    certainty = f"Counted over {students}. The median-order slope is {values['slope']:z.2f}."
    if values["order_source"] == OrderSource.ROW_ORDER:
        headline = f"If the rows are in time order, {headline[0].lower()}{headline[1:]}"
        certainty = f"The log has no order column. {certainty}"
    return FindingText(headline, size, certainty, action)


def _describe_variation(values: FindingValues) -> str:
    if values["kind"] == VariationKind.NONE:
        return "No item changes its position."
    if values["kind"] == VariationKind.SKIPS:
        return "For many items, position varies mainly through skipped items or missing rows."
    if values["kind"] == VariationKind.TIES:
        fraction = format_percentage(values["tied_fraction"])
        return f"{fraction} of consecutive attempts are tied, so their order is not recorded."
    fraction = format_percentage(values["reversal_fraction"])
    return f"Items are reordered: {fraction} of consecutive attempts reverse their usual order."


FINDING_DESCRIBERS: dict[str, FindingDescriber] = {
    "order-unknown": _describe_unknown,
    "order-not-reordered": _describe_not_reordered,
    "order-assumed": _describe_assumed,
    "order-fixed": _describe_fixed,
    "order-varied": _describe_varied,
    "order-free": _describe_free,
}
