"""Sentences on a model's predictions."""

from forreal._utils.formatting import format_count
from forreal.models.prediction import Prediction


def describe_prediction(prediction: Prediction) -> list[str]:
    rows = format_count(len(prediction.log), "row")
    return [
        f"The model {prediction.model_name} predicted {rows}, "
        "each from the student's earlier answers.",
        *describe_prediction_gaps(prediction),
    ]


def describe_prediction_gaps(prediction: Prediction) -> list[str]:
    """Describe the skills and items that the model lacks, and the rows that lack a skill."""
    gaps = (
        (
            prediction.unseen_skill_count,
            "skill",
            "that the fit never saw got the pooled parameters",
        ),
        (prediction.unseen_item_count, "item", "that the fit never saw got the skill's parameters"),
        (prediction.no_skill_row_count, "row", "with no skill got no prediction"),
    )
    return [f"{format_count(count, noun)} {clause}." for count, noun, clause in gaps if count]
