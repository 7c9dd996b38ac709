"""Which BKT model to fit: its features, and the limits on its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntFlag
from functools import cache
from numbers import Real
from typing import Self

from forreal._utils.formatting import format_list
from forreal.errors import InputError, format_option
from forreal.models.protocols import Bounds, Fixed
from forreal.models.registry import list_other_families


class Feature(IntFlag):
    ABILITY = 1
    ITEM_DIFFICULTY = 2
    ITEM_GUESS_SLIP = 4
    ITEM_LEARN = 8
    PAIR_LEARN = 16
    POSITION = 32
    FIRST_ANSWER_PRIOR = 64
    FORGET = 128


NO_FEATURES = Feature(0)
PER_ITEM = (
    Feature.ITEM_DIFFICULTY | Feature.ITEM_GUESS_SLIP | Feature.ITEM_LEARN | Feature.PAIR_LEARN
)
FEATURE_NAMES = {
    name.lower().replace("_", "-"): feature for name, feature in Feature.__members__.items()
}
_STANDARD_NAMES = ("standard", "bkt")
_PYBKT_NAMES = {
    "forgets": "forget",
    "multigs": "item-guess-slip",
    "multilearn": "item-learn",
    "multipair": "pair-learn",
    "multiprior": "first-answer-prior",
}

# The core parameters, of which a skill has one value each, and the feature that adds each.
CORE = {
    "prior": NO_FEATURES,
    "learn": NO_FEATURES,
    "guess": NO_FEATURES,
    "slip": NO_FEATURES,
    "forget": Feature.FORGET,
    "prior_if_wrong": Feature.FIRST_ANSWER_PRIOR,
    "prior_if_right": Feature.FIRST_ANSWER_PRIOR,
    "ability_sd": Feature.ABILITY,
}
UPPER_LIMITS = dict.fromkeys(CORE, 1.0) | {"ability_sd": 4.0}


def format_model_name(features: int) -> str:
    names = [name for name, feature in FEATURE_NAMES.items() if features & feature.value]
    return "+".join(names) or "standard"


@cache
def get_core_names(features: int) -> tuple[str, ...]:
    """Return the core parameters of a model with `features`."""
    return tuple(name for name, needed in CORE.items() if features & needed.value == needed.value)


@dataclass(frozen=True)
class BktSpec:
    """With `auto`, each skill gets `features` and whichever others lower its AIC.

    `low` and `high` have a value for each parameter of CORE. Equal limits fix a parameter.
    """

    features: Feature = NO_FEATURES
    auto: bool = False
    low: tuple[float, ...] = (0.0,) * len(CORE)
    high: tuple[float, ...] = tuple(UPPER_LIMITS.values())

    @classmethod
    def parse(
        cls, model: str = "standard", fixed: Fixed | None = None, bounds: Bounds | None = None
    ) -> Self:
        auto = str(model).strip().lower() == "auto"
        features = NO_FEATURES if auto else _parse_features(model)
        limits = _merge_limits(fixed or {}, bounds or {})
        for name, (low, _) in limits.items():
            if auto and low > 0:
                features |= CORE[name]
            elif not auto and name not in get_core_names(features):
                raise InputError(
                    f"The model {format_model_name(features)} has no parameter {name}. Add "
                    f"{format_model_name(CORE[name])} to {format_option('model')}, or omit {name}."
                )
        ranges = (limits.get(name, (0.0, UPPER_LIMITS[name])) for name in CORE)
        return cls(features, auto, *zip(*ranges, strict=True))

    @property
    def name(self) -> str:
        return "auto" if self.auto else format_model_name(self.features)

    @property
    def is_standard(self) -> bool:
        return not self.auto and not self.features

    @property
    def needs_items(self) -> bool:
        return bool(self.features & PER_ITEM)

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        """The limits that differ from the defaults."""
        ranges = zip(CORE, self.low, self.high, strict=True)
        return {
            name: (low, high)
            for name, low, high in ranges
            if (low, high) != (0, UPPER_LIMITS[name])
        }

    def get_limits(self, features: int) -> tuple[list[float], list[float]]:
        """Return `low` and `high`, with 0 for each parameter that a model with `features` lacks."""
        mask = [name in get_core_names(features) for name in CORE]
        return (
            [low * is_active for low, is_active in zip(self.low, mask, strict=True)],
            [high * is_active for high, is_active in zip(self.high, mask, strict=True)],
        )

    def check_item_column(self, has_items: bool) -> None:
        if self.needs_items and not has_items:
            raise InputError(
                f"The model {format_model_name(self.features & PER_ITEM)} needs items, and the log "
                f"has none. Name their column with {format_option('item')} or "
                f"{format_option('group')}."
            )


STANDARD = BktSpec()


def _parse_features(model: str) -> Feature:
    features = NO_FEATURES
    for part in map(str.strip, str(model).split("+")):
        name = part.lower().replace("_", "-")
        if name in FEATURE_NAMES:
            features |= FEATURE_NAMES[name]
        elif name not in _STANDARD_NAMES:
            raise _build_unknown_feature_error(part, name)
    return features


def _build_unknown_feature_error(text: str, name: str) -> InputError:
    families = list_other_families()
    if name in families:
        return InputError(
            f"{name} is a separate model family, which takes no BKT features. Name it alone in "
            "fit, evaluate, check or twin; here, name a BKT model such as standard or auto."
        )
    matches = get_close_matches(name, [*FEATURE_NAMES, *families])
    suggestion = _PYBKT_NAMES.get(name) or next(iter(matches), None)
    hint = f" Did you mean {suggestion}?" if suggestion else ""
    return InputError(
        f"{text!r} is not a model feature.{hint} A model is standard, auto, {', '.join(families)}, "
        f"or any of {format_list(FEATURE_NAMES)}, joined by +."
    )


def _merge_limits(fixed: Fixed, bounds: Bounds) -> dict[str, tuple[float, float]]:
    if not isinstance(fixed, Mapping) or not isinstance(bounds, Mapping):
        raise InputError(
            "fixed and bounds must be mappings by parameter name, "
            "as in fixed={'slip': 0.1} or bounds={'guess': (0, 0.3)}."
        )
    limits = {name: _validate_range(name, pair) for name, pair in bounds.items()}
    for name, value in fixed.items():
        value = _validate_value(name, value, "be fixed at")
        low, high = limits.get(name, (value, value))
        if not low <= value <= high:
            raise InputError(f"{name} is fixed at {value:g}, outside its bounds. Give only one.")
        limits[name] = value, value
    min_sum = sum(limits[name][0] for name in ("guess", "slip") if name in limits)
    if min_sum > 1 + 1e-12:
        raise InputError(
            f"guess + slip would be {min_sum:g} or more, so a right answer would lower mastery. "
            "Keep their sum at 1 or less."
        )
    return limits


def _validate_range(name: str, pair: tuple[float, float]) -> tuple[float, float]:
    try:
        low, high = pair
    except (TypeError, ValueError):
        raise InputError(
            f"The bounds of {name} must be a pair (low, high), not {pair!r}."
        ) from None
    low, high = (_validate_value(name, bound, "have a bound of") for bound in (low, high))
    if low > high:
        raise InputError(f"The bounds of {name} are {low:g} and {high:g}. Give the lower first.")
    return low, high


def _validate_value(name: str, value: object, usage: str) -> float:
    if name not in CORE:
        raise InputError(
            f"There is no parameter {name!r}. Choose {format_list(CORE, conjunction='or')}."
        )
    if not isinstance(value, Real) or not 0 <= float(value) <= UPPER_LIMITS[name]:
        raise InputError(
            f"{name} cannot {usage} {value!r}. Give a number from 0 to {UPPER_LIMITS[name]:g}."
        )
    return float(value)
