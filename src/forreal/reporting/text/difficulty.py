"""The sentences that describe item difficulty."""

from forreal._utils.formatting import format_count, format_list, to_relative_change, truncate_middle
from forreal.data.measure import TIME
from forreal.data.order_source import OrderSource
from forreal.errors import format_option
from forreal.item_difficulty.bias import MIN_RANKED_ATTEMPTS, Bias
from forreal.item_difficulty.estimation import Difficulty
from forreal.item_difficulty.identifiability import Identified
from forreal.item_difficulty.mixed_model.outcomes import OUTLIER_TIME_RATIO
from forreal.item_difficulty.ties import TieTreatment
from forreal.item_difficulty.variation import OrderVariation, Reason, VariationKind

MAX_NAMED_RANK_CHANGES = 3

_IDENTIFIABILITY_TEXT: dict[Identified, str] = {
    "yes": "Identified: yes. The order varies enough to tell difficulty from learning, if what "
    "varies it is unrelated to anything the model leaves out.",
    "if-smooth": "Identified: if-smooth. Items move only within parts of the order, so the "
    "correction holds if learning is smooth and helps each item about equally.",
}
_REASON_TEXT = {
    Reason.FIXED_ORDER: "Students meet the items in the same order, or all but, so learning "
    "cannot be told from difficulty.",
    Reason.SKIPS: "For many items, the practice that comes before them varies mainly because "
    "students skip items or rows are missing. Who skips need not be random, so that cannot tell "
    "learning from difficulty.",
    Reason.TIES: "Many of a student's attempts share a timestamp or order value, and the rows do "
    "not show which came first, so learning cannot be told from difficulty.",
    Reason.UNKNOWN_ORDER: "The log has no order column, and its rows do not look as if they are in "
    "time order, so the practice before each attempt is unknown.",
    Reason.SELF_SELECTION: "Ability affects which items students attempt, and their results "
    "affect what comes next or when they stop. The correction can allow for either, but not both.",
}
_TIE_TEXT = {
    TieTreatment.ROW_ORDER: "the order of the rows breaks the ties",
    TieTreatment.BLOCKS: "they form blocks, and learning within a block is not corrected for",
    TieTreatment.UNRESOLVED: "a tie does not count as variation",
}


def describe_reason(reason: str) -> str:
    """Say why difficulty is not identified, for a `Reason` code."""
    return _REASON_TEXT[Reason(reason)]


def describe_remedy(reason: str) -> str:
    """Say what would identify difficulty, for a `Reason` code."""
    use_rows = f"If the rows are in time order, give {format_option('order', 'none')}."
    if reason == Reason.UNKNOWN_ORDER:
        return f"Name a column of timestamps with {format_option('order')}. {use_rows}"
    if reason == Reason.TIES:
        return f"Export finer timestamps, or a sequence number. {use_rows}"
    if reason == Reason.SELF_SELECTION:
        return "Assign some students a shuffled order with no skipping, and analyze their attempts."
    return "Run `forreal plan` to see how much shuffling would settle it."


def describe_variation(variation: OrderVariation) -> list[str]:
    """Describe the assumed order, the ties and the reordering."""
    sentences, ties, reordering = [], variation.ties, variation.reordering
    if variation.order_source is OrderSource.ROW_ORDER:
        sentences.append("The log has no order column: its rows are assumed to be in time order.")
    elif variation.order_source is OrderSource.COLUMNS:
        sentences.append("Students are assumed to have met the items in the order of the columns.")
    if ties.treatment is not TieTreatment.NONE:
        sentences.append(
            f"{ties.fraction:.0%} of consecutive attempts are tied; {_TIE_TEXT[ties.treatment]}."
        )
    if variation.kind is VariationKind.REORDERING:
        sentences.append(
            f"Reordering accounts for {reordering.fraction:.0%} of the variation in position: "
            f"{reordering.reversal_fraction:.1%} of consecutive attempts reverse the usual order."
        )
    return sentences


def _describe_verdict(difficulty: Difficulty) -> list[str]:
    if (reason := difficulty.reason) is None:
        sentences = [_IDENTIFIABILITY_TEXT[difficulty.identified]]
    else:
        sentences = [
            f"Identified: no. {describe_reason(reason)} There is no corrected number. "
            f"{describe_remedy(reason)}"
        ]
    if difficulty.identifiability.variation is not None:
        sentences += describe_variation(difficulty.identifiability.variation)
    if difficulty.student_effects == "fixed":
        sentences.append(
            "Ability affects which items students attempt, so items are compared only within each "
            "student (fixed student effects)."
        )
    return sentences


def get_unit_name(measure: str) -> str:
    return "log time" if measure == TIME else "logits"


def summarize_difficulty(difficulty: Difficulty, include_gain: bool = True) -> list[str]:
    return describe_difficulty(difficulty, include_gain) + describe_difficulty_defaults(difficulty)


def describe_difficulty(difficulty: Difficulty, include_gain: bool) -> list[str]:
    """Describe the identifiability, the bias, the gain and the largest rank changes."""
    if difficulty.items.height < 2:
        return ["Difficulty is relative to the other items, and the log has only one."]
    sentences = _describe_verdict(difficulty)
    if difficulty.bias is None or difficulty.bias.item_count < 2:
        return sentences
    sentences += _describe_bias(difficulty.bias, difficulty.measure)
    sentences += describe_practice_gain(difficulty, include_gain)
    if difficulty.is_more_precise_within_skills:
        sentences.append(
            "The order varies more within skills than between them, so the gaps between items of "
            "one skill are surer than their intervals suggest."
        )
    changes = [
        f"{truncate_middle(row['item'])} ({row['naive_rank']:,} to {row['corrected_rank']:,})"
        for row in difficulty.rank_changes(MAX_NAMED_RANK_CHANGES).to_dicts()
    ]
    if changes:
        sentences.append(
            f"Largest changes of rank, where 1 is the easiest: {format_list(changes)}."
        )
    return sentences


