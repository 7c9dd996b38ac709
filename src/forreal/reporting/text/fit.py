"""Sentences on a fitted student model, and the tables that include them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from forreal._utils.formatting import format_count, format_list
from forreal.errors import get_option_style
from forreal.models.base import BaseFittedModel
from forreal.models.estimates import ModelFit, SelectionResult, drop_empty_columns

MAX_DETAILED_SKILLS = 3  # up to this many are printed with their intervals and selections

_FLAG_DESCRIPTIONS = {
    "thin": "too few students or answers to trust the estimates",
    "no-learning": "the answers are consistent with no learning at all",
    "two-optima": "quite different parameters fit about equally well",
    "boundary": "an estimate lies on the edge of its range",
}
_STOP_DESCRIPTIONS = {  # by whether the optimizer converged
    True: "the likelihood stopped rising",
    False: "the limit on steps was reached",
}


def describe_fit(fit: ModelFit) -> list[str]:
    skills = fit.skills
    answers = format_count(int(skills["answers"].sum()), "answer")
    sentences = [
        f"The model {fit.model_name}, fitted to {answers} in {format_count(len(skills), 'skill')}."
    ]
    if fit.log_likelihood is not None:
        criteria = "" if fit.aic is None else f", AIC {fit.aic:,.1f}, BIC {fit.bic:,.1f}"
        sentences.append(f"Log-likelihood {fit.log_likelihood:z,.3f}{criteria}.")
    if fit.selections:
        sentences += _describe_selections(fit)
    if not fit.effects.is_empty() and (item_count := fit.effects["item"].drop_nulls().n_unique()):
        items = format_count(item_count, fit.item_column)
        sentences.append(f"{_format_json_output()} lists the values for {items}.")
    sentences += describe_flags(skills)
    if (skills["students"] < fit.unshrunk_student_count).any():
        sentences.append(
            f"For predictions, a skill with under {fit.unshrunk_student_count} students leans on "
            "the others, so a saved model's values differ from these."
        )
    if unconverged_count := int(skills["converged"].not_().sum()):
        skill_count = format_count(unconverged_count, "skill")
        sentences.append(f"The search ran out of steps in {skill_count}.")
    return sentences


def describe_flags(skills: pl.DataFrame) -> list[str]:
    """Return a sentence for each flag in the `flags` column of a table of skills."""
    counts = Counter(skills["flags"].explode(empty_as_null=True))
    return [
        f"Flagged {flag} ({format_count(counts[flag], 'skill')}): {description}."
        for flag, description in _FLAG_DESCRIPTIONS.items()
        if counts[flag]
    ]


def describe_model(model: BaseFittedModel) -> str:
    if (sizes := model.get_training_sizes()) is None:
        return f"The model {model.name}."
    return f"The model {model.name}, with parameters for {format_count(len(sizes), 'skill')}."


def describe_tracker(student_count: int, model_name: str) -> str:
    return f"Tracker of {format_count(student_count, 'student')}, with the model {model_name}."


def build_fit_frame(fit: ModelFit) -> pl.DataFrame:
    """Return the table of skills, with the stop reason and the selection as sentences."""
    skills = fit.skills
    stopped = skills["converged"].replace_strict(_STOP_DESCRIPTIONS, return_dtype=pl.String)
    selections = map(fit.selections.get, skills["skill"] if fit.selections else [])
    why = [selection and _describe_selection(selection) for selection in selections]
    frame = skills.select(pl.exclude("flags"), stopped.alias("stopped"), "flags")
    return drop_empty_columns(frame.with_columns(why=pl.Series(why)) if why else frame)


def build_fit_summary_frame(fit: ModelFit) -> pl.DataFrame:
    names = fit.parameter_names
    if len(fit.skills) > MAX_DETAILED_SKILLS or not names:
        model = ["model"] if fit.selections else []
        return fit.skills.select("skill", *model, "students", *names, "flags")
    rows = [
        (row["skill"], name, row[name], row[f"{name}_low"], row[f"{name}_high"])
        for row in fit.skills.iter_rows(named=True)
        for name in names
        if row[name] is not None
    ]
    columns = ["skill", "parameter", "estimate", "95% low", "95% high"]
    return pl.DataFrame(rows, columns, orient="row")


def build_skill_entries(fit: ModelFit) -> list[dict[str, Any]]:
    """Return the rows of `build_fit_frame` without nulls, and with the intervals nested."""
    entries, names = [], fit.parameter_names
    for row in build_fit_frame(fit).iter_rows(named=True):
        intervals: Mapping[str, list[float | None]] = {
            name: [row.pop(f"{name}_low", None), row.pop(f"{name}_high", None)] for name in names
        }
        entry = {key: value for key, value in row.items() if value is not None}
        entry["intervals"] = {name: intervals[name] for name in names if name in entry}
        entries.append(entry)
    return entries


def _describe_selections(fit: ModelFit) -> list[str]:
    if len(fit.skills) <= MAX_DETAILED_SKILLS:
        return [
            f"For {skill}, auto chose {model}: {_describe_selection(fit.selections[skill])}."
            for skill, model in fit.skills.select("skill", "model").iter_rows()
        ]
    features = Counter(feature for model in fit.skills["model"] for feature in model.split("+"))
    counts = format_list(f"{name} for {count:,}" for name, count in features.most_common())
    return [f"By AIC, auto chose {counts}. {_format_json_output()} says why for each."]


def _describe_selection(selection: SelectionResult) -> str:
    clauses = [f"{name} lowered AIC by {-change:,.1f}" for name, change in selection.added.items()]
    if rejected := selection.rejected:
        closest = min(rejected, key=rejected.__getitem__)
        detail = f"{rejected[closest]:+z,.1f}"
        if len(rejected) > 1:
            detail = f"{closest} came closest, at {detail}"
        subject = "it" if clauses else "AIC"
        clauses.append(f"{format_list(rejected)} did not lower {subject} ({detail})")
    return "; ".join(clauses) or "the answers allow no further feature"


def _format_json_output() -> str:
    return "--json" if get_option_style() == "flag" else "to_dict()"
