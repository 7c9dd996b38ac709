"""Parsing and evaluating the conditions of the `where` option."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools
from forreal._utils.quoting import quote_text
from forreal.errors import InputError, format_option
from forreal.io.parsing.cells import normalize_ids


@dataclass(frozen=True)
class Condition:
    """`column=value`, or `column!=value` if `is_negated`."""

    column: str
    value: str
    is_negated: bool = False

    @classmethod
    def from_text(cls, text: str) -> Self:
        column, equals_sign, value = text.partition("=")
        if not equals_sign or not column.strip("! "):
            raise InputError(
                f"The condition {quote_text(text)} is not COLUMN=VALUE. "
                f"Try {format_option('where', 'class=7b')}."
            )
        value = normalize_ids(pl.Series([value]))[0] or ""
        return cls(column.removesuffix("!").strip(), value, column.endswith("!"))

    def match_values(self, values: pl.Series) -> Bools:
        """Mask the `values` equal to `self.value`. If none is, ignore case and a trailing `.0`."""
        is_match = values == self.value
        if not is_match.any():
            is_match = _normalize_values(values) == _normalize_values(pl.Series([self.value]))[0]
        return is_match.to_numpy()


def evaluate_conditions(values: pl.Series, conditions: Sequence[Condition]) -> Bools:
    """Mask the `values` that match some `=` condition, if there is one, and no `!=` condition."""
    included, excluded = list[Bools](), list[Bools]()
    for condition in conditions:
        (excluded if condition.is_negated else included).append(condition.match_values(values))
    is_included = np.any(included, axis=0) if included else np.ones(len(values), np.bool_)
    return np.asarray(is_included & ~np.any(excluded, axis=0))


def _normalize_values(values: pl.Series) -> pl.Series:
    return values.str.to_lowercase().str.replace(r"^(-?\d+)\.0+$", "${1}")
