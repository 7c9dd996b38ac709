"""The phrases and axis labels for the groups of attempts that a check compares."""

import math
from typing import assert_never

from forreal.model_checking.groups import Group, GroupKind

# A comparison of solving times fills these templates with "slow" and "quick".
_ANSWER_WORDS = {"high": "right", "low": "wrong"}
_TIME_WORDS = {"high": "slow", "low": "quick"}
_LAST_TWO_LABELS = ("{low}, {low}", "{low}, {high}", "{high}, {low}", "{high}, {high}")
_LAST_TWO_PHRASES = (
    "After two {low} answers",
    "After a {low} and then a {high} answer",
    "After a {high} and then a {low} answer",
    "After two {high} answers",
)
_FRACTION_LABELS = ("none", "few", "half", "most", "all")
_FRACTION_PHRASES = (
    "With no {high} answer so far",
    "With few {high} answers so far",
    "With about half their answers {high} so far",
    "With most of their answers {high} so far",
    "With every answer {high} so far",
)
_RESIDUAL_LEVELS = ("much worse", "a little worse", "a little better", "much better")
_SPEED_LEVELS = ("much faster", "faster", "average", "slower", "much slower")
_VARIANCE_LEVELS = ("very steady", "steady", "erratic", "very erratic")
_INNOVATION_LABELS = ("< -2.5", "-2", "-1", "0", "1", "2", "> 2.5")
_INNOVATION_PHRASES = (
    "over 2.5 sd faster than predicted",
    "1.5 to 2.5 sd faster than predicted",
    "0.5 to 1.5 sd faster than predicted",
    "within 0.5 sd of what is predicted",
    "0.5 to 1.5 sd slower than predicted",
    "1.5 to 2.5 sd slower than predicted",
    "over 2.5 sd slower than predicted",
)


def describe_group(group: Group) -> str:
    """Return a phrase such as `At attempt 3`. All but an INNOVATION's can open a sentence."""
    level = group.level
    match group.kind:
        case GroupKind.ALL:
            return "Overall"
        case GroupKind.ATTEMPT:
            return _describe_attempts(*group.bounds)
        case GroupKind.ITEM:
            return f"On {group.item_column} {group.item}"
        case GroupKind.PREVIOUS_ITEM:
            return f"Just after {group.item_column} {group.item}"
        case GroupKind.LAST_TWO_ANSWERS | GroupKind.LAST_TWO_TIMES:
            return _LAST_TWO_PHRASES[level].format_map(_get_outcome_words(group))
        case GroupKind.CORRECT_FRACTION | GroupKind.SLOW_FRACTION:
            return _FRACTION_PHRASES[level].format_map(_get_outcome_words(group))
        case GroupKind.ANSWER_PREFIX:
            return _describe_prefix(group.answers)
        case GroupKind.MEAN_RESIDUAL:
            return f"After doing {_RESIDUAL_LEVELS[level]} than the model expected"
        case GroupKind.RESIDUAL_TREND:
            return f"When their latest answers went {_RESIDUAL_LEVELS[level]} than before"
        case GroupKind.TOTAL_SCORE:
            return f"With a total score of {level}"
        case GroupKind.POSITION:
            return f"At position {_format_range(*group.bounds)}"
        case GroupKind.INNOVATION:
            return _INNOVATION_PHRASES[level]
        case GroupKind.PREVIOUS_INNOVATION:
            return f"When the last attempt was {_SPEED_LEVELS[level]} for the student"
        case GroupKind.STUDENT_SPEED:
            return f"Among students who were {_SPEED_LEVELS[level]} so far"
        case GroupKind.ITEM_AND_SPEED:
            return f"On item {group.item}, among the {'slower' if level else 'faster'} students"
        case GroupKind.STUDENT_VARIANCE:
            return f"Among students who were {_VARIANCE_LEVELS[level]} so far"
        case _:
            assert_never(group.kind)


def format_group_label(group: Group) -> str:
    """Return the tick label of `group` on a curve."""
    match group.kind:
        case GroupKind.ATTEMPT | GroupKind.POSITION:
            return _format_range(*group.bounds)
        case GroupKind.ITEM | GroupKind.PREVIOUS_ITEM:
            return group.item
        case GroupKind.LAST_TWO_ANSWERS | GroupKind.LAST_TWO_TIMES:
            return _LAST_TWO_LABELS[group.level].format_map(_get_outcome_words(group))
        case GroupKind.CORRECT_FRACTION | GroupKind.SLOW_FRACTION:
            return _FRACTION_LABELS[group.level]
        case GroupKind.INNOVATION:
            return _INNOVATION_LABELS[group.level]
        case GroupKind.PREVIOUS_INNOVATION | GroupKind.STUDENT_SPEED:
            return _SPEED_LEVELS[group.level]
        case GroupKind.STUDENT_VARIANCE:
            return _VARIANCE_LEVELS[group.level]
        case _:
            return str(group.level)


def _get_outcome_words(group: Group) -> dict[str, str]:
    is_timed = group.kind in (GroupKind.LAST_TWO_TIMES, GroupKind.SLOW_FRACTION)
    return _TIME_WORDS if is_timed else _ANSWER_WORDS


def _describe_attempts(first: float, last: float) -> str:
    if math.isinf(last):
        return f"From attempt {first:g} on"
    return f"At attempt {first:g}" if first == last else f"At attempts {first:g} to {last:g}"


def _describe_prefix(answers: tuple[int, ...]) -> str:
    words = ["right" if answer else "wrong" for answer in answers]
    if len(words) == 1:
        return f"After a {words[0]} first answer"
    return f"After starting {'-'.join(words)}"


def _format_range(first: float, last: float) -> str:
    if math.isinf(last):
        return f"{first:g}+"
    return f"{first:g}" if first == last else f"{first:g}-{last:g}"
