"""The bias of naive difficulty, and its decomposition into learning and drop-out."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats

MIN_RANKED_ATTEMPTS = 30  # an item with fewer attempts is rare, and is not ranked
MIN_RANKED_ITEMS = 3  # if fewer items than this are not rare, all are ranked
# Two thresholds, as fractions of the sd of the corrected difficulties.
NEGLIGIBLE_BIAS_RATIO = 0.1
WIDE_ERROR_RATIO = 0.5
MIN_CAUSE_FRACTION = -0.1  # a cause at or below this offsets the others


@dataclass(frozen=True)
class Bias:
    """Naive minus corrected difficulty, over the ranked items.

    A cause's fraction is the regression slope of its part on the whole bias. The three fractions
    sum to 1, may be negative, and are None if there is no bias.
    """

    item_count: int  # the number of ranked items
    rms: float
    rms_standard_error: float  # the root mean square of the corrected difficulties' standard errors
    item_sd: float  # the sd of the corrected difficulties
    spearman: float | None  # of naive with corrected difficulty
    learning_rms: float
    drop_out_rms: float
    learning_fraction: float | None
    drop_out_fraction: float | None
    other_fraction: float | None

    @classmethod
    def from_ranked_items(cls, ranked_items: pl.DataFrame) -> Self:
        """Summarise a frame from `rank_items`."""
        naive, corrected, learning, drop_out = (
            center_by_group(ranked_items, column)
            for column in ("naive", "corrected", "learning", "drop_out")
        )
        bias = naive - corrected
        sum_of_squares = float(bias @ bias)
        fractions = [
            float(part @ bias) / sum_of_squares if sum_of_squares > 1e-12 else None
            for part in (learning, drop_out, bias - learning - drop_out)
        ]
        rank_correlation = pl.corr("naive_rank", "corrected_rank").fill_nan(None)
        return cls(
            len(bias),
            float(np.sqrt(sum_of_squares / len(bias))),
            float(np.sqrt((ranked_items["error"].to_numpy() ** 2).mean())),
            float(corrected.std()),
            ranked_items.select(rank_correlation).item(),
            float(learning.std()),
            float(drop_out.std()),
            *fractions,
        )

    @property
    def cause_fractions(self) -> tuple[float | None, float | None, float | None]:
        return self.learning_fraction, self.drop_out_fraction, self.other_fraction

    @property
    def is_negligible(self) -> bool:
        """Whether the bias and its learning part are both small relative to the items' sd."""
        return max(self.rms, self.learning_rms) <= NEGLIGIBLE_BIAS_RATIO * self.item_sd

    @property
    def has_wide_errors(self) -> bool:
        """Whether the standard errors are too large for the corrected ranks to be reliable."""
        return self.rms_standard_error > WIDE_ERROR_RATIO * self.item_sd

    @property
    def has_opposing_causes(self) -> bool:
        """Whether the causes partly cancel, so that their fractions would mislead."""
        return any(
            fraction is None or fraction <= MIN_CAUSE_FRACTION for fraction in self.cause_fractions
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "items": self.item_count,
            "rms": self.rms,
            "error": self.rms_standard_error,
            "spread": self.item_sd,
            "spearman": self.spearman,
            "learning_rms": self.learning_rms,
            "drop_out_rms": self.drop_out_rms,
            "learning_share": self.learning_fraction,
            "drop_out_share": self.drop_out_fraction,
            "other_share": self.other_fraction,
        }


def rank_items(items: pl.DataFrame) -> pl.DataFrame:
    """Return the items with enough attempts, with `naive_rank` and `corrected_rank`.

    Rank 1 is the easiest item of its comparison group.
    """
    estimated = items.drop_nulls("corrected")
    frequent = estimated.filter(pl.col("attempts") >= MIN_RANKED_ATTEMPTS)
    return (frequent if frequent.height >= MIN_RANKED_ITEMS else estimated).with_columns(
        pl.col(column).rank("min").over("group").cast(pl.Int64).alias(f"{column}_rank")
        for column in ("naive", "corrected")
    )


def center_by_group(items: pl.DataFrame, column: str) -> Floats:
    """Return `column` minus the mean of each item's comparison group."""
    # In numpy, because polars sums a group in a nondeterministic order, which changes the rounding.
    values, group = items[column].to_numpy(), items["group"].to_numpy()
    means = np.bincount(group, values) / np.maximum(np.bincount(group), 1)
    return np.asarray(values - means[group])
