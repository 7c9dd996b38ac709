"""Sentences on the audit as a whole."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from forreal._utils.formatting import format_count, format_list
from forreal.data.log import Log
from forreal.reporting.findings import AuditFinding
from forreal.reporting.text.ordering import ORDER_ASSUMPTIONS
from forreal.version import __version__


def describe_audit(findings: Sequence[AuditFinding], skip_reasons: Mapping[str, str]) -> list[str]:
    """Return the lines that a terminal shows."""
    lines = []
    for rank, finding in enumerate(findings, 1):
        lines += [f"{rank}. {finding.headline}.", f"   {finding.size}", f"   {finding.action}"]
    # A terminal omits `certainty`, which states these assumptions on the page.
    sources = {finding.values.get("order_source") for finding in findings}
    lines += [text for source, text in ORDER_ASSUMPTIONS.items() if source in sources]
    return lines + [f"Skipped {key}. {reason}" for key, reason in skip_reasons.items()]


def format_title(input_paths: Sequence[Path]) -> str:
    names = format_list((path.name for path in input_paths), max_count=3)
    return f"Audit of {names or 'a student log'}"


def format_log_counts(log: Log) -> list[str]:
    counts = {
        "student": log.student.count,
        "item": 0 if log.item is None else log.item.count,
        "skill": log.skill.count,
        "attempt": log.attempt_count,
    }
    return [format_count(count, noun) for noun, count in counts.items() if count]


def describe_provenance(seed: int) -> str:
    """Return the sentence that introduces the command line."""
    return f"Made by forreal {__version__} with seed {seed}, by:"
