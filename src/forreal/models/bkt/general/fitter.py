"""Fit candidate models to one skill: their parameter layout, initial points and best optimum."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from forreal._utils import limits
from forreal._utils.arrays import Floats, Ints
from forreal.data.log import MISSING
from forreal.data.responses import NO_ITEMS, ResponseData
from forreal.errors import format_option
from forreal.models.bkt.flags import TIE_MARGIN
from forreal.models.bkt.general.lbfgs import OptimizationResults, maximize_lbfgs
from forreal.models.bkt.general.transform import (
    ParameterTransform,
    build_transform,
    to_unconstrained,
)
from forreal.models.bkt.general.unique_sequences import (
    EncodedSequences,
    UniqueSequences,
    encode_sequences,
    find_unique_sequences,
)
from forreal.models.bkt.parameters import (
    ABILITY_SD,
    CORE_KEYS,
    CORE_SIZE,
    EFFECTS,
    FORGET,
    MAX_POSITIONS,
    PAIR_LEARN,
    POSITION,
    PRIOR_IF_RIGHT,
    PRIOR_IF_WRONG,
    Parameters,
    encode_key,
)
from forreal.models.bkt.recursion import ABILITY_PRIOR, HAS_ABILITY
from forreal.models.bkt.spec import NO_FEATURES, PER_ITEM, BktSpec, Feature
from forreal.models.bkt.standard.box import PARAMETER_COUNT

# One initial core for each common type of optimum. The columns are in the order of CORE.
DEFAULT_STARTS = np.array(
    [
        [0.50, 0.15, 0.25, 0.12, 0.05, 0.30, 0.75, 0.8],
        [0.15, 0.02, 0.50, 0.03, 0.01, 0.05, 0.25, 1.2],
        [0.85, 0.02, 0.08, 0.25, 0.01, 0.60, 0.95, 0.5],
        [0.10, 0.60, 0.35, 0.25, 0.10, 0.70, 0.50, 1.2],
        [0.60, 0.35, 0.05, 0.03, 0.25, 0.35, 0.75, 0.5],
        [0.40, 0.05, 0.45, 0.20, 0.30, 0.80, 0.10, 0.5],
        [0.80, 0.30, 0.15, 0.15, 0.02, 0.70, 0.90, 1.0],
    ]
)
# In a larger model the L-BFGS update costs more than the likelihood, so extra runs are not free.
_LARGE_MODEL_VALUE_COUNT, _LARGE_MODEL_EXTRA_START_COUNT = 2_000, 2
_MIN_ANSWERS_PER_PAIR = 5  # with fewer on average, `auto` does not try pair-learn
_INITIAL_FORGET, _INITIAL_ABILITY_SD = 0.02, 0.6

# Plain integer masks, which are much faster to test than an IntFlag.
_HAS_ITEM_EFFECTS = PER_ITEM.value
_HAS_POSITION = Feature.POSITION.value
_HAS_FORGET = Feature.FORGET.value
_HAS_FIRST_ANSWER_PRIOR = Feature.FIRST_ANSWER_PRIOR.value


@dataclass(frozen=True, eq=False)
class CandidateModel:
    """One set of features fitted to one skill: the unit that feature selection compares."""

    parameters: Parameters
    log_likelihood: float
    parameter_count: float  # effective
    converged: bool = True
    runs: OptimizationResults | None = None  # None if it comes from the standard optimizer

    @property
    def aic(self) -> float:
        return 2 * (self.parameter_count - self.log_likelihood)

    @cached_property
    def tied_optima(self) -> Floats:
        """The local optima within TIE_MARGIN of the best, of shape (optimum_count, value_count)."""
        if self.runs is None:
            return self.parameters.values[None]
        is_tied = self.runs.objective > self.runs.objective.max() - TIE_MARGIN
        return self.runs.values.compress(is_tied & self.runs.converged, axis=0)


class SkillFitter:
    """Fits models to one skill's responses, and caches the preprocessing that they share.

    `ability_priors`, of shape (sequence_count, NODE_COUNT), replaces the standard normal prior on
    each student's ability.
    """

    def __init__(
        self, responses: ResponseData, spec: BktSpec, ability_priors: Floats | None = None
    ) -> None:
        self.spec = spec
        self._answers, self._offsets, _ = responses.sequences.get_arrays()
        self._items = responses.get_item_array()
        self._ability_priors = ability_priors
        self._cached_model: tuple[int, ParameterTransform, EncodedSequences] | None = None

    def fit(
        self, features: int, warm_start: Parameters, extra_starts: Floats, tolerance: float
    ) -> CandidateModel:
        """Run multi-start L-BFGS, and return the model at the best local optimum.

        The first initial point is `warm_start`. Each row of `extra_starts`, of shape
        (start_count, 8), gives another by replacing its core.
        """
        transform, sequences = self.prepare_model(features)
        if len(transform.keys) > _LARGE_MODEL_VALUE_COUNT:
            extra_starts = extra_starts[:_LARGE_MODEL_EXTRA_START_COUNT]
        cores = np.concatenate([build_initial_core(warm_start)[None], extra_starts])
        initial_points = to_unconstrained(transform, cores, warm_start.keys, warm_start.values)
        runs = maximize_lbfgs(sequences, transform, features, initial_points, tolerance)
        best_run = int(runs.objective.argmax())
        return CandidateModel(
            Parameters(Feature(features), transform.keys, runs.values[best_run]),
            float(runs.log_likelihood[best_run]),
            float(runs.parameter_count[best_run]),
            bool(runs.converged[best_run]),
            runs,
        )

    def prepare_model(self, features: int) -> tuple[ParameterTransform, EncodedSequences]:
        """Return the kernels' inputs for the model with `features`. The latest are cached."""
        if self._cached_model is None or self._cached_model[0] != features:
            transform = self._build_transform(features)
            sequences = self._encode_sequences(features, transform.keys)
            self._cached_model = features, transform, sequences
        return self._cached_model[1:]

    def get_estimable_features(self) -> Feature:
        """Return the features on which this skill's responses carry information."""
        features = ~PER_ITEM
        if len(self._item_codes) > 1:
            max_pair_count = min(
                len(self._answers) // _MIN_ANSWERS_PER_PAIR, limits.ITEM_PAIRS.maximum
            )
            can_fit_pairs = 0 < len(self._pair_codes) <= max_pair_count
            features = ~NO_FEATURES if can_fit_pairs else ~Feature.PAIR_LEARN
        return features if self._position_count > 1 else features & Feature.ITEM_DIFFICULTY

    def _encode_sequences(self, features: int, keys: Ints) -> EncodedSequences:
        if features & _HAS_ITEM_EFFECTS:
            items, unique = self._items, self._unique_item_sequences
        else:
            items, unique = NO_ITEMS, self._unique_answer_sequences
        ability_priors = ABILITY_PRIOR
        if self._ability_priors is not None:
            ability_priors = self._ability_priors[np.searchsorted(self._offsets, unique.offsets)]
        return encode_sequences(self._answers, items, unique, features, keys, ability_priors)

    def _build_transform(self, features: int) -> ParameterTransform:
        position_count = self._position_count if features & _HAS_POSITION else 0
        base = _build_transform_without_items(features, position_count, self.spec)
        if not features & _HAS_ITEM_EFFECTS:
            return base
        if features & Feature.PAIR_LEARN.value:
            fix = f"Group its items with {format_option('group')}."
            limits.ITEM_PAIRS.check(len(self._pair_codes), "A skill has", fix)
        keys = [base.keys]
        for kind, feature in enumerate(EFFECTS.values(), POSITION):
            if kind != POSITION and features & feature.value:
                codes = self._pair_codes if kind == PAIR_LEARN else self._item_codes
                keys.append(encode_key(kind, codes))
        return build_transform(np.concatenate(keys), base.low, base.high)

    def _find_unique_sequences(self, items: Ints) -> UniqueSequences:
        # Students with equal responses but different ability priors have different likelihoods.
        merge_duplicates = self._ability_priors is None
        return find_unique_sequences(self._answers, self._offsets, items, merge_duplicates)

    @cached_property
    def _unique_answer_sequences(self) -> UniqueSequences:
        return self._find_unique_sequences(NO_ITEMS)

    @cached_property
    def _unique_item_sequences(self) -> UniqueSequences:
        return self._find_unique_sequences(self._items)

    @cached_property
    def _position_count(self) -> int:
        return min(self._unique_answer_sequences.max_length, MAX_POSITIONS)

    @cached_property
    def _item_codes(self) -> Ints:
        """The distinct items in the skill, sorted."""
        if not len(self._items):
            return self._items
        return np.unique(self._items[self._items != MISSING]).astype(np.int64)

    @cached_property
    def _pair_codes(self) -> Ints:
        """The distinct pairs of consecutive items that precede an answer, as keys of kind 0."""
        is_interior = np.ones(len(self._items), np.bool_)
        is_interior[self._offsets[:-1]] = is_interior[self._offsets[1:] - 1] = False
        indices = np.flatnonzero(is_interior)
        items = self._items[indices].astype(np.int64)
        previous_items = self._items[indices - 1].astype(np.int64)
        is_valid = (items != MISSING) & (previous_items != MISSING)
        return np.unique(encode_key(0, items, previous_items)[is_valid])


