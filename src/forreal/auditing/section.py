"""The definition of an audit section: an analysis, its rules and its part of the page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from forreal.auditing.findings import Finding
from forreal.reporting.html.blocks import Block
from forreal.reporting.text.audit.common import (
    FindingDescriber,
    FindingText,
    append_order_assumption,
)

if TYPE_CHECKING:
    from forreal.auditing.context import AuditContext

R = TypeVar("R")


@dataclass(frozen=True)
class SectionContent:
    """A section's part of the page. With no `answer`, the section's first finding opens it."""

    blocks: Sequence[Block] = ()
    answer: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class AuditSection(Generic[R]):
    """One entry of the registry, whose analysis has a result of type `R`.

    Attributes
    ----------
    key
        The key in `--json` and in `skipped`.
    anchor
        The HTML id of the page section, to which the findings link.
    question
        The heading. With None, the blocks continue the earlier section of the same `anchor`.
    run_analysis
        Computes the result. An `InputError` skips the section, with its message as the reason.
    is_required
        Whether the user's options ask for this analysis, so that an `InputError` propagates.
    uses_difficulty_data
        Whether `run_analysis` calls `context.get_difficulty_data`. Such sections run first.
    depends_on_order
        Whether the findings depend on the order of attempts. If so, they get the value
        `order_source`, and state any assumption about it.
    needs_known_order
        Whether the section is skipped if the order is unknown.
    detect_findings
        The rules. They return the section's findings, the most important first.
    finding_describers
        The function that generates the sentences of each code.
    finding_priority
        Among findings of equal severity, those of the lowest value come first.
    render_content
        Lays out the result. It imports plots locally, so that only a page loads matplotlib.
    render_skipped
        Given the reason for skipping, returns content to show instead of the default, or None.
    serialize_result
        Converts the result to JSON values. With None, `AuditResult` must have a property named
        `key` that returns a public result, whose `to_dict` is used.
    """

    key: str
    anchor: str
    question: str | None = None

    run_analysis: "Callable[[AuditContext], R]"
    is_required: "Callable[[AuditContext], bool]" = lambda context: False
    uses_difficulty_data: bool = False
    depends_on_order: bool = False
    needs_known_order: bool = False

    detect_findings: "Callable[[R, AuditContext], list[Finding]]" = lambda result, context: []
    finding_describers: Mapping[str, FindingDescriber] = field(default_factory=dict)
    finding_priority: int = 100

    render_content: "Callable[[R, AuditContext], SectionContent]"
    render_skipped: "Callable[[str, AuditContext], SectionContent | None]" = (
        lambda reason, context: None
    )
    serialize_result: Callable[[R], dict[str, Any]] | None = None

    def describe_finding(self, finding: Finding) -> FindingText:
        text = self.finding_describers[finding.code](finding.values)
        if self.depends_on_order:
            return append_order_assumption(text, finding.values["order_source"])
        return text
