"""Run every registered section on a log, and rank the findings."""

from dataclasses import dataclass

from forreal._utils import progress
from forreal._utils.seeds import check_seed
from forreal.auditing.context import AuditContext
from forreal.auditing.registry import SECTIONS
from forreal.data.log import Log
from forreal.data.measure import validate_measure
from forreal.models.bkt.spec import STANDARD, BktSpec
from forreal.reporting.findings import AuditFinding

MAX_FINDINGS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """A finished audit: every section in `context` has a result or a reason for being skipped."""

    context: AuditContext

    @property
    def skip_reasons(self) -> dict[str, str]:
        reasons = {section.key: self.context.get_skip_reason(section) for section in SECTIONS}
        return {key: reason for key, reason in reasons.items() if reason is not None}

    def describe_top_findings(self) -> list[AuditFinding]:
        """Return up to MAX_FINDINGS findings with their sentences, the most urgent first."""
        pairs = [
            (section, finding)
            for section in SECTIONS
            for finding in self.context.get_findings(section)
        ]
        pairs.sort(key=lambda pair: (pair[1].severity.rank, pair[0].finding_priority))
        return [
            AuditFinding.from_text(
                section.describe_finding(finding),
                tone=finding.severity.value,
                anchor=section.anchor,
                code=finding.code.value,
                values=finding.values,
            )
            for section, finding in pairs[:MAX_FINDINGS]
        ]


def audit_log(
    log: Log, spec: BktSpec = STANDARD, measure: str | None = None, seed: int = 0
) -> Audit:
    """Run the analysis and the rules of every section. `measure` applies to difficulty."""
    check_seed(seed)
    validate_measure(measure)
    context = AuditContext(log, spec, measure, seed)
    with progress.track_task("Auditing", len(SECTIONS)) as advance:
        # The sections that share the mixed model run first, so that it is freed before the rest.
        for section in sorted(SECTIONS, key=lambda section: not section.uses_difficulty_data):
            if not section.uses_difficulty_data:
                context.release_difficulty_data()
            context.get_result(section)
            advance(1)
        for section in SECTIONS:
            context.get_findings(section)
    return Audit(context)