def describe_gain(
    axis: str, position: float, gain: float, low: float, high: float, measure: str
) -> str:
    """Describe one point of the learning curve, whose 95% interval is `low` to `high`."""
    prefix = f"By position {position:g}" + (" within a skill" if axis == "opportunity" else "")
    interval = f"gain {gain:z.2f}, from {low:z.2f} to {high:z.2f}"
    if low <= 0 <= high:
        return f"{prefix}, there is no clear learning ({interval})."
    quantity = "time" if measure == TIME else "odds of a wrong answer"
    change = f"{abs(to_relative_change(-gain)):.0%} {'lower' if gain > 0 else 'higher'}"
    return f"{prefix}, practice makes an item's {quantity} {change} ({interval})."


def describe_practice_gain(difficulty: Difficulty, include_gain: bool) -> list[str]:
    """Describe the gain from practice and then, if the model has them, the item slopes."""
    point = difficulty.practice_gain
    if point is None:
        return []
    gain = describe_gain(
        point.axis, point.position, point.gain, point.low, point.high, difficulty.measure
    )
    sentences = [gain] if include_gain else []
    if difficulty.slope_sd:
        sentences.append(
            f"Learning helps some items more than others (sd {difficulty.slope_sd:.0%}), so "
            "difficulty is given at the log's average amount of practice."
        )
    return sentences


def describe_difficulty_defaults(difficulty: Difficulty) -> list[str]:
    """Describe the measure, the sample, and each default that applied to this log."""
    counts, is_timed = difficulty.counts, difficulty.measure == TIME
    unit = "natural log solving time" if is_timed else "logits of a wrong answer"
    sentences = [
        f"Difficulty is in {unit}, centred on 0, with 95% intervals, from "
        f"{format_count(counts.attempt_count, 'first attempt')} of "
        f"{format_count(counts.student_count, 'student')}."
    ]
    missing_outcome = "a usable time" if is_timed else "an answer"
    treatments = [
        (counts.repeat_count, "repeated attempt", ", left out"),
        (
            counts.unmeasured_count,
            "first attempt",
            f" without {missing_outcome}, counted only as practice",
        ),
        (
            counts.censored_count,
            "unsolved attempt",
            ", taken as needing longer than the time spent",
        ),
        (
            counts.outlier_count,
            "idle attempt",
            f", over {OUTLIER_TIME_RATIO:g} times as slow as expected, left out",
        ),
    ]
    clauses = [format_count(count, noun) + suffix for count, noun, suffix in treatments if count]
    if clauses:
        sentences.append(f"{'; '.join(clauses)}.")
    if not is_timed:
        sentences.append("Each item gets half an average answer more, so no logit is infinite.")
    if difficulty.identified != "no":
        sentences += _describe_item_defaults(difficulty)
    return sentences


def _describe_bias(bias: Bias, measure: str) -> list[str]:
    correlation = (
        "" if bias.spearman is None else f"; their ranks correlate at {bias.spearman:z.2f}"
    )
    sentences = [
        f"Naive difficulty is off by {bias.rms:.2f} in {get_unit_name(measure)} (root mean "
        f"square), where the items' own sd is {bias.item_sd:.2f}{correlation}."
    ]
    if not bias.is_negligible:
        sentences.append(_describe_bias_causes(bias, measure))
    if bias.has_wide_errors:
        sentences.append(
            "The corrected figures are rough, with a standard error of "
            f"{bias.rms_standard_error:.2f}: trust their intervals, not their ranks. "
            "`forreal plan` says what would narrow them."
        )
    return sentences


def _describe_bias_causes(bias: Bias, measure: str) -> str:
    drop_out = "drop-out (which students reached each item)"
    if bias.has_opposing_causes:
        return (
            f"Its causes partly cancel: learning moves items by {bias.learning_rms:.2f}, and "
            f"{drop_out} by {bias.drop_out_rms:.2f}."
        )
    other = "other causes" if measure == TIME else "mostly the mixing of weak and strong students"
    return (
        f"Of that bias, {bias.learning_fraction:z.0%} is learning, {bias.drop_out_fraction:z.0%} "
        f"is {drop_out}, and {bias.other_fraction:z.0%} is {other}."
    )


def _describe_item_defaults(difficulty: Difficulty) -> list[str]:
    counts, sentences = difficulty.counts, []
    if count := difficulty.rare_item_count:
        sentences.append(
            f"Rare items, with under {MIN_RANKED_ATTEMPTS} attempts: {count:,}. They are not "
            "shrunk toward the rest, so their intervals are wide."
        )
    if count := difficulty.unmeasured_item_count:
        sentences.append(f"Items with nothing to measure them by, and no number: {count:,}.")
    if count := difficulty.uncorrected_item_count:
        sentences.append(
            f"No corrected number for {format_count(count, 'item')} whose order within the skill "
            "is fixed, or varies only by skips. Run `forreal plan`."
        )
    if counts.group_count > 1:
        sentences.append(
            f"The items fall into {counts.group_count:,} groups that share no students. Each is "
            "centred on its own: compare items only within a group."
        )
    if count := counts.unlinked_item_count:
        sentences.append(
            f"For {format_count(count, 'item')} that no student links to the rest, the students "
            "are taken to be a random draw from everyone."
        )
    return sentences
