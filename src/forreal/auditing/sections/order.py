"""The order section: how fixed the item order is."""

from forreal.auditing.context import AuditContext
from forreal.auditing.findings import Finding, FindingCode, Severity
from forreal.auditing.section import AuditSection, SectionContent
from forreal.data.order_source import OrderSource
from forreal.item_difficulty.identifiability import NEARLY_FIXED_THRESHOLD
from forreal.ordering.profile import OrderProfile, compute_order_profile
from forreal.reporting.html.blocks import Collapsible, FigureBlock, Table, format_headers
from forreal.reporting.text import guides
from forreal.reporting.text.audit import order as text
from forreal.reporting.text.audit.common import SINGLE_ITEM_ANSWER
from forreal.reporting.text.ordering import describe_unknown_order_remedy

FREE_ORDER_THRESHOLD = 0.3  # an order with a lower fixedness counts as free
MIN_FREE_REVERSAL_FRACTION = 0.1  # with fewer reversals, items move only in blocks


class OrderCode(FindingCode):
    UNKNOWN = "order-unknown"
    ASSUMED = "order-assumed"
    FIXED = "order-fixed"
    NOT_REORDERED = "order-not-reordered"
    VARIED = "order-varied"
    FREE = "order-free"


def detect_findings(profile: OrderProfile, context: AuditContext) -> list[Finding]:
    if len(profile.items) < 2:
        return []
    source = {"order_source": str(profile.order_source)}
    if profile.order_source is OrderSource.UNKNOWN:
        return [Finding(OrderCode.UNKNOWN, Severity.ACT, source)]
    if profile.order_source is OrderSource.COLUMNS:
        return [Finding(OrderCode.ASSUMED, Severity.CAUTION, source)]
    identifiability = context.identifiability
    assert identifiability.variation is not None
    values = {
        **identifiability.variation.to_dict(),
        "fixedness": context.fixedness,
        "slope": profile.slope,
        "student_count": profile.student_count,
    }
    if context.fixedness >= NEARLY_FIXED_THRESHOLD:
        return [Finding(OrderCode.FIXED, Severity.CAUTION, values)]
    if identifiability.overall.identified == "no":
        return [Finding(OrderCode.NOT_REORDERED, Severity.CAUTION, values)]
    is_free = (
        context.fixedness < FREE_ORDER_THRESHOLD
        and values["reversal_fraction"] >= MIN_FREE_REVERSAL_FRACTION
    )
    code = OrderCode.FREE if is_free else OrderCode.VARIED
    return [Finding(code, Severity.FINE, values)]


def render_content(profile: OrderProfile, context: AuditContext) -> SectionContent:
    from forreal.reporting.plots.order_profile import plot_order_profile

    if len(profile.items) < 2:
        return SectionContent(answer=SINGLE_ITEM_ANSWER)
    if not profile.is_order_known:
        return SectionContent([describe_unknown_order_remedy()])
    figure = FigureBlock.from_figure(plot_order_profile(profile), guides.ORDER)
    table = Table.from_frame(text.TABLE_TITLE, format_headers(profile.to_frame()))
    return SectionContent([figure, Collapsible(text.POSITIONS_TITLE, [table])])


SECTION = AuditSection(
    key="order",
    anchor="order",
    question=text.QUESTION,
    run_analysis=lambda context: compute_order_profile(context.log),
    detect_findings=detect_findings,
    finding_describers=text.FINDING_DESCRIBERS,
    finding_priority=60,
    render_content=render_content,
)
