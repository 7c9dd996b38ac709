"""The sentences that describe order profiles, naive difficulty and the next order."""

from typing import TYPE_CHECKING

from forreal._utils.formatting import format_count, format_list
from forreal.data.order_source import OrderSource
from forreal.errors import format_option
from forreal.ordering.naive import MIN_STUDENTS_FOR_INTERVAL, NaiveDifficulty
from forreal.ordering.profile import OrderProfile, OrderProfiles

if TYPE_CHECKING:  # it imports numba, which would slow the start of `order`
    from forreal.ordering.serving import NextOrder

_SLOPE_EXPLANATION = (
    "A slope is 1 for a fixed order, and nears 0 for a random one as the number of students grows."
)
UNKNOWN_ORDER_CAUSE = (
    "The log has no order column, and its rows do not look as if they are in time order."
)
ORDER_ASSUMPTIONS: dict[str, str] = {
    OrderSource.ROW_ORDER: "This assumes that the rows are in time order.",
    OrderSource.COLUMNS: "This assumes that students met the items in the order of the columns.",
}


def describe_unknown_order_remedy() -> str:
    return (
        f"Name a column of timestamps with {format_option('order')}. If the rows are in time "
        f"order, give {format_option('order', 'none')}."
    )


def _describe_order_source(source: OrderSource) -> list[str]:
    if source is OrderSource.UNKNOWN:
        return [f"The order is unknown. {UNKNOWN_ORDER_CAUSE} {describe_unknown_order_remedy()}"]
    return [ORDER_ASSUMPTIONS[source]] if source in ORDER_ASSUMPTIONS else []


def summarize_order_profile(profile: OrderProfile) -> list[str]:
    sentences = [
        f"{format_count(profile.student_count, 'student')}, "
        f"{format_count(len(profile.items), 'item')} and "
        f"{format_count(profile.first_attempt_count, 'first attempt')}."
    ]
    if profile.excluded_count:
        sentences.append(
            f"Left out as repeats, or because they name no item: {profile.excluded_count:,}."
        )
    if len(profile.items) == 1:
        return [*sentences, "One item has no order, so there is no slope."]
    caveats = _describe_order_source(profile.order_source)
    if not profile.is_order_known:
        return sentences + caveats
    line = f"slope {profile.slope:z.3f} and intercept {profile.intercept:z.2f}"
    return [*sentences, f"Median position against rank has {line}.", *caveats, _SLOPE_EXPLANATION]


def summarize_order_profiles(comparison: OrderProfiles) -> list[str]:
    sentences = [f"The order of {format_count(len(comparison.profiles), 'log')}."]
    for source in OrderSource:
        if names := [
            profile.name for profile in comparison.profiles if profile.order_source is source
        ]:
            sentences += [
                f"{format_list(names)}: {text}" for text in _describe_order_source(source)
            ]
    return [*sentences, _SLOPE_EXPLANATION]


def summarize_naive_difficulty(naive: NaiveDifficulty) -> list[str]:
    statistic = "mean log time" if naive.measure == "time" else "share of wrong answers"
    return [
        f"Each item's {statistic}, with a 95% band where {MIN_STUDENTS_FOR_INTERVAL} students or "
        "more met it.",
        "The bands leave out the bias from learning and drop-out, which `difficulty` removes.",
    ]


def summarize_next_order(next_order: "NextOrder") -> list[str]:
    students = format_count(next_order.student_count, "student")
    sentences = [f"The next order under {next_order.policy}, after {students}."]
    if (shuffled_count := next_order.shuffled_student_count) is not None:
        sentences.append(f"It learns from the {shuffled_count:,} who look shuffled.")
    if next_order.is_shuffled:
        sentences.append("This student gets a random order.")
    if new_count := next_order.new_item_count:
        sentences.append(f"Items that nobody has attempted yet: {new_count:,}.")
    if unlisted_count := next_order.unlisted_item_count:
        sentences.append(f"Logged items that are not listed, nor served: {unlisted_count:,}.")
    return sentences
