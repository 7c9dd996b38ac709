"""The kind of variation in a log's order, and the reasons for which difficulty is unidentified."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from forreal.data.order_source import OrderSource
from forreal.item_difficulty.reordering import Reordering
from forreal.item_difficulty.ties import Ties, TieTreatment

# Unresolved ties matter from this fraction of the attempts, unless the order is nearly random.
MAX_UNRESOLVED_TIE_FRACTION = 0.1
MAX_FIXEDNESS_WITH_UNRESOLVED_TIES = 0.3


class Reason(StrEnum):
    """Why `identified` is `no`."""

    FIXED_ORDER = "fixed-order"
    SKIPS = "skips"  # positions vary mainly because attempts are omitted
    TIES = "ties"  # the order column is too coarse, and the rows cannot refine it
    UNKNOWN_ORDER = "unknown-order"
    SELF_SELECTION = "self-selection"  # both ability and outcomes determine what is attempted


class VariationKind(StrEnum):
    """The main source of the variation in the items' positions."""

    NONE = "none"
    SKIPS = "skips"
    TIES = "ties"
    REORDERING = "reordering"
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class OrderVariation:
    """What makes the items' positions vary between students."""

    order_source: OrderSource
    ties: Ties
    reordering: Reordering
    within_skills: Reordering | None  # of the opportunities; None for a log with one skill
    fixedness: float

    @property
    def kind(self) -> VariationKind:
        if self.order_source is OrderSource.UNKNOWN:
            return VariationKind.UNKNOWN
        if (
            self.ties.treatment is TieTreatment.UNRESOLVED
            and self.ties.fraction >= MAX_UNRESOLVED_TIE_FRACTION
            and (self.fixedness > MAX_FIXEDNESS_WITH_UNRESOLVED_TIES or self.ties.fraction == 1)
        ):
            return VariationKind.TIES
        if not self.reordering.has_varying_positions:
            return VariationKind.NONE
        axes = self.reordering, self.within_skills
        if any(axis is not None and axis.is_dominated_by_omissions for axis in axes):
            return VariationKind.SKIPS
        return VariationKind.REORDERING

    def to_dict(self) -> dict[str, Any]:
        is_known = self.order_source is not OrderSource.UNKNOWN
        return {
            "kind": str(self.kind),
            "order_source": str(self.order_source),
            "reversal_fraction": self.reordering.reversal_fraction if is_known else None,
            "reordering_fraction": self.reordering.fraction if is_known else None,
            "tied_fraction": self.ties.fraction,
            "ties": str(self.ties.treatment),
        }
