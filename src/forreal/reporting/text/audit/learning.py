"""Sentences of the learning section."""

from collections.abc import Mapping, Sequence

from forreal._utils.formatting import format_count, format_list, to_relative_change
from forreal.curves.estimation import Reason
from forreal.data.measure import CORRECT, TIME
from forreal.data.order_source import OrderSource
from forreal.reporting.text.audit.common import (
    FindingDescriber,
    FindingText,
    FindingValues,
    quote_name,
)
from forreal.reporting.text.curves import REASON_CLAUSES, ROW_ORDER_CAVEAT

QUESTION = "What do students learn?"
SKILLS_TITLE = "Skills"
INTERVALS_TITLE = "95% intervals and log-likelihoods"
ESTIMATES_TITLE = "Estimates"
CURVE_TITLES = {CORRECT: "Learning, by right answers", TIME: "Learning, by solving time"}
CURVE_DETAILS_TITLE = "What the verdicts mean"
_CURVE_GUIDE = (
    "Orange dots are raw averages, which also move with the items and with who is still there. "
    "Where the log allows it, a blue line takes that out, and a {} line suggests learning. Each "
    "title gives the verdict, which tests the whole curve and not single points."
)
CURVE_GUIDES = {CORRECT: _CURVE_GUIDE.format("rising"), TIME: _CURVE_GUIDE.format("falling")}
FIT_GUIDE = (
    "These are the model's parameters, which the order of items and drop-out can bias. A line "
    "through a dot is its 95% interval. For whether students learn, go by the curves above."
)

_LEARN_FLAG_TEMPLATES = {
    "contradicted": "The learning curve contradicts learn in {}. Go by the curve.",
    "unverified": "No learning curve of the answers can vouch for learn in {}.",
}
_MORE_DATA_ACTION = "Collect more attempts, or merge small skills, before judging the practice."
_RAW_ACTION = "Log which item each attempt was at, and vary the order of the items."
_UNKNOWN_ACTIONS: dict[str, str] = {
    Reason.UNKNOWN_ORDER: "Export the log again with a timestamp for each attempt.",
    Reason.FIXED_ORDER: "Vary the order within each skill before you rely on its learning rate.",
    Reason.RAW_RISE: _RAW_ACTION,
    Reason.RAW_NO_RISE: _RAW_ACTION,
    Reason.NO_VARIATION: "Check how answers are marked, and whether the items suit the students.",
    Reason.RARE_ITEMS: "Use a column of item templates as the item, if the log has one.",
    Reason.COARSE_ORDER: "Log the time of each attempt more precisely.",
    **dict.fromkeys(
        (Reason.ESTIMATES_DISAGREE, Reason.NO_COMPARABLE_STUDENTS),
        "Give some students a set number of items in random order, whatever their answers.",
    ),
}


def describe_model(model_name: str) -> str:
    return (
        f"Bayesian Knowledge Tracing (the {model_name} model) gives each skill four chances: that "
        "a student knows it at the start (prior), learns it from an answer (learn), is right "
        "without knowing it (guess), and is wrong despite knowing it (slip)."
    )


def describe_confounding(confounded_skills: Sequence[str], skill_count: int) -> list[str]:
    if not confounded_skills:
        return []
    names = format_list(map(quote_name, confounded_skills), max_count=5)
    subject = "This log's items" if skill_count == 1 else f"In {names}, the items"
    return [
        f"{subject} come in nearly one order, so learn is confounded with item difficulty: "
        "easier items late in the order pass for learning, and harder ones hide it."
    ]


def describe_skipped_fit(reason: str) -> str:
    return f"No knowledge-tracing model was fitted. {reason}"


def describe_learn_flags(flags: Mapping[str, str]) -> list[str]:
    sentences = []
    for flag, template in _LEARN_FLAG_TEMPLATES.items():
        if skills := [skill for skill, value in flags.items() if value == flag]:
            sentences.append(template.format(_format_skills(skills)))
    return sentences


def _describe_only_in_times(values: FindingValues) -> FindingText:
    return FindingText(
        f"Students get faster with practice{_format_scope(values)}, but their answers show no "
        "clear gain",
        *_describe_gain(values),
        "Judge this practice by speed, and not by the model's learning rate.",
    )


def _describe_not_detected(values: FindingValues) -> FindingText:
    size, certainty = _describe_gain(values)
    if len(values["skills"]) > 1:
        size = f"Look at {_format_skills(values['skills'])}. {size}"
    if count := values["learned_skill_count"]:
        size += f" Students do learn in {format_count(count, 'other skill')}."
    outcome = "speed" if values["measure"] == TIME else "right answers"
    headline = f"Practice brings no useful gain in {outcome}{_format_scope(values)}"
    action = "Check whether that practice teaches, or whether students knew it already."
    return FindingText(headline, size, certainty, action)


def _describe_detected(values: FindingValues) -> FindingText:
    headline = f"Students learn as they practise{_format_scope(values)}"
    action = "Use the learning curves to judge how much practice to set."
    return FindingText(headline, *_describe_gain(values), action)


def _describe_unknown(values: FindingValues) -> FindingText:
    example = values["example"]
    reason, scope = example["reason"], _format_scope(values)
    certainty = f"It is unknown{scope}, because {REASON_CLAUSES[reason]}."
    headline, size = "This log cannot say whether students learn", "Unknown."
    if example["gain"] is not None:
        size = _describe_interval(values)
    if reason in (Reason.RAW_RISE, Reason.RAW_NO_RISE):
        size = f"The curve is raw: items are not accounted for. {size}"
    elif example["gain"] is None:
        size, certainty = certainty, "No learning rate from this log is vouched for."
    return FindingText(headline, size, certainty, _UNKNOWN_ACTIONS.get(reason, _MORE_DATA_ACTION))


def _describe_gain(values: FindingValues) -> tuple[str, str]:
    """Return the size and the certainty of a verdict of yes or no."""
    certainty = "This allows for how hard the items are, and for which students left."
    if values["order_source"] == OrderSource.ROW_ORDER:
        certainty += f" {ROW_ORDER_CAVEAT}"
    size = _describe_interval(values)
    if skills := values["unknown_skills"]:
        size += f" The log cannot tell in {_format_skills(skills)}."
    return size, certainty


def _describe_interval(values: FindingValues) -> str:
    example = values["example"]
    low, high = example["low"], example["high"]
    subject = f"In {quote_name(example['skill'])}, by" if values["skill_count"] > 1 else "By"
    if values["measure"] == TIME:
        bounds = f"{to_relative_change(-high):+z.0%} to {to_relative_change(-low):+z.0%}"
        change = f"solving time very likely changes by {bounds}"
    else:
        bounds = f"{100 * low:+z.1f} to {100 * high:+z.1f} percentage points"
        change = f"the share of right answers very likely changes by {bounds}"
    return f"{subject} attempt {example['opportunity']:,}, {change}."


def _format_scope(values: FindingValues) -> str:
    count, total = len(values["skills"]), values["skill_count"]
    return "" if count == total else f" in {count:,} of {format_count(total, 'skill')}"


def _format_skills(skills: Sequence[str]) -> str:
    return format_list(map(quote_name, skills), max_count=3)


FINDING_DESCRIBERS: dict[str, FindingDescriber] = {
    "learning-only-in-times": _describe_only_in_times,
    "learning-not-detected": _describe_not_detected,
    "learning-detected": _describe_detected,
    "learning-confounded": _describe_unknown,
    "learning-raw": _describe_unknown,
    "learning-too-few-answers": _describe_unknown,
    "learning-unknown": _describe_unknown,
}
