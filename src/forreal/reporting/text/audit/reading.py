"""Sentences of the reading section."""

from collections.abc import Mapping

from forreal._utils.formatting import format_list
from forreal.data.read_report import IssueCode, RowIssue
from forreal.errors import format_option
from forreal.reporting.text.audit.common import FindingDescriber, FindingText, FindingValues
from forreal.reporting.text.reading import describe_row_issue

QUESTION = "How was the file read?"
TABLE_TITLE = "Rows dropped or used in part"


def describe_columns(column_by_role: Mapping[str, str]) -> str:
    roles = [f"{role} from “{column}”" for role, column in column_by_role.items()]
    return f"Columns: {format_list(roles, max_count=len(roles))}."


def _describe_no_columns(values: FindingValues) -> FindingText:
    return FindingText(
        headline="No column was recognised as items or answers",
        size="Nothing could be analysed.",
        certainty="Certain: every analysis needs one or the other.",
        action=f"For a gradebook, add `{format_option('layout', 'wide')}`. Otherwise name the "
        f"columns with `{format_option('item')}` and `{format_option('correct')}`.",
    )


def _describe_uniform_answers(values: FindingValues) -> FindingText:
    answer_count, right_count = values["answer_count"], values["right_count"]
    is_right = 2 * right_count > answer_count
    count = right_count if is_right else answer_count - right_count
    subject = "Every answer" if count == answer_count else "Nearly every answer"
    headline = f"{subject} counts as {'right' if is_right else 'wrong'}"
    if (pass_mark := values["pass_mark"]) is None:
        action = (
            "Check that the export has both right and wrong answers, and that "
            f"`{format_option('correct')}` names their column."
        )
    else:
        headline += f" under the pass mark of {pass_mark:g}"
        action = (
            f"Check the pass mark against the scale of the scores, and give a "
            f"{'higher' if is_right else 'lower'} `{format_option('pass_mark')}`."
        )
    size = f"That is {count:,} of {answer_count:,}, and more such answers would not help."
    return FindingText(headline, size, "Counted directly.", action)


def _describe_rows_dropped(values: FindingValues) -> FindingText:
    fraction = values["dropped_row_count"] / values["row_count"]
    issues = [
        RowIssue(IssueCode(issue["code"]), issue["row_count"], source="", example_row=0)
        for issue in values["issues"]
    ]
    return FindingText(
        headline=f"{fraction:.0%} of the rows were left out",
        size=f"{format_list(map(describe_row_issue, issues))}.",
        certainty="Counted directly.",
        action="Check that these are rows that you meant to leave out.",
    )


FINDING_DESCRIBERS: dict[str, FindingDescriber] = {
    "reading-no-columns": _describe_no_columns,
    "reading-uniform-answers": _describe_uniform_answers,
    "reading-rows-dropped": _describe_rows_dropped,
}
