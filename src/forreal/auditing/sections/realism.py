"""The realism section: Monte Carlo tests of the models of answers and of solving times."""

from typing import Any

import polars as pl

from forreal.auditing.context import AuditContext
from forreal.auditing.findings import Finding, FindingCode, Severity
from forreal.auditing.section import AuditSection, SectionContent
from forreal.data.measure import TIME
from forreal.errors import InputError
from forreal.model_checking.causes import Cause
from forreal.model_checking.check import check_log
from forreal.model_checking.results import ModelCheck
from forreal.models.bkt.family import BktEstimator
from forreal.reporting.check_values import encode_evidence, encode_test_result
from forreal.reporting.html.blocks import Block, Collapsible, FigureBlock, Table, format_headers
from forreal.reporting.text import guides
from forreal.reporting.text.audit import realism as text
from forreal.reporting.text.audit.common import DETAILS_TITLE
from forreal.reporting.text.check import build_check_frame, describe_check

MAX_PLOTTED_SKILLS = 3

# The BKT feature that models each cause of misfit.
_FEATURE_BY_CAUSE = {
    Cause.STUDENT_DIFFERENCES: "ability",
    Cause.FORGETTING: "forget",
    Cause.LEARNING_CURVE: "position",
    Cause.ITEM_DIFFERENCES: "item-difficulty",
    Cause.ITEMS_OR_LEARNING_CURVE: "item-difficulty",
}


class RealismCode(FindingCode):
    UNTESTED = "realism-untested"
    NOT_REJECTED = "realism-not-rejected"
    REJECTED = "realism-rejected"


def run_check(context: AuditContext) -> ModelCheck:
    """Test the answers, or the solving times of a log without answers."""
    return check_log(context.log, BktEstimator(context.spec), seed=context.seed)


def run_time_check(context: AuditContext) -> ModelCheck:
    """Test the solving times of a log whose main check tests the answers."""
    if not (context.log.has_answers and context.log.has_times):
        raise InputError("A second check is for logs with both answers and solving times.")
    return check_log(context.log, measure=TIME, seed=context.seed)


def detect_findings(check: ModelCheck, context: AuditContext) -> list[Finding]:
    tested, rejected = check.tested, check.rejected
    values: dict[str, Any] = {
        "measure": str(check.measure),
        "skill_count": len(check.skill_results),
        "tested_skill_count": len(tested),
        "rejected_skill_count": len(rejected),
    }
    if not tested:
        values["tests"] = [encode_test_result(result) for result in check.skill_results]
        return [Finding(RealismCode.UNTESTED, Severity.CAUTION, values)]
    if not rejected:
        if len(check.skill_results) == 1:
            values["test"] = encode_test_result(tested[0])
        return [Finding(RealismCode.NOT_REJECTED, Severity.FINE, values)]

    strongest = rejected[0]
    evidence = strongest.evidence[0]
    values["test"] = encode_test_result(strongest)
    values["evidence"] = encode_evidence(evidence)
    if check.measure != TIME:
        values["suggested_feature"] = _FEATURE_BY_CAUSE.get(evidence.cause)
    return [Finding(RealismCode.REJECTED, Severity.CAUTION, values)]


def render_content(check: ModelCheck, context: AuditContext) -> SectionContent:
    details = Collapsible(DETAILS_TITLE, [text.METHOD_DESCRIPTION, *describe_check(check)])
    return SectionContent([*_render_skill_results(check), details])


def render_time_content(check: ModelCheck, context: AuditContext) -> SectionContent:
    # The second check has no finding in the report: the same rules only supply its title.
    finding = detect_findings(check, context)[0]
    title = text.format_time_check_title(text.FINDING_DESCRIBERS[finding.code](finding.values))
    blocks = [*describe_check(check), *_render_skill_results(check)]
    return SectionContent([Collapsible(title, blocks)])


def _render_skill_results(check: ModelCheck) -> list[Block]:
    from forreal.reporting.plots.check_curves import plot_check_curves
    from forreal.reporting.plots.check_overview import plot_check_overview

    by_size = sorted(check.tested, key=lambda result: -result.metadata.answer_count)
    curves: list[Block] = [
        FigureBlock.from_figure(plot_check_curves(result), guides.CHECK_CURVES)
        for result in (check.rejected or by_size)[:MAX_PLOTTED_SKILLS]
        if result.curves
    ]
    if len(check.skill_results) == 1:
        return curves
    blocks: list[Block] = []
    if check.tested:
        overview = FigureBlock.from_figure(plot_check_overview(check), guides.CHECK_OVERVIEW)
        blocks += [overview, *curves[:1]]
    if other_curves := curves[1:]:
        blocks.append(Collapsible(text.format_more_skills_title(len(other_curves)), other_curves))
    return [*blocks, _render_table(check)]


def _render_table(check: ModelCheck) -> Table:
    frame = build_check_frame(check).sort(
        "q_value", "students", descending=[False, True], nulls_last=True
    )
    frame = frame.with_columns(cause=pl.coalesce("cause", "note")).select(
        "skill", "students", "distinguishable", "cause", "p_value", "q_value", "realism_auc"
    )
    title = text.TIME_TABLE_TITLE if check.measure == TIME else text.TABLE_TITLE
    return Table.from_frame(title, format_headers(frame.rename(text.TABLE_HEADERS)))


SECTION: AuditSection[ModelCheck] = AuditSection(
    key="check",
    anchor="realism",
    question=text.QUESTION,
    run_analysis=run_check,
    depends_on_order=True,
    needs_known_order=True,
    detect_findings=detect_findings,
    finding_describers=text.FINDING_DESCRIBERS,
    finding_priority=40,
    render_content=render_content,
)

TIME_SECTION = AuditSection(
    key="time_check",
    anchor=SECTION.anchor,
    run_analysis=run_time_check,
    needs_known_order=True,
    render_content=render_time_content,
)
