"""The items of one simulated run, with their true parameters."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

from forreal._utils.arrays import Floats, Ints
from forreal.data.log import DEFAULT_SKILL, Ids
from forreal.simulation.scenario import Items, LogNormal, Normal


@dataclass(frozen=True, eq=False)
class Course:
    """The items, indexed in the sort order of their names. `len(course)` is their number.

    Attributes
    ----------
    names : polars.Series [items]
        The item ids. Generated ids are independent of difficulty.
    difficulty, slope : float array [items]
        The true difficulty, and the coefficient of the student's skill.
    discrimination : float array [items]
        The multiplier of a student's deviation from the mean starting skill; 1 by default.
    skill, type : Ids
        Each item's skill and type, as `codes` [items] into `names`.
    base : int32 array [items]
        The item indices in the base order, which the `ordered` policy serves.
    """

    names: pl.Series
    difficulty: Floats
    slope: Floats
    discrimination: Floats
    skill: Ids
    type: Ids
    base: Ints

    def __len__(self) -> int:
        return len(self.names)

    def compute_standardized_difficulty(self) -> Floats:
        """Return each item's difficulty as a z-score, or zeros if all are equal."""
        if np.ptp(self.difficulty) == 0:
            return np.zeros(len(self))
        return np.asarray((self.difficulty - self.difficulty.mean()) / self.difficulty.std())

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "item": self.names,
                "difficulty": self.difficulty,
                "slope": self.slope,
                "skill": self.skill.to_series(),
                "group": self.type.to_series(),
                "base_position": np.argsort(self.base) + 1,
            }
        )


def draw_course(items: Items, rng: Generator) -> Course:
    item_count = items.size
    # One stream per property, so that changing one setting does not change the other draws.
    name_rng, difficulty_rng, slope_rng, skill_rng, type_rng, base_rng = rng.spawn(6)
    (discrimination_rng,) = rng.spawn(1)
    # `list_index` maps an item's index in the course to its index in the scenario's lists.
    if items.names is None:
        names, list_index = generate_names("i", item_count), name_rng.permutation(item_count)
    else:
        listed_names = pl.Series(items.names, dtype=pl.String)
        names, list_index = listed_names.sort(), listed_names.arg_sort().to_numpy().astype(np.int64)
    difficulty = _draw_values(items.difficulty, item_count, difficulty_rng)[list_index]
    discrimination = items.discrimination or LogNormal(sd=0)
    base: Ints
    if items.base_order is None:
        noisy_difficulty = difficulty + items.base_noise * base_rng.standard_normal(item_count)
        tie_breaker = base_rng.random(item_count)
        base = np.lexsort((tie_breaker, noisy_difficulty))
    else:
        base = Ids.from_series(pl.Series(items.base_order, dtype=pl.String)).codes
    return Course(
        names=names,
        difficulty=difficulty,
        slope=_draw_values(items.slope, item_count, slope_rng)[list_index],
        discrimination=_draw_values(discrimination, item_count, discrimination_rng)[list_index],
        skill=_assign_groups(items.skills, "skill-", list_index, skill_rng),
        type=_assign_groups(items.types, "type-", list_index, type_rng),
        base=base.astype(np.int32),
    )


def generate_names(prefix: str, count: int) -> pl.Series:
    """Return `s001`, `s002`, ..., zero-padded so that text order equals numeric order."""
    numbers = pl.int_range(1, count + 1).cast(pl.String).str.zfill(len(str(count)))
    return pl.select(prefix + numbers).to_series().rename("")


def _draw_values(
    setting: Normal | LogNormal | list[float], item_count: int, rng: Generator
) -> Floats:
    if isinstance(setting, list):
        return np.array(setting, np.float64)
    if isinstance(setting, LogNormal):
        return rng.lognormal(0, setting.sd, item_count)
    return rng.normal(setting.mean, setting.sd, item_count)


def _assign_groups(setting: int | list[str], prefix: str, list_index: Ints, rng: Generator) -> Ids:
    """Return the listed groups, or a balanced random assignment to `setting` groups."""
    if isinstance(setting, list):
        return Ids.from_series(pl.Series(setting, dtype=pl.String))[list_index]
    if setting == 1:
        return Ids.from_constant(DEFAULT_SKILL, len(list_index))
    codes = rng.permutation(len(list_index)) % setting
    return Ids(codes.astype(np.int32), generate_names(prefix, setting))
