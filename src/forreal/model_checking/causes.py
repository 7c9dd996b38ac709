"""The likely causes of a difference between a log and its replicates."""

from enum import StrEnum


class Cause(StrEnum):
    # In any test.
    STUDENT_DIFFERENCES = "student-differences"

    # In a test of answers.
    FORGETTING = "forgetting"
    LEARNING_CURVE = "learning-curve"
    ITEM_DIFFERENCES = "item-differences"
    ITEMS_OR_LEARNING_CURVE = "items-or-learning-curve"  # items are confounded with positions
    ITEM_LEARNING = "item-learning"
    SAVED_PARAMETERS = "saved-parameters"
    ANSWER_PATTERNS = "answer-patterns"

    # In a test of solving times.
    TIME_LEARNING_CURVE = "time-learning-curve"
    STREAKS = "streaks"
    ITEM_DISCRIMINATION = "item-discrimination"
    POSITION_VARIANCE = "position-variance"
    ITEM_VARIANCE = "item-variance"
    STUDENT_VARIANCE = "student-variance"
    NON_NORMAL_TIMES = "non-normal-times"

    # In a test between two logs, which also uses STREAKS, LEARNING_CURVE and ITEM_DIFFERENCES.
    WHOLE_SEQUENCES = "whole-sequences"
    OVERALL_MEAN = "overall-mean"
    SEQUENCE_LENGTH = "sequence-length"
