"""A finding: a code, a severity and the values that support it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Severity(StrEnum):
    """How urgent a finding is, in descending order."""

    ACT = "act"
    CAUTION = "caution"
    FINE = "fine"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class FindingCode(StrEnum):
    """Base class of each section's codes. They appear in `--json`, so a value must not change."""


@dataclass(frozen=True)
class Finding:
    """The outcome of a rule. Its sentences are generated from `code` and `values` alone.

    `values` holds plain JSON values. It is published, so it must hold no student id.
    """

    code: FindingCode
    severity: Severity
    values: Mapping[str, Any]
