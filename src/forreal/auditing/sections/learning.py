"""The learning section: the learning curves, which alone decide its finding, and the BKT fit."""

from typing import Any

import polars as pl

from forreal.auditing.context import AuditContext
from forreal.auditing.findings import Finding, FindingCode, Severity
from forreal.auditing.section import AuditSection, SectionContent
from forreal.auditing.sections import order as order_section
from forreal.curves.estimation import Curves, Reason, estimate_curves
from forreal.data.measure import CORRECT, TIME
from forreal.models.bkt.fit import BktFit, fit_log
from forreal.models.bkt.spec import STANDARD
from forreal.reporting.html.blocks import Block, Collapsible, FigureBlock, Table, format_headers
from forreal.reporting.text.audit import learning as text
from forreal.reporting.text.curves import describe_curve_method, describe_verdicts
from forreal.reporting.text.fit import describe_flags

_NO_LEARNING_FLAG = "no-learning"  # of the BKT fit


class LearningCode(FindingCode):
    ONLY_IN_TIMES = "learning-only-in-times"
    NOT_DETECTED = "learning-not-detected"
    DETECTED = "learning-detected"
    CONFOUNDED = "learning-confounded"
    RAW = "learning-raw"
    TOO_FEW_ANSWERS = "learning-too-few-answers"
    UNKNOWN = "learning-unknown"


_UNKNOWN_CODES: dict[str, LearningCode] = {
    Reason.FIXED_ORDER: LearningCode.CONFOUNDED,
    Reason.RAW_RISE: LearningCode.RAW,
    Reason.RAW_NO_RISE: LearningCode.RAW,
    Reason.TOO_FEW_STUDENTS: LearningCode.TOO_FEW_ANSWERS,
    Reason.TOO_FEW_OPPORTUNITIES: LearningCode.TOO_FEW_ANSWERS,
    Reason.NO_VARIATION: LearningCode.TOO_FEW_ANSWERS,
}


def detect_findings(curves: Curves, context: AuditContext) -> list[Finding]:
    if (time_curves := _get_improving_time_curves(curves, context)) is not None:
        values = _summarize_skills(time_curves, _select_skills(time_curves, "yes"))
        return [Finding(LearningCode.ONLY_IN_TIMES, Severity.CAUTION, values)]
    if (skills := _select_skills(curves, "no")).height:
        values = _summarize_skills(curves, skills)
        return [Finding(LearningCode.NOT_DETECTED, Severity.CAUTION, values)]
    if (skills := _select_skills(curves, "yes")).height:
        is_majority = 2 * int(skills["attempts"].sum()) >= int(curves.skills["attempts"].sum())
        severity = Severity.FINE if is_majority else Severity.CAUTION
        return [Finding(LearningCode.DETECTED, severity, _summarize_skills(curves, skills))]
    attempts = curves.skills.group_by("reason").agg(pl.col("attempts").sum())
    reason = attempts.sort("attempts", "reason")["reason"][-1]
    values = _summarize_skills(curves, curves.skills.filter(pl.col("reason") == reason))
    return [Finding(_UNKNOWN_CODES.get(reason, LearningCode.UNKNOWN), Severity.CAUTION, values)]


def find_confounded_skills(context: AuditContext) -> list[str]:
    """Return the fitted skills whose order is nearly fixed, which confounds `learn`."""
    fit = context.get_result(SECTION)
    if fit is None or context.get_result(order_section.SECTION) is None:
        return []
    fitted = set(fit.skills["skill"])
    return [skill for skill in context.identifiability.nearly_fixed_skills if skill in fitted]


def flag_learn_rates(context: AuditContext) -> dict[str, str]:
    """Return `contradicted` or `unverified` by skill, where no curve supports `learn`."""
    fit, curves = context.get_result(SECTION), context.get_result(CURVES_SECTION)
    if fit is None:
        return {}
    verdicts = {}
    if curves is not None and curves.measure == CORRECT:
        verdicts = dict(curves.skills.select("skill", "learning").rows())
    flags = {}
    for skill, fit_flags in fit.skills.select("skill", "flags").rows():
        verdict = verdicts.get(skill, "unknown")
        if verdict == "unknown" or "thin" in fit_flags:
            flags[skill] = "unverified"
        elif (verdict == "no") != (_NO_LEARNING_FLAG in fit_flags):
            flags[skill] = "contradicted"
    return flags


def _select_skills(curves: Curves, verdict: str) -> pl.DataFrame:
    return curves.skills.filter(pl.col("learning") == verdict)


