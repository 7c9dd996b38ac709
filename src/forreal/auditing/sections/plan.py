"""The plan section: which ordering policy to use, and how many students it needs."""

import math

import polars as pl

from forreal.auditing.context import AuditContext
from forreal.auditing.findings import Finding, FindingCode, Severity
from forreal.auditing.section import AuditSection, SectionContent
from forreal.auditing.sections.order import FREE_ORDER_THRESHOLD
from forreal.data.problems import has_steps
from forreal.planning.plan import Plan, build_plan, plan_order
from forreal.planning.policy_scores import PolicyScore
from forreal.reporting.html.blocks import Block, Collapsible, FigureBlock, Table
from forreal.reporting.text import guides
from forreal.reporting.text.audit import plan as text
from forreal.reporting.text.audit.common import DETAILS_TITLE
from forreal.reporting.text.plan import (
    describe_assumptions,
    describe_policy,
    describe_recommendation,
)

RMSE_TOLERANCE = 1.5  # an RMSE within this factor of the target is no reason to change a course
MAX_USEFUL_RMSE_RATIO = 0.9  # of a design's RMSE to the present one, for the same students


class PlanCode(FindingCode):
    CHANGE_ORDER = "plan-change-order"
    LITTLE_GAIN = "plan-little-gain"
    MORE_STUDENTS = "plan-more-students"
    TARGET_NEARLY_MET = "plan-target-nearly-met"
    TARGET_MET = "plan-target-met"


def run_analysis(context: AuditContext) -> Plan:
    if has_steps(context.log):
        return plan_order(context.log, context.measure, context.seed)
    return build_plan(context.get_difficulty_data(), context.seed)


def detect_findings(plan: Plan, context: AuditContext) -> list[Finding]:
    # Without corrected difficulties, no policy that sorts by them is advised.
    design = plan.get_design(
        plan.recommended_without_model if plan.identified == "no" else plan.recommended
    )
    rmse = None if plan.current is None else float(plan.current.rmse)
    expected_rmse, fixed_rmse = _predict_rmse(plan, design)
    shuffled_rmse, _ = _predict_rmse(plan, plan.get_design("random"))
    is_shuffle_better = shuffled_rmse < MAX_USEFUL_RMSE_RATIO * expected_rmse
    values = {
        "measure": str(plan.measure),
        "policy": design.policy,
        "students_needed": design.students_needed,
        "student_count": plan.future_student_count,
        "expected_rmse": expected_rmse,
        "shuffled_rmse": shuffled_rmse if is_shuffle_better else None,
        "fixed_order_rmse": fixed_rmse,
        "current_rmse": rmse,
        "target_rmse": plan.precision,
        "item_count": plan.log_item_count,
        "planned_item_count": plan.scenario.items.size,
        "by_problem": plan.is_by_problem,
    }
    if rmse is not None and rmse <= RMSE_TOLERANCE * plan.precision:
        code = PlanCode.TARGET_MET if rmse <= plan.precision else PlanCode.TARGET_NEARLY_MET
        return [Finding(code, Severity.FINE, values)]
    if rmse is not None and context.fixedness < FREE_ORDER_THRESHOLD:
        return [Finding(PlanCode.MORE_STUDENTS, Severity.CAUTION, values)]
    if expected_rmse > MAX_USEFUL_RMSE_RATIO * (fixed_rmse if rmse is None else rmse):
        return [Finding(PlanCode.LITTLE_GAIN, Severity.CAUTION, values)]
    severity = Severity.ACT if rmse is None else Severity.CAUTION
    return [Finding(PlanCode.CHANGE_ORDER, severity, values)]


def _predict_rmse(plan: Plan, design: PolicyScore) -> tuple[float, float]:
    """Return the RMSE of `design` and of a fixed order, for as many students as the log has.

    Sampling variance scales as 1 / students. A fixed order's bias does not, and its sampling
    variance is taken from the random order.
    """
    ratio = plan.scenario.students / plan.future_student_count
    extra_variance = plan.get_design("random").rmse ** 2 * max(ratio - 1, 0)
    fixed_rmse = math.sqrt(plan.get_design("ordered").rmse ** 2 + extra_variance)
    return design.rmse * math.sqrt(ratio), fixed_rmse


def render_content(plan: Plan, context: AuditContext) -> SectionContent:
    from forreal.reporting.plots.plan import plot_plan

    descriptions = [describe_policy(design.policy) for design in plan.designs]
    designs = plan.to_frame().select(
        "policy",
        pl.Series("description", descriptions),
        "rmse",
        "spearman_served",
        "students_needed",
    )
    blocks: list[Block] = [
        SECTION.describe_finding(context.get_findings(SECTION)[0]).action,
        FigureBlock.from_figure(plot_plan(plan), guides.PLAN),
        Table.from_frame(text.TABLE_TITLE, designs.rename(text.TABLE_HEADERS)),
        Collapsible(DETAILS_TITLE, describe_recommendation(plan) + describe_assumptions(plan)),
    ]
    return SectionContent(blocks)


SECTION: AuditSection[Plan] = AuditSection(
    key="plan",
    anchor="plan",
    question=text.QUESTION,
    run_analysis=run_analysis,
    depends_on_order=True,
    needs_known_order=True,
    uses_difficulty_data=True,
    detect_findings=detect_findings,
    finding_describers=text.FINDING_DESCRIBERS,
    finding_priority=20,
    render_content=render_content,
)
