"""The titles, axis labels and legends of a check's curves."""

from typing import NamedTuple

from forreal.model_checking.groups import GroupKind, Quantity
from forreal.model_checking.results import Curve, Reference


class CurveTitles(NamedTuple):
    title: str
    x_label: str
    y_label: str


class CurveLegend(NamedTuple):
    band: str
    expected: str
    observed: str
    outside_band: str


CURVE_LEGENDS = {
    Reference.REPLICATES: CurveLegend("95% of twins", "twins' mean", "real", "real, outside"),
    Reference.OTHER_LOG: CurveLegend(
        "95% range of chance", "the other log", "this log", "this log, outside"
    ),
}
QUANTITY_LABELS = {
    Quantity.CORRECT_RATE: "Share of right answers",
    Quantity.STUDENT_FRACTION: "Share of students",
    Quantity.MEAN_LOG_TIME: "Mean log time",
    Quantity.RELATIVE_VARIANCE: "Relative variance",
    Quantity.TIME_FRACTION: "Share of times",
}
_TITLES_AND_X_LABELS = {
    GroupKind.ATTEMPT: ("Learning curve", "Attempt"),
    GroupKind.LAST_TWO_ANSWERS: ("After two answers", "Last two answers"),
    GroupKind.LAST_TWO_TIMES: ("After two answers", "Last two answers"),
    GroupKind.CORRECT_FRACTION: ("By record so far", "Earlier answers right"),
    GroupKind.SLOW_FRACTION: ("By record so far", "Earlier answers slow"),
    GroupKind.TOTAL_SCORE: ("Total scores", "Right answers"),
    GroupKind.POSITION: ("Along the order", "Position"),
    GroupKind.PREVIOUS_INNOVATION: ("After the last attempt", "Last attempt, for the student"),
    GroupKind.INNOVATION: ("Shape of the times", "Slower than predicted, in sds"),
    GroupKind.STUDENT_VARIANCE: ("By steadiness so far", "The student so far"),
}


def get_curve_titles(curve: Curve) -> CurveTitles:
    group = curve.groups[0]
    if group.kind == GroupKind.ITEM:
        title, x_label = f"By {group.item_column}", f"Commonest {group.item_column}s"
    else:
        title, x_label = _TITLES_AND_X_LABELS[group.kind]
    return CurveTitles(title, x_label, QUANTITY_LABELS[curve.quantity])
