"""One skill's parameters as a flat vector, the form that scoring, fitting and sampling all use.

Each value has an integer key, and the keys are sorted. The core comes first: the skill-level
parameters, in the order of `spec.CORE`. A constant 0 follows, which stands in for an absent effect.
Then come the effects: the parameters of single positions, items and pairs of items.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal.models.bkt.spec import NO_FEATURES, BktSpec, Feature
from forreal.models.bkt.standard.box import PARAMETER_COUNT, Box

# Indices in a skill's values, after the four of standard BKT. Up to FIRST_EFFECT, a value's key
# equals its index.
CORE_SIZE = 8
FORGET, PRIOR_IF_WRONG, PRIOR_IF_RIGHT, ABILITY_SD = range(PARAMETER_COUNT, CORE_SIZE)
ZERO = CORE_SIZE
FIRST_EFFECT = ZERO + 1
CORE_KEYS = np.arange(FIRST_EFFECT, dtype=np.int64)

# The kinds of effect, each with the feature that enables it, and their codes. Kind 0 is the core.
EFFECTS = {
    "position": Feature.POSITION,
    "item_guess": Feature.ITEM_GUESS_SLIP,
    "item_slip": Feature.ITEM_GUESS_SLIP,
    "item_learn": Feature.ITEM_LEARN,
    "pair_learn": Feature.PAIR_LEARN,
    "item_difficulty": Feature.ITEM_DIFFICULTY,
}
POSITION, ITEM_GUESS, ITEM_SLIP, ITEM_LEARN, PAIR_LEARN, ITEM_DIFFICULTY = range(1, 7)
MAX_POSITIONS = 20  # later positions share the last effect

# key = kind * KIND_STRIDE + previous_item * PREVIOUS_ITEM_STRIDE + item (or position)
KIND_STRIDE, PREVIOUS_ITEM_STRIDE = 1 << 56, 1 << 28

Code = TypeVar("Code", int, Ints)


def encode_key(kind: int | Code, item: Code, previous_item: int | Code = 0) -> Code:
    return kind * KIND_STRIDE + previous_item * PREVIOUS_ITEM_STRIDE + item


def decode_keys(keys: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the kind, item and previous item of each key."""
    return (
        keys // KIND_STRIDE,
        keys % PREVIOUS_ITEM_STRIDE,
        keys % KIND_STRIDE // PREVIOUS_ITEM_STRIDE,
    )


@dataclass(frozen=True, eq=False)
class Parameters:
    """The parameters of one skill. `keys` (int64) and `values` have shape (value_count,)."""

    features: Feature
    keys: Ints
    values: Floats

    @classmethod
    def from_values(
        cls,
        prior: float,
        learn: float,
        guess: float,
        slip: float,
        *,
        forget: float = 0.0,
        first_answer_prior: tuple[float, float] | None = None,
        ability_sd: float = 0.0,
        position: Sequence[float] = (),
        item_guess: Mapping[int, float] | None = None,
        item_slip: Mapping[int, float] | None = None,
        item_learn: Mapping[int, float] | None = None,
        pair_learn: Mapping[tuple[int, int], float] | None = None,
        item_difficulty: Mapping[int, float] | None = None,
    ) -> Self:
        """Build the parameters from named values, and infer the features from those supplied.

        Item effects are keyed by item code, and `pair_learn` by (previous item, item).
        `first_answer_prior` is (prior_if_wrong, prior_if_right).
        """
        core = [prior, learn, guess, slip, forget, *(first_answer_prior or (0, 0)), ability_sd]
        values = dict(enumerate([*core, 0.0]))
        features = NO_FEATURES
        features |= Feature.FORGET if forget else 0
        features |= Feature.ABILITY if ability_sd else 0
        features |= Feature.FIRST_ANSWER_PRIOR if first_answer_prior else 0

        pair_effects = {
            encode_key(0, item, previous_item): value
            for (previous_item, item), value in (pair_learn or {}).items()
        }
        effects = {
            "position": dict(enumerate(position)),
            "item_guess": item_guess,
            "item_slip": item_slip,
            "item_learn": item_learn,
            "pair_learn": pair_effects,
            "item_difficulty": item_difficulty,
        }
        for kind, (name, feature) in enumerate(EFFECTS.items(), POSITION):
            if table := effects[name]:
                features |= feature
                values |= {encode_key(kind, code): value for code, value in table.items()}
        keys = sorted(values)
        return cls(
            features, np.array(keys, np.int64), np.array([values[key] for key in keys], float)
        )


class PackedParameters(NamedTuple):
    """The parameters of many skills, as a ragged array that kernels can read.

    Skill k has `features[k]`, and the keys and values at `offsets[k]:offsets[k + 1]`.
    """

    features: Ints
    offsets: Ints
    keys: Ints
    values: Floats

    def select_skill(self, index: int) -> Parameters:
        span = slice(self.offsets[index], self.offsets[index + 1])
        return Parameters(Feature(int(self.features[index])), self.keys[span], self.values[span])

    def unpack(self) -> list[Parameters]:
        return [self.select_skill(index) for index in range(len(self.features))]


def pack_parameters(parameters: Sequence[Parameters]) -> PackedParameters:
    return PackedParameters(
        np.array([skill.features for skill in parameters], np.int64),
        np.cumsum([0, *(len(skill.keys) for skill in parameters)], dtype=np.int64),
        np.concatenate([skill.keys for skill in parameters]),
        np.concatenate([skill.values for skill in parameters]),
    )


def pack_standard_parameters(rows: Floats) -> PackedParameters:
    """Pack standard BKT's prior, learn, guess and slip, from `rows` of shape (skill_count, 4)."""
    skill_count = len(rows)
    values = np.zeros((skill_count, FIRST_EFFECT))
    values[:, :PARAMETER_COUNT] = rows
    offsets = np.arange(skill_count + 1, dtype=np.int64) * FIRST_EFFECT
    keys = np.tile(CORE_KEYS, skill_count)
    return PackedParameters(np.zeros(skill_count, np.int64), offsets, keys, values.ravel())


def build_box(spec: BktSpec) -> Box:
    """Return the bounds that `spec` sets on standard BKT's four parameters."""
    return Box(np.array(spec.low[:PARAMETER_COUNT]), np.array(spec.high[:PARAMETER_COUNT]))
