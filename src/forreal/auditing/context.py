"""The state of one audit: its inputs, shared intermediates and the sections' results."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from forreal.auditing.findings import Finding
from forreal.auditing.section import AuditSection, R
from forreal.data.log import Log
from forreal.data.order_source import OrderSource, detect_order_source
from forreal.errors import InputError
from forreal.item_difficulty.identifiability import Identifiability, assess_identifiability
from forreal.item_difficulty.preparation import DifficultyData, prepare_difficulty_data
from forreal.models.bkt.spec import BktSpec
from forreal.ordering.fixedness import compute_excess_fixedness
from forreal.reporting.text.audit.common import UNKNOWN_ORDER_REASON


class AuditContext:
    """Computes each intermediate, result and list of findings once, on first use."""

    def __init__(self, log: Log, spec: BktSpec, measure: str | None, seed: int) -> None:
        self.log = log
        self.spec = spec
        self.measure = measure
        self.seed = seed
        self._difficulty_data: DifficultyData | None = None
        self._results: dict[str, Any] = {}
        self._skip_reasons: dict[str, str] = {}
        self._findings: dict[str, list[Finding]] = {}

    @cached_property
    def identifiability(self) -> Identifiability:
        """Whether the item order separates difficulty from learning. The log must have items."""
        return assess_identifiability(self.log)

    @cached_property
    def order_source(self) -> OrderSource:
        return detect_order_source(self.log)

    @cached_property
    def fixedness(self) -> float:
        """How fixed the item order is, from 0 for a shuffle to 1. The log must have items."""
        return compute_excess_fixedness(self.log, float(self.identifiability.overall.fixedness))

    def get_difficulty_data(self) -> DifficultyData:
        """Return the first attempts, which cache the mixed model that is fitted to them."""
        if self._difficulty_data is None:
            self._difficulty_data = prepare_difficulty_data(self.log, self.measure)
        return self._difficulty_data

    def release_difficulty_data(self) -> None:
        """Free the first attempts and the mixed model, to lower peak memory."""
        self._difficulty_data = None

    def get_result(self, section: AuditSection[R]) -> R | None:
        """Return the result of the analysis of `section`, or None if it is skipped."""
        if section.key not in self._results:
            self._results[section.key] = self._run_analysis(section)
        result: R | None = self._results[section.key]
        return result

    def get_skip_reason(self, section: AuditSection[Any]) -> str | None:
        """Return why the log does not allow the analysis of `section`, or None if it does."""
        return self._skip_reasons[section.key] if self.get_result(section) is None else None

    def get_findings(self, section: AuditSection[Any]) -> list[Finding]:
        """Return the findings of `section`. A skipped section has none."""
        if section.key not in self._findings:
            result = self.get_result(section)
            findings = [] if result is None else section.detect_findings(result, self)
            if section.depends_on_order:
                source = {"order_source": str(self.order_source)}
                findings = [
                    replace(finding, values={**finding.values, **source}) for finding in findings
                ]
            self._findings[section.key] = findings
        return self._findings[section.key]

    def _run_analysis(self, section: AuditSection[R]) -> R | None:
        if section.needs_known_order and self.order_source is OrderSource.UNKNOWN:
            self._skip_reasons[section.key] = UNKNOWN_ORDER_REASON
            return None
        try:
            return section.run_analysis(self)
        except InputError as error:
            if section.is_required(self):
                raise
            self._skip_reasons[section.key] = str(error)
            return None
