"""Sentences of the realism section, including its likelihood landscapes."""

from forreal._utils.formatting import format_count
from forreal.data.measure import TIME
from forreal.errors import format_option
from forreal.model_checking.results import ModelCheck
from forreal.reporting.check_values import decode_evidence, decode_test_result
from forreal.reporting.text.audit.common import (
    FindingDescriber,
    FindingText,
    FindingValues,
    quote_name,
)
from forreal.reporting.text.check import describe_check, describe_evidence, format_p_value

QUESTION = "Could the model have produced this data?"
METHOD_DESCRIPTION = (
    "We simulated many twins of this log from the fitted model, refitted the model to each, and "
    "looked for any way in which the real students stand out from them."
)
TABLE_TITLE = "Verdicts"
TIME_TABLE_TITLE = "Verdicts on solving times"
TABLE_HEADERS = {"distinguishable": "told apart", "cause": "main cause"}
LANDSCAPES_TITLE = "Likelihood landscapes, real beside simulated"


def format_time_check_title(finding: FindingText) -> str:
    return f"Solving times: {finding.headline.lower()}"


def format_more_skills_title(skill_count: int) -> str:
    return f"{format_count(skill_count, 'more skill')} (`forreal check` pictures others)"


def describe_landscape_limit(max_answer_count: int) -> str:
    return (
        f"To stay quick, only the largest skill of up to {max_answer_count:,} answers "
        "is mapped. `forreal landscape --skill-name NAME` maps another."
    )


def _describe_untested(values: FindingValues) -> FindingText:
    check = ModelCheck(tuple(map(decode_test_result, values["tests"])))
    return FindingText(
        headline=f"There are too few data to test the {_get_model_label(values)}",
        size="Unknown.",
        certainty=describe_check(check)[0],
        action="Treat it as untested.",
    )


def _describe_not_rejected(values: FindingValues) -> FindingText:
    if values["skill_count"] == 1:
        basis = format_p_value(decode_test_result(values["test"]))
    else:
        basis = f"{format_count(values['tested_skill_count'], 'skill')} tested"
    return FindingText(
        headline=f"The {_get_model_label(values)} could have produced this log",
        size="No gap between real students and students simulated from it is beyond chance.",
        certainty=f"This is not proof: a small gap could go unseen ({basis}).",
        action="Carry on, and check again as the log grows.",
    )


def _describe_rejected(values: FindingValues) -> FindingText:
    headline = f"Real students do not behave as the {_get_model_label(values)} says"
    test = decode_test_result(values["test"])
    size = describe_evidence(decode_evidence(values["evidence"]))
    size += " (Twins are students simulated from the model.)"
    if values["skill_count"] == 1:
        certainty = f"Chance is an unlikely cause ({format_p_value(test)})."
    else:
        tested = format_count(values["tested_skill_count"], "skill")
        headline += f", in {values['rejected_skill_count']:,} of {tested}"
        size = f"The clearest gap is in {quote_name(test.metadata.skill)}. {size}"
        certainty = "On average, at most 1 in 20 of the skills flagged this way is a false alarm."
    return FindingText(headline, size, certainty, _describe_remedy(values))


def _describe_remedy(values: FindingValues) -> str:
    if values["measure"] == TIME:
        return "Take the difficulties as a good summary, but not their intervals as exact."
    caveat = "Take its mastery estimates as approximate."
    if values["test"]["model"] != "standard":
        return caveat
    feature = values["suggested_feature"]
    alternative = f"`{format_option('model', feature)}`, or " if feature else ""
    return f"{caveat} A richer model may fit: try {alternative}`{format_option('model', 'auto')}`."


def _get_model_label(values: FindingValues) -> str:
    return "solving-time model" if values["measure"] == TIME else "knowledge-tracing model"


FINDING_DESCRIBERS: dict[str, FindingDescriber] = {
    "realism-untested": _describe_untested,
    "realism-not-rejected": _describe_not_rejected,
    "realism-rejected": _describe_rejected,
}
