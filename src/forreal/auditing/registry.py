"""The sections of an audit, in the order of the page."""

from typing import Any

from forreal.auditing.section import AuditSection
from forreal.auditing.sections import difficulty, landscape, learning, order, plan, reading, realism

SECTIONS: tuple[AuditSection[Any], ...] = (
    order.SECTION,
    difficulty.SECTION,
    learning.CURVES_SECTION,
    learning.SECTION,
    realism.SECTION,
    realism.TIME_SECTION,
    landscape.SECTION,
    plan.SECTION,
    reading.SECTION,  # stays last: the page appends the version and the command to it
)
