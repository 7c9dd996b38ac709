"""The outcome of testing one claim of a paper. Its wording is in `reporting/text/papers_*.py`."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


@dataclass(frozen=True, eq=False)
class Claim:
    code: StrEnum
    holds: bool
    values: Mapping[str, Any]  # the measurements, and the thresholds that decided `holds`
