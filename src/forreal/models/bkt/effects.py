"""Convert the effects of positions, items and pairs between keys, a table, and nested JSON."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.models.bkt.parameters import (
    EFFECTS,
    KIND_STRIDE,
    PAIR_LEARN,
    POSITION,
    PREVIOUS_ITEM_STRIDE,
    PackedParameters,
    decode_keys,
    encode_key,
)

EFFECT_KINDS = pl.Enum(list(EFFECTS))
SCHEMA = pl.Schema(
    {
        "skill": pl.String(),
        "parameter": EFFECT_KINDS,
        "position": pl.Int64(),  # 1-based
        "previous": pl.String(),
        "item": pl.String(),
        "value": pl.Float64(),
    }
)
_EMPTY_TABLE = pl.DataFrame(schema=SCHEMA)

EffectRow = tuple[str, str, int | None, str | None, str | None, float]


def decode_effects(
    parameters: PackedParameters, skills: pl.Series, items: pl.Series
) -> pl.DataFrame:
    """Return a table of SCHEMA with one row per effect, in the order of `parameters.keys`.

    `skills` and `items` hold the names of the skill indices and of the item codes.
    """
    indices = np.flatnonzero(parameters.keys >= encode_key(POSITION, 0))
    if not len(indices):
        return _EMPTY_TABLE
    kinds, codes, previous_codes = decode_keys(parameters.keys[indices])
    columns = {
        "skill": skills.gather(np.searchsorted(parameters.offsets, indices, side="right") - 1),
        "parameter": pl.Series(list(EFFECTS), dtype=EFFECT_KINDS).gather(kinds - POSITION),
        "position": _mask_codes(codes + 1, kinds == POSITION),
        "previous": items.gather(_mask_codes(previous_codes, kinds == PAIR_LEARN)),
        "item": items.gather(_mask_codes(codes, kinds != POSITION)),
        "value": parameters.values[indices],
    }
    return pl.DataFrame(columns, SCHEMA)


def _mask_codes(codes: Ints, is_valid: Bools) -> pl.Series:
    return pl.Series(codes).set(pl.Series(~is_valid), None)


def encode_effects(effects: pl.DataFrame, skills: pl.Series, items: pl.Series) -> pl.DataFrame:
    """Return the columns `owner` (an index in `skills`), `kind`, `key` and `value` of each effect.

    `owner` is null for a skill that is not in `skills`, and `key` for an item not in `items`.
    """
    kind = effects["parameter"].to_physical().cast(pl.Int64) + POSITION
    item = find_indices(effects["item"], items).fill_null(effects["position"] - 1)
    previous_item = find_indices(effects["previous"], items).set(kind != PAIR_LEARN, 0)
    key = kind * KIND_STRIDE + previous_item * PREVIOUS_ITEM_STRIDE + item
    skill_index = find_indices(effects["skill"], skills)
    return pl.DataFrame({"owner": skill_index, "kind": kind, "key": key, "value": effects["value"]})


def find_indices(names: pl.Series, categories: pl.Series) -> pl.Series:
    """Return the index of each of `names` in `categories`, or null if it is absent."""
    indices = pl.Series(np.arange(len(categories)))
    return names.replace_strict(categories, indices, default=None, return_dtype=pl.Int64)


def build_float_columns(names: Iterable[str], columns: Iterable[Floats]) -> list[pl.Series]:
    """Return one named series per array, with NaN converted to null."""
    return [
        pl.Series(name, column, nan_to_null=True)
        for name, column in zip(names, columns, strict=True)
    ]


def nest_effects(effects: pl.DataFrame, value: pl.Expr) -> Mapping[str, dict[str, Any]]:
    """Nest the expression `value` by skill and parameter, as in the model file.

    Position effects form a list, item effects a mapping by item, and pair effects a mapping by
    previous item and then item.
    """
    skills: dict[str, dict[str, Any]] = defaultdict(dict)
    rows = effects.select(*SCHEMA.names()[:-1], value.alias("leaf")).iter_rows()
    for skill, parameter, position, previous_item, item, leaf in rows:
        if position is not None:
            skills[skill].setdefault(parameter, []).append(leaf)
        elif previous_item is not None:
            skills[skill].setdefault(parameter, {}).setdefault(previous_item, {})[item] = leaf
        else:
            skills[skill].setdefault(parameter, {})[item] = leaf
    return skills


def flatten_effects(skill: str, entry: Mapping[str, Any]) -> Iterator[EffectRow]:
    """Yield the rows of SCHEMA for one skill's `entry`. This inverts `nest_effects`."""
    for parameter in EFFECTS:
        table = entry.get(parameter) or {}
        if parameter == "position":
            for position, value in enumerate(table, 1):
                yield skill, parameter, position, None, None, value
        elif parameter == "pair_learn":
            for previous_item, values in table.items():
                for item, value in values.items():
                    yield skill, parameter, None, previous_item, item, value
        else:
            for item, value in table.items():
                yield skill, parameter, None, None, item, value