@lru_cache(maxsize=1024)
def _build_transform_without_items(
    features: int, position_count: int, spec: BktSpec
) -> ParameterTransform:
    low, high = (np.array([*bounds, 0.0]) for bounds in spec.get_limits(features))
    keys = np.append(CORE_KEYS, encode_key(POSITION, np.arange(position_count)))
    return build_transform(keys, low, high)


def build_initial_core(warm_start: Parameters) -> Floats:
    """Return the core of `warm_start`, with initial values for the features that it lacks."""
    core, features = warm_start.values[:CORE_SIZE].tolist(), int(warm_start.features)
    prior, learn, guess, slip = core[:PARAMETER_COUNT]
    if not features & _HAS_FORGET:
        core[FORGET] = _INITIAL_FORGET
    if not features & HAS_ABILITY:
        core[ABILITY_SD] = _INITIAL_ABILITY_SD
    if not features & _HAS_FIRST_ANSWER_PRIOR:
        # Use standard BKT's probability of the known state after one answer.
        for index, known_emission, unknown_emission in (
            (PRIOR_IF_WRONG, slip, 1 - guess),
            (PRIOR_IF_RIGHT, 1 - slip, guess),
        ):
            marginal = prior * known_emission + (1 - prior) * unknown_emission
            posterior = prior * known_emission / (marginal + 1e-12)
            core[index] = posterior + (1 - posterior) * learn
    return np.array(core)
