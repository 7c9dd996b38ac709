"""Sentences of the demo."""

TITLE = "Audit of a demo course"
QUESTION = "Was the correction right?"
COURSE_DESCRIPTION = (
    "A simulated maths course. Nine students in ten follow the author's order, all get quicker "
    "with practice, and many leave early. Nobody learns Percentages, and Ratios are forgotten."
)


def describe_errors(naive_rmse: float, corrected_rmse: float) -> str:
    return (
        "This course is simulated, so we know. Raw averages miss the true difficulty by "
        f"{naive_rmse:.2f}, and corrected values by {corrected_rmse:.2f} (RMSE, in log time)."
    )
