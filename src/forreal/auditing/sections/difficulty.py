"""The difficulty section: item difficulty, naive and corrected."""

from typing import Any

import polars as pl

from forreal.auditing.context import AuditContext
from forreal.auditing.findings import Finding, FindingCode, Severity
from forreal.auditing.section import AuditSection, SectionContent
from forreal.data.measure import TIME
from forreal.data.problems import has_steps
from forreal.item_difficulty.bias import (
    MIN_RANKED_ATTEMPTS,
    MIN_RANKED_ITEMS,
    center_by_group,
    rank_items,
)
from forreal.item_difficulty.estimation import Difficulty, estimate_difficulty
from forreal.item_difficulty.variation import Reason
from forreal.reporting.html.blocks import Block, Collapsible, FigureBlock, Table, format_headers
from forreal.reporting.text import guides
from forreal.reporting.text.audit import difficulty as text
from forreal.reporting.text.audit.common import DETAILS_TITLE, SINGLE_ITEM_ANSWER
from forreal.reporting.text.difficulty import summarize_difficulty

MIN_RESIDUAL_DF = 10  # first attempts beyond one per student and one per item
NOTABLE_BIAS = 0.2  # as a fraction of the sd of the item difficulties
MIN_CAUSE_RATIO = 1 / 3  # of the largest cause's sd; a smaller cause is not named
MIN_SMALL_CLASS_ATTEMPTS = 5


class DifficultyCode(FindingCode):
    UNIDENTIFIED = "difficulty-unidentified"
    TOO_FEW_ATTEMPTS = "difficulty-too-few-attempts"
    IMPRECISE = "difficulty-imprecise"
    UNBIASED = "difficulty-unbiased"
    BIASED = "difficulty-biased"


def detect_findings(difficulty: Difficulty, context: AuditContext) -> list[Finding]:
    bias, counts, items = difficulty.bias, difficulty.counts, difficulty.items
    if items.height < 2:
        return []
    values: dict[str, Any] = {
        "measure": str(difficulty.measure),
        "has_steps": has_steps(context.log),
    }
    if bias is None:
        values["reason"] = str(difficulty.reason or Reason.FIXED_ORDER)
        return [Finding(DifficultyCode.UNIDENTIFIED, Severity.ACT, values)]
    min_attempts = _choose_min_attempts(items)
    measured = set(items.filter(pl.col("attempts") >= min_attempts)["item"])
    residual_df = counts.attempt_count - counts.student_count - items["naive"].count()
    if residual_df < MIN_RESIDUAL_DF or len(measured) < 2:
        values["attempt_count"] = counts.attempt_count
        return [Finding(DifficultyCode.TOO_FEW_ATTEMPTS, Severity.CAUTION, values)]

    shift, causes = _measure_shift(difficulty)
    values |= {
        "identified": str(difficulty.identified),
        "bias_rms": bias.rms,
        "shift_rms": shift,
        "causes": causes,
        "standard_error": bias.rms_standard_error,
        "difficulty_sd": bias.item_sd,
        "item_count": items.height,
        "ranked_item_count": bias.item_count,
    }
    if bias.has_wide_errors and bias.rms_standard_error > shift / 2:
        return [Finding(DifficultyCode.IMPRECISE, Severity.CAUTION, values)]
    if shift < NOTABLE_BIAS * bias.item_sd:
        values["has_scale_difference"] = bias.rms >= NOTABLE_BIAS * bias.item_sd
        return [Finding(DifficultyCode.UNBIASED, Severity.FINE, values)]
    changes = difficulty.rank_changes(items.height).iter_rows(named=True)
    values["largest_rank_change"] = next((row for row in changes if row["item"] in measured), None)
    return [Finding(DifficultyCode.BIASED, Severity.ACT, values)]


