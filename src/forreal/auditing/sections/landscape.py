"""The likelihood landscape of one skill and of its replicates, within the realism section."""

import polars as pl

from forreal.auditing.context import AuditContext
from forreal.auditing.section import AuditSection, SectionContent
from forreal.auditing.sections import learning, realism
from forreal.errors import InputError
from forreal.model_checking.landscapes.landscapes import LandscapeComparison, compute_landscapes
from forreal.reporting.html.blocks import Block, Collapsible, FigureBlock
from forreal.reporting.text import guides
from forreal.reporting.text.audit import realism as text

REPLICATE_COUNT = 12
MAX_ANSWER_COUNT = 100_000  # a larger skill would take longer than all the other sections


def run_analysis(context: AuditContext) -> LandscapeComparison:
    """Compute the landscape of the largest skill with at most MAX_ANSWER_COUNT answers."""
    fit = context.get_result(learning.SECTION)
    if fit is None:
        raise InputError("A likelihood landscape needs right and wrong answers.")
    candidates = fit.skills.filter(pl.col("answers") <= MAX_ANSWER_COUNT)
    if candidates.is_empty():
        raise InputError(
            "To stay quick, the audit maps the likelihood only for a skill with up to "
            f"{MAX_ANSWER_COUNT:,} answers. Run `forreal landscape` for a larger one."
        )
    skill = candidates.sort("answers", "log_likelihood")["skill"][-1]
    landscapes = compute_landscapes(
        context.log, skill, replicate_count=REPLICATE_COUNT, seed=context.seed
    )
    return landscapes.compare_with_replicates(landscapes.skills[0])


def render_content(comparison: LandscapeComparison, context: AuditContext) -> SectionContent:
    from forreal.reporting.plots.landscape import plot_landscape

    blocks: list[Block] = []
    fit = context.get_result(learning.SECTION)
    if fit is not None and fit.skills.height > 1:
        blocks.append(text.describe_landscape_limit(MAX_ANSWER_COUNT))
    for kind, guide in guides.LANDSCAPES.items():
        blocks.append(FigureBlock.from_figure(plot_landscape(comparison, kind), guide))
    return SectionContent([Collapsible(text.LANDSCAPES_TITLE, blocks)])


def render_skipped(reason: str, context: AuditContext) -> SectionContent | None:
    """Show the reason, unless the learning section already says that there is no fit."""
    return None if context.get_result(learning.SECTION) is None else SectionContent([reason])


SECTION = AuditSection(
    key="landscape",
    anchor=realism.SECTION.anchor,
    run_analysis=run_analysis,
    needs_known_order=True,
    render_content=render_content,
    render_skipped=render_skipped,
    serialize_result=lambda comparison: comparison.observed.to_dict(),
)
