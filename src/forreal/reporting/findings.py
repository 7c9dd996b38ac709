"""A finding together with its sentences, as the report and the Python API show it."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Self

from forreal.reporting.text.audit.common import FindingText


@dataclass(frozen=True)
class AuditFinding:
    """One finding of an audit.

    Attributes
    ----------
    tone
        The severity: `act`, `caution` or `fine`.
    headline, size, certainty, action
        What was found, how big it is, how sure it is, and what to do.
    anchor
        The HTML id of the report section that shows the evidence.
    code
        A stable identifier, such as `difficulty-biased`. Programs should test this, not the text.
    values
        The numbers and names behind the sentences, as plain JSON values.
    """

    tone: str
    headline: str
    size: str
    certainty: str
    action: str
    anchor: str
    code: str
    values: dict[str, Any] = field(hash=False)

    @classmethod
    def from_text(
        cls, text: FindingText, *, tone: str, anchor: str, code: str, values: Mapping[str, Any]
    ) -> Self:
        """Combine the fields, with a copy of `values` that the caller is free to modify."""
        return cls(tone, *text, anchor, code, deepcopy(dict(values)))