def _summarize_skills(curves: Curves, skills: pl.DataFrame) -> dict[str, Any]:
    """Return the values of a finding about `skills`, with the most practiced as its example."""
    skills = skills.sort("attempts", descending=True, maintain_order=True)
    return {
        "measure": curves.measure,
        "order_source": str(curves.order_source),
        "skill_count": curves.skills.height,
        "learned_skill_count": _select_skills(curves, "yes").height,
        "unknown_skills": _select_skills(curves, "unknown")["skill"].to_list(),
        "skills": skills["skill"].to_list(),
        "example": skills.row(0, named=True),
    }


def _get_improving_time_curves(curves: Curves, context: AuditContext) -> Curves | None:
    """Return the curves of the solving times if they show learning and the answers show none."""
    if context.measure or curves.measure == TIME or _select_skills(curves, "yes").height:
        return None
    time_curves = context.get_result(_TIME_CURVES_SECTION)
    return time_curves if time_curves and _select_skills(time_curves, "yes").height else None


def render_curves(curves: Curves, context: AuditContext) -> SectionContent:
    from forreal.reporting.plots.curves import plot_curves

    time_curves = _get_improving_time_curves(curves, context)
    blocks: list[Block] = []
    for shown in [curves] if time_curves is None else [time_curves, curves]:
        if shown.points.height:
            blocks.append(
                FigureBlock.from_figure(plot_curves(shown), text.CURVE_GUIDES[shown.measure])
            )
        table = shown.skills.select(
            "skill", "students", "learning", "reason", "gain", "low", "high"
        )
        table = table.sort("students", descending=True, maintain_order=True)
        details = [*describe_verdicts(shown), *describe_curve_method(shown)]
        blocks.append(Table.from_frame(text.CURVE_TITLES[shown.measure], table))
        blocks.append(Collapsible(text.CURVE_DETAILS_TITLE, details))
    return SectionContent(blocks)


def render_fit(fit: BktFit, context: AuditContext) -> SectionContent:
    from forreal.reporting.plots.fit import plot_fit

    # The fit's own claim that there is no learning gives way to the curves' flags.
    skills = fit.skills.with_columns(pl.col("flags").list.filter(pl.element() != _NO_LEARNING_FLAG))
    parameters, learn_flags = fit.parameter_names, flag_learn_rates(context)
    labels = ["skill", "model"] if fit.spec.auto else ["skill"]
    support = pl.col("skill").replace_strict(learn_flags, default="agrees", return_dtype=pl.String)
    estimates = skills.select(
        *labels, "students", "answers", *parameters, support.alias("curve"), "flags"
    ).sort("answers", descending=True, maintain_order=True)
    bounds = [f"{name}{suffix}" for name in parameters for suffix in ("", "_low", "_high")]
    intervals = format_headers(skills.select("skill", *bounds, "log_likelihood", "converged"))
    blocks: list[Block] = [
        text.describe_model(fit.model_name),
        *text.describe_learn_flags(learn_flags),
        *text.describe_confounding(find_confounded_skills(context), skills.height),
        FigureBlock.from_figure(plot_fit(fit), text.FIT_GUIDE),
        Table.from_frame(text.SKILLS_TITLE, estimates),
        *describe_flags(skills),
        Collapsible(text.INTERVALS_TITLE, [Table.from_frame(text.ESTIMATES_TITLE, intervals)]),
    ]
    return SectionContent(blocks)


CURVES_SECTION: AuditSection[Curves] = AuditSection(
    key="curves",
    anchor="learning",
    question=text.QUESTION,
    run_analysis=lambda context: estimate_curves(context.log, context.measure),
    detect_findings=detect_findings,
    finding_describers=text.FINDING_DESCRIBERS,
    finding_priority=30,
    render_content=render_curves,
)
# Not in the registry, so that it runs only if the answers show no learning.
_TIME_CURVES_SECTION: AuditSection[Curves] = AuditSection(
    key="time_curves",
    anchor="learning",
    run_analysis=lambda context: estimate_curves(context.log, TIME),
    render_content=render_curves,
)
SECTION: AuditSection[BktFit] = AuditSection(
    key="fit",
    anchor="learning",
    run_analysis=lambda context: fit_log(context.log, context.spec),
    needs_known_order=True,
    is_required=lambda context: context.spec != STANDARD,
    render_content=render_fit,
    render_skipped=lambda reason, context: SectionContent([text.describe_skipped_fit(reason)]),
)
