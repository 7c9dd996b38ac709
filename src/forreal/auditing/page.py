"""Assemble the audit's page: the findings, then the registered sections."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from forreal.auditing.audit import Audit
from forreal.auditing.context import AuditContext
from forreal.auditing.registry import SECTIONS
from forreal.auditing.section import AuditSection, SectionContent
from forreal.reporting.html.blocks import Block, Code, Page, Section
from forreal.reporting.text.audit import summary as text


def build_audit_page(
    audit: Audit,
    title: str,
    command: str,
    subtitle: str = "",
    extra_sections: Sequence[Section] = (),
) -> Page:
    """Build the report. `command` reproduces it, and `extra_sections` precede the last section."""
    context = audit.context
    *sections, last = _render_sections(context)
    last = _append_blocks(last, [text.describe_provenance(context.seed), Code(command)])
    return Page(
        title,
        subtitle,
        counts=text.format_log_counts(context.log),
        findings=audit.describe_top_findings(),
        sections=[*sections, *extra_sections, last],
    )


def _render_sections(context: AuditContext) -> list[Section]:
    by_anchor: dict[str, Section] = {}
    for section in SECTIONS:
        anchor = section.anchor
        if section.question is not None:
            by_anchor[anchor] = _render_section(section, section.question, context)
        elif not by_anchor[anchor].skipped and (content := _render_content(section, context)):
            by_anchor[anchor] = _append_blocks(by_anchor[anchor], content.blocks)
    return list(by_anchor.values())


def _render_section(section: AuditSection[Any], question: str, context: AuditContext) -> Section:
    content = _render_content(section, context)
    if content is None:
        return Section(
            section.anchor, question, context.get_skip_reason(section) or "", skipped=True
        )
    if content.answer is not None:
        return Section(section.anchor, question, content.answer, content.blocks)
    finding = section.describe_finding(context.get_findings(section)[0])
    blocks = [f"{finding.size} {finding.certainty}", *content.blocks]
    return Section(section.anchor, question, f"{finding.headline}.", blocks)


def _render_content(section: AuditSection[Any], context: AuditContext) -> SectionContent | None:
    if (reason := context.get_skip_reason(section)) is not None:
        return section.render_skipped(reason, context)
    return section.render_content(context.get_result(section), context)


def _append_blocks(section: Section, blocks: Sequence[Block]) -> Section:
    return replace(section, blocks=[*section.blocks, *blocks])
