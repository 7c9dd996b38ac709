"""The names of causes, and the sentence for each piece of evidence."""

import math

from forreal._utils.formatting import to_relative_change, truncate_middle
from forreal.model_checking.causes import Cause
from forreal.model_checking.groups import Quantity
from forreal.model_checking.results import Evidence, Reference
from forreal.reporting.text.check_groups import describe_group

# `--json` and the `cause` column hold these phrases, so they are part of the interface.
_CAUSE_PHRASES = {
    Cause.STUDENT_DIFFERENCES: "differences between students",
    Cause.FORGETTING: "forgetting or streaks",
    Cause.LEARNING_CURVE: "learning-curve shape",
    Cause.ITEM_DIFFERENCES: "differences between items",
    Cause.ITEMS_OR_LEARNING_CURVE: "differences between items, or learning-curve shape",
    Cause.ITEM_LEARNING: "differences in what items teach",
    Cause.SAVED_PARAMETERS: "saved parameters that do not suit this log",
    Cause.ANSWER_PATTERNS: "particular runs of answers",
    Cause.TIME_LEARNING_CURVE: "the shape of the learning curve",
    Cause.STREAKS: "streaks",
    Cause.ITEM_DISCRIMINATION: "items on which skill matters more or less",
    Cause.POSITION_VARIANCE: "a spread that changes with practice",
    Cause.ITEM_VARIANCE: "items whose times spread more or less",
    Cause.STUDENT_VARIANCE: "steady and erratic students",
    Cause.NON_NORMAL_TIMES: "skewed or heavy-tailed times",
    Cause.WHOLE_SEQUENCES: "students' runs taken whole",
    Cause.OVERALL_MEAN: "overall level",
    Cause.SEQUENCE_LENGTH: "amount of practice",
}


def describe_cause(cause: Cause) -> str:
    """Return a noun phrase in lower case, such as `learning-curve shape`."""
    return _CAUSE_PHRASES[cause]


def describe_evidence(evidence: Evidence) -> str:
    """Return a sentence that quotes the observed and the expected value."""
    if evidence.reference == Reference.OTHER_LOG:
        return _describe_log_difference(evidence)
    observed, expected = evidence.observed, evidence.expected
    match evidence.quantity:
        case Quantity.CORRECT_RATE:
            return _describe_correct_rate(evidence)
        case Quantity.LOG_LIKELIHOOD_GAIN:
            return (
                f"A fresh fit raises the log-likelihood by {observed:,.1f}, "
                f"and a twin's by {expected:,.1f}."
            )
        case Quantity.TOTAL_SCORE_SD:
            return (
                f"Real students' totals have a standard deviation of {observed:.2f}, "
                f"twins' {expected:.2f}."
            )
        case _:
            return _describe_time_difference(evidence)


def _describe_correct_rate(evidence: Evidence) -> str:
    observed, expected = _format_percentages(evidence.observed, evidence.expected)
    sentence = (
        f"{describe_group(evidence.group)}, real students are right {observed} of the time, "
        f"twins {expected}."
    )
    if evidence.is_confounded:
        sentence += " The order is fixed, so either the item or its position may be why."
    return sentence


def _describe_time_difference(evidence: Evidence) -> str:
    observed, expected = evidence.observed, evidence.expected
    group = describe_group(evidence.group._replace(item=truncate_middle(evidence.group.item)))
    if evidence.quantity == Quantity.TIME_FRACTION:
        return f"{observed:.1%} of real times are {group}, and {expected:.1%} of twins'."
    if evidence.quantity == Quantity.RELATIVE_VARIANCE:
        change = math.sqrt(observed / expected) - 1 if expected > 0 else 0.0
        direction = "more" if change > 0 else "less"
        return f"{group}, real log times spread {abs(change):.0%} {direction} than twins'."
    change = to_relative_change(observed - expected)
    direction = "longer" if change > 0 else "less time"
    return f"{group}, real students take {abs(change):.0%} {direction} than twins."


def _describe_log_difference(evidence: Evidence) -> str:
    first, second, group = evidence.observed, evidence.expected, describe_group(evidence.group)
    match evidence.quantity:
        case Quantity.CLASSIFIER_AUC:
            return f"A classifier guesses which log a student is from, with AUC {first:.2f}."
        case Quantity.SEQUENCE_LENGTH:
            clause, other = f"A typical student makes {first:.1f} attempts", f"{second:.1f}"
        case Quantity.SECONDS:
            clause, other = f"{group}, students take {first:,.1f} s", f"{second:,.1f} s"
        case _:
            rate, other = _format_percentages(first, second)
            clause = f"{group}, students are right {rate} of the time"
    return f"{clause} in this log and {other} in the other."


def _format_percentages(first: float, second: float) -> tuple[str, str]:
    """Use one decimal where whole percentages would obscure the difference."""
    decimals = 0 if abs(first - second) >= 0.03 else 1
    return f"{first:.{decimals}%}", f"{second:.{decimals}%}"
