"""The sentences that describe learning curves."""

from forreal._utils.formatting import format_count
from forreal.curves.estimation import MIN_MINORITY_COUNT, MIN_STUDENTS, Curves, Reason
from forreal.data.measure import TIME
from forreal.data.order_source import OrderSource
from forreal.errors import format_option

# Each completes "Unknown, because ...".
REASON_CLAUSES: dict[str, str] = {
    Reason.UNKNOWN_ORDER: "the log does not say in what order the attempts were made",
    Reason.TOO_FEW_STUDENTS: f"there are fewer than {MIN_STUDENTS} students",
    Reason.TOO_FEW_OPPORTUNITIES: "too few students go on to another item at a later time",
    Reason.NO_VARIATION: f"the outcomes hardly vary: it takes {MIN_MINORITY_COUNT} right and "
    f"{MIN_MINORITY_COUNT} wrong answers, or times that differ",
    Reason.RARE_ITEMS: "most attempts are at items that no other student met, whose difficulty "
    "cannot be measured",
    Reason.FIXED_ORDER: "the items come in nearly one order, apart from skips and ties, so "
    "learning cannot be told from item difficulty",
    Reason.NO_COMPARABLE_STUDENTS: "no student who stays is comparable to those who leave",
    Reason.RAW_RISE: "the curve improves, but it is raw: easier items late in the order would "
    "look the same",
    Reason.RAW_NO_RISE: "the curve shows no clear improvement, but it is raw: harder items late "
    "in the order would hide one",
    Reason.MULTIPLE_TESTING: "with so many skills tested, the result could be chance",
    Reason.COARSE_ORDER: "no gain shows between timestamps, but they are too coarse to rule out "
    "an early one",
    Reason.ESTIMATES_DISAGREE: "the answer depends on why students left, or on how their items "
    "were chosen and ordered",
    Reason.IMPRECISE: "the interval holds both no gain and a useful one",
}
ROW_ORDER_CAVEAT = "The log has no order column, so this assumes that its rows are in time order."


def summarize_curves(curves: Curves) -> list[str]:
    return describe_verdicts(curves) + describe_curve_method(curves)


def describe_verdicts(curves: Curves) -> list[str]:
    """Count the skills of each verdict, and explain each reason for `unknown`."""
    total = format_count(curves.skills.height, "skill")
    sentences = []
    counts = dict(curves.skills["reason"].value_counts().rows())
    for reason in sorted(Reason, key=lambda reason: reason in REASON_CLAUSES):
        if reason not in counts:
            continue
        scope = f" in {counts[reason]:,} of {total}" if curves.skills.height > 1 else ""
        if reason == Reason.GAIN:
            sentences.append(f"Learning: yes{scope}. The adjusted curve improves with practice.")
        elif reason == Reason.NO_USEFUL_GAIN:
            sentences.append(f"Learning: no{scope}. The interval rules out a useful gain.")
        else:
            sentences.append(f"Learning: unknown{scope}, because {REASON_CLAUSES[reason]}.")
    return sentences


def describe_curve_method(curves: Curves) -> list[str]:
    """Describe the unit of the gain, and each assumption and default that applied to this log."""
    if curves.order_source == OrderSource.UNKNOWN:
        return [f"Name the column that holds the order with {format_option('order')}."]
    sentences = []
    if curves.skills["gain"].count():
        unit = (
            "fall in log time" if curves.measure == TIME else "rise in the share of right answers"
        )
        sentences.append(
            f"The gain is the {unit} along the adjusted curve. Its 95% interval spans the "
            "estimates under several assumptions on drop-out and item choice."
        )
    if curves.assumes_random_order:
        sentences.append("The curves are raw, and the verdicts assume items in random order.")
    elif not curves.has_items:
        sentences.append(
            "The curves are raw: no skill has distinct items, so items are not accounted for. "
            f"Name their column with {format_option('item')} or, if they came in random order, "
            f"give curves the option {format_option('assume_random_order')}."
        )
    if curves.order_source == OrderSource.ROW_ORDER:
        sentences.append(ROW_ORDER_CAVEAT)
    elif curves.order_source == OrderSource.COLUMNS:
        sentences.append("A gradebook has no order, so this assumes the order of its columns.")
    if curves.has_coarse_order:
        sentences.append("Most attempts tie in order, so each run of ties is one point.")
    if curves.repeat_count:
        repeats = format_count(curves.repeat_count, "repeated attempt")
        sentences.append(f"Only first attempts at an item count: {repeats} left out.")
    return sentences
