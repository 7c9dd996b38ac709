"""The form of a finding's text, and the phrases that several sections share."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from forreal._utils.formatting import format_count, to_relative_change, truncate_middle
from forreal.data.measure import CORRECT, TIME
from forreal.reporting.text.ordering import ORDER_ASSUMPTIONS

DETAILS_TITLE = "In statistical terms"
SINGLE_ITEM_ANSWER = "The log has only one item."
UNKNOWN_ORDER_REASON = "This needs the order of each student's attempts, which is unknown."
MEASURE_NAMES: dict[str, str] = {TIME: "solving time", CORRECT: "share of right answers"}

_MAX_NAME_LENGTH = 60


class FindingText(NamedTuple):
    """What was found (without a final period), how big and how sure it is, and what to do."""

    headline: str
    size: str
    certainty: str
    action: str


FindingValues = Mapping[str, Any]
FindingDescriber = Callable[[FindingValues], FindingText]


def append_order_assumption(text: FindingText, order_source: str) -> FindingText:
    if (assumption := ORDER_ASSUMPTIONS.get(order_source)) is None:
        return text
    return text._replace(certainty=f"{text.certainty} {assumption}")


def format_effect_size(size: float, measure: str) -> str:
    """Format a difference in log time as a percentage, or one in logits as percentage points.

    Percentage points refer to an item that half of the students answer correctly.
    """
    if measure == TIME:
        return format_percentage(max(to_relative_change(size), 0.001))
    return format_count(max(round(50 * math.tanh(size / 2)), 1), "percentage point")


def format_percentage(fraction: float) -> str:
    decimal_count = 1 if 0 < fraction < 0.01 else 0
    return f"{fraction:,.{decimal_count}%}"


def quote_name(name: str) -> str:
    """Put an item or skill name in quotation marks, truncated if it is long."""
    return f"“{truncate_middle(name, _MAX_NAME_LENGTH)}”"
