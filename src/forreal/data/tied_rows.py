"""Recognizing the rows of one multi-skill attempt in a log that has no attempt ids."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.data.ids import MISSING, Ids

# An attempt has one answer and one time. If a larger fraction of the matched rows disagree, the
# item names and the order merely repeat between skills.
MAX_DISAGREEING_FRACTION = 0.1


def find_tied_rows(student: Ints, order: Floats) -> Bools:
    """Mask the rows that share their student and order with another. The rows must be sorted."""
    is_tied = np.zeros(len(student), np.bool_)
    is_tied[1:] = (order[1:] == order[:-1]) & (student[1:] == student[:-1])
    is_tied[:-1] |= is_tied[1:]
    return is_tied


def match_skill_rows(
    student: Ints,
    order: Floats,
    item: Ids,
    skill: Ids,
    outcomes: Sequence[Ints | Floats | None],
    is_candidate: Bools,
) -> Ints | None:
    """Return the first row of each row's attempt, or None if every row is its own attempt.

    Among the rows in `is_candidate` with equal `student`, `order` and `item`, the k-th rows of the
    skills form the k-th attempt. So repeated attempts under a coarse timestamp stay separate.
    """
    if skill.count < 2 or not is_candidate.any():
        return None
    is_multi_skill = _find_multi_skill_items(item, skill)
    if not is_multi_skill.any():
        return None
    rows = np.flatnonzero(is_candidate & is_multi_skill[item.codes] & (skill.codes != MISSING))
    columns = {"student": student, "order": order, "item": item.codes, "skill": skill.codes}
    frame = pl.DataFrame({name: values[rows] for name, values in columns.items()} | {"row": rows})
    keys = ["student", "order", "item"]
    frame = frame.with_columns(occurrence=pl.col("row").cum_count().over(*keys, "skill"))
    matches = frame.select(pl.col("row").first().over(*keys, "occurrence")).to_series().to_numpy()
    rows, matches = rows[matches != rows], matches[matches != rows]
    if len(rows) == 0:
        return None
    for values in (values for values in outcomes if values is not None):
        pairs = np.stack([values[rows], values[matches]])
        is_missing = np.isnan(pairs) if values.dtype.kind == "f" else pairs == MISSING
        is_different = ~np.isclose(pairs[0], pairs[1]) & ~is_missing.any(axis=0)
        if is_different.mean() > MAX_DISAGREEING_FRACTION:
            return None
    first_rows = np.arange(len(student))
    first_rows[rows] = matches
    return first_rows


def _find_multi_skill_items(item: Ids, skill: Ids) -> Bools:
    """Mask the items with several skill codes. A last, False entry serves the item code MISSING."""
    last_skill = np.zeros(item.count + 1, skill.codes.dtype)
    last_skill[item.codes] = skill.codes
    is_multi_skill = np.zeros(item.count + 1, np.bool_)
    is_multi_skill[item.codes[last_skill.take(item.codes) != skill.codes]] = True
    is_multi_skill[MISSING] = False
    return is_multi_skill
