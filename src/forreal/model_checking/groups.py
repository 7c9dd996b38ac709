"""Codes for what a check compares: a quantity, within a group of attempts."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class Quantity(StrEnum):
    """What the observed and expected values of an `Evidence` or a `Curve` measure."""

    CORRECT_RATE = "correct-rate"
    STUDENT_FRACTION = "student-fraction"
    TOTAL_SCORE_SD = "total-score-sd"
    LOG_LIKELIHOOD_GAIN = "log-likelihood-gain"
    MEAN_LOG_TIME = "mean-log-time"
    RELATIVE_VARIANCE = "relative-variance"  # the mean squared standardized innovation
    TIME_FRACTION = "time-fraction"
    SECONDS = "seconds"  # a geometric mean
    SEQUENCE_LENGTH = "sequence-length"  # a geometric mean
    CLASSIFIER_AUC = "classifier-auc"

    @property
    def is_proportion(self) -> bool:
        return self in (Quantity.CORRECT_RATE, Quantity.STUDENT_FRACTION, Quantity.TIME_FRACTION)


class GroupKind(StrEnum):
    """The variable that defines a `Group`. The comments name the fields that hold its value."""

    ALL = "all"
    ATTEMPT = "attempt"  # bounds: the first and last attempt number on the skill
    ITEM = "item"  # item, item_column
    PREVIOUS_ITEM = "previous-item"  # item, item_column

    LAST_TWO_ANSWERS = "last-two-answers"  # level: the two answers as a binary number
    CORRECT_FRACTION = "correct-fraction"  # level: 0 for none, 1 to 3 for thirds, 4 for all
    ANSWER_PREFIX = "answer-prefix"  # answers: all of the student's earlier answers
    MEAN_RESIDUAL = "mean-residual"  # level: 0 (far below 0) to 3 (far above)
    RESIDUAL_TREND = "residual-trend"  # level: 0 (falling fast) to 3 (rising fast)
    TOTAL_SCORE = "total-score"  # level: the student's number of correct answers

    LAST_TWO_TIMES = "last-two-times"  # as LAST_TWO_ANSWERS, with 1 for slower than the median
    SLOW_FRACTION = "slow-fraction"  # as CORRECT_FRACTION, likewise
    POSITION = "position"  # bounds: the first and last position in the item order
    INNOVATION = "innovation"  # level: 0 (much faster than predicted) to 6 (much slower)
    PREVIOUS_INNOVATION = "previous-innovation"  # level: 0 (much faster) to 4 (much slower)
    STUDENT_SPEED = "student-speed"  # level: 0 (much faster) to 4 (much slower)
    ITEM_AND_SPEED = "item-and-speed"  # item; level: 0 for faster students, 1 for slower
    STUDENT_VARIANCE = "student-variance"  # level: 0 (lowest) to 3 (highest)

    @property
    def is_ordinal(self) -> bool:
        return self not in (GroupKind.ITEM, GroupKind.LAST_TWO_ANSWERS, GroupKind.LAST_TWO_TIMES)


class Group(NamedTuple):
    """A subset of a skill's attempts. `GroupKind` says which of the other fields apply."""

    kind: GroupKind
    level: int = 0
    bounds: tuple[float, float] = (0, 0)  # inclusive; the upper bound may be infinite
    answers: tuple[int, ...] = ()
    item: str = ""
    item_column: str = "item"  # or "group"


ALL_ATTEMPTS = Group(GroupKind.ALL)


def build_level_groups(kind: GroupKind, level_count: int) -> tuple[Group, ...]:
    return tuple(Group(kind, level) for level in range(level_count))


def build_item_groups(
    kind: GroupKind, item_names: Iterable[str], group_count: int, item_column: str = "item"
) -> tuple[Group, ...]:
    """Return a group per item, padded to `group_count` for the slots that hold no attempts."""
    groups = tuple(Group(kind, item=name, item_column=item_column) for name in item_names)
    return groups + (ALL_ATTEMPTS,) * (group_count - len(groups))