def _measure_shift(difficulty: Difficulty) -> tuple[float, list[str]]:
    """Return the sd of the bias that misjudges the ranked items, and its causes, largest first.

    For answers only learning and drop-out count. The rest is the difference in scale between
    marginal and conditional logits, which a random order has too.
    """
    items = rank_items(difficulty.items)
    parts = {cause: center_by_group(items, cause) for cause in ("learning", "drop_out")}
    shift = parts["learning"] + parts["drop_out"]
    if difficulty.measure == TIME:
        bias = center_by_group(items, "naive") - center_by_group(items, "corrected")
        parts["other"], shift = bias - shift, bias
    sizes = {cause: float(part.std()) for cause, part in parts.items()}
    causes = [cause for cause in sizes if sizes[cause] >= MIN_CAUSE_RATIO * max(sizes.values())]
    return float(shift.std()), sorted(causes, key=lambda cause: -sizes[cause])


def _choose_min_attempts(items: pl.DataFrame) -> int:
    """Return the number of attempts from which an item is ranked. A small class needs fewer."""
    frequent_count = (items["attempts"] >= MIN_RANKED_ATTEMPTS).sum()
    return MIN_RANKED_ATTEMPTS if frequent_count >= MIN_RANKED_ITEMS else MIN_SMALL_CLASS_ATTEMPTS


def _render_item_tables(difficulty: Difficulty, skill_count: int) -> list[Block]:
    """Return the table of the ranked items, and a collapsed one of the rest, sorted by name."""
    items = difficulty.items.select(_select_columns(difficulty, skill_count))
    min_attempts = _choose_min_attempts(items)
    is_ranked = pl.col("attempts") >= min_attempts
    blocks: list[Block] = []
    if (ranked := items.filter(is_ranked)).height:
        blocks.append(Table.from_frame(text.TABLE_TITLES[difficulty.measure], ranked))
    if (rare := items.filter(~is_ranked)).height:
        table = Table.from_frame(text.RARE_TABLE_TITLE, rare.sort("item"))
        blocks.append(Collapsible(text.format_rare_title(rare.height, min_attempts), [table]))
    return blocks


def render_content(difficulty: Difficulty, context: AuditContext) -> SectionContent:
    from forreal.reporting.plots.bias import plot_bias
    from forreal.reporting.plots.difficulty import plot_difficulty

    is_corrected = difficulty.bias is not None
    guide = guides.DIFFICULTY if is_corrected else guides.NAIVE_DIFFICULTY
    if is_corrected and difficulty.measure != TIME:
        guide += f" {guides.LOGIT_SCALE}"
    blocks: list[Block] = [
        FigureBlock.from_figure(
            plot_difficulty(difficulty), f"{guide} {guides.DIFFICULTY_SCALES[difficulty.measure]}"
        ),
        *_render_item_tables(difficulty, context.log.skill.count),
    ]
    if is_corrected:
        figure = FigureBlock.from_figure(plot_bias(difficulty), guides.BIAS)
        table = Table.from_frame(text.RANK_CHANGES_TITLE, format_headers(difficulty.rank_changes()))
        blocks.append(Collapsible(text.BIAS_TITLE, [figure, table]))
    # The audit leaves claims about learning to the curves.
    details = summarize_difficulty(difficulty, include_gain=False)
    blocks.append(Collapsible(DETAILS_TITLE, details))
    return SectionContent(blocks, SINGLE_ITEM_ANSWER if difficulty.items.height < 2 else None)


def _select_columns(difficulty: Difficulty, skill_count: int) -> list[str]:
    columns = ["item", "skill"] if skill_count > 1 else ["item"]
    columns += ["attempts", "naive"]
    if difficulty.bias is not None:
        columns += ["corrected", "low", "high"]
    if difficulty.counts.group_count > 1:
        columns.append("group")
    return columns


SECTION = AuditSection(
    key="difficulty",
    anchor="difficulty",
    question=text.QUESTION,
    run_analysis=lambda context: estimate_difficulty(context.get_difficulty_data()),
    is_required=lambda context: context.measure is not None,
    uses_difficulty_data=True,
    depends_on_order=True,
    detect_findings=detect_findings,
    finding_describers=text.FINDING_DESCRIBERS,
    finding_priority=10,
    render_content=render_content,
)
