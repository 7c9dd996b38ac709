"""BKT's `OnlineFilter`: one filter step for each answer, in constant time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal._utils.jit import jit_cached, jit_cached_no_alloc
from forreal.data.ids import MISSING
from forreal.data.responses import ItemColumn
from forreal.errors import InputError
from forreal.models.bkt import filtering
from forreal.models.bkt.model import BktModel
from forreal.models.bkt.parameters import PackedParameters
from forreal.models.bkt.recursion import HAS_ABILITY, NODE_COUNT, NODE_WEIGHT
from forreal.models.bkt.spec import PER_ITEM
from forreal.models.bkt.standard.box import LEARN

_PER_ITEM = PER_ITEM.value

# An ability state is the posterior over the nodes, followed by the nodes' pending likelihoods.
_INITIAL_ABILITY = np.concatenate([NODE_WEIGHT, np.ones(NODE_COUNT)])


class BktFilter:
    def __init__(self, model: BktModel) -> None:
        self._model = model
        skills = model.skills["skill"]
        items = pl.concat([model.effects["item"], model.effects["previous"]]).drop_nulls()
        item_names = items.unique().sort()
        # The last skill has the pooled parameters, for skills that the model lacks.
        self._parameters = model.pack(skills.extend_constant(None, 1), item_names)
        self._pooled_code = len(skills)
        self._features: list[int] = self._parameters.features.tolist()
        self._skill_codes = {name: code for code, name in enumerate(skills)}
        self._item_codes = {name: code for code, name in enumerate(item_names)}
        self._states: dict[tuple[str, str], Floats] = {}
        self._abilities: dict[tuple[str, str | None], Floats] = {}  # no skill if ability is shared

    @property
    def item_column(self) -> ItemColumn | None:
        return self._model.item_column if self._item_codes else None

    def predict_proba(self, student: str, skill: str, item: str | None) -> float:
        return _step_filter(*self._get_step_arguments(student, skill, item or ""), MISSING, 0)[0]

    def get_mastery(self, student: str, skill: str) -> float:
        return _step_filter(*self._get_step_arguments(student, skill, ""), MISSING, 0)[1]

    def get_practice_left(self, student: str, skill: str) -> float | None:
        start = self._parameters.offsets[self._skill_codes.get(skill, self._pooled_code)]
        mastery, learn = self.get_mastery(student, skill), self._parameters.values[start + LEARN]
        answer_count = float(filtering.compute_practice_left(np.array(mastery), learn))
        return None if math.isnan(answer_count) else answer_count

    def update_mastery(self, student: str, skill: str, correct: int, item: str | None) -> float:
        return _step_filter(*self._get_step_arguments(student, skill, item, True), correct, 1)[1]

    def update(self, student: str, skills: Sequence[str], correct: int, item: str | None) -> None:
        steps = [self._get_step_arguments(student, skill, item, True) for skill in skills]
        ability_steps = [step for step in steps if self._features[step[1]] & HAS_ABILITY]
        for step in steps:
            # A shared posterior is updated once, after the attempt's last skill that has ability.
            is_last = bool(ability_steps) and step is ability_steps[-1]
            skill_count = len(ability_steps) * is_last if self._model.shared_ability else 1
            _step_filter(*step, correct, skill_count)

    def remove(self, student: str, skill: str | None) -> None:
        for states in (self._states, self._abilities):
            for key in [key for key in states if key[0] == student and skill in (None, key[1])]:
                states.pop(key)  # type: ignore[arg-type]

    def get_answer_counts(self) -> Mapping[tuple[str, str], int]:
        states = list(self._states.items())
        return {pair: int(state[filtering.ANSWER_COUNT]) for pair, state in states}

    def to_dict(self) -> dict[str, Any]:
        from forreal.models.bkt.filter_schema import serialize_states

        return serialize_states(self._states, self._abilities, list(self._item_codes))

    def load_state(self, students: dict[str, Any], source: str) -> None:
        from forreal.models.bkt.filter_schema import parse_students

        for student, saved_student in parse_students(students, source).items():
            for skill, saved in saved_student.skills.items():
                _, _, state, ability, _ = self._get_step_arguments(student, skill, "", True)
                posterior = saved_student.ability if self._model.shared_ability else saved.ability
                location = f"{source}: the state of {student!r} in {skill!r}"
                saved.restore(state, posterior is not None, self._item_codes, location)
                if ability is not _INITIAL_ABILITY:
                    ability[:NODE_COUNT] = posterior

    def _get_step_arguments(
        self, student: str, skill: str, item: str | None, should_store: bool = False
    ) -> tuple[PackedParameters, int, Floats, Floats, int]:
        """Return the leading arguments of `_step_filter`. A new state is kept if `should_store`."""
        code = self._skill_codes.get(skill, self._pooled_code)
        features, item_code, ability = self._features[code], MISSING, _INITIAL_ABILITY
        if features & _PER_ITEM:
            if item is None:
                raise InputError(
                    f"The model has values for each {self._model.item_column} of {skill!r}. "
                    'Give item=, or item="" where it is not known.'
                )
            item_code = self._item_codes.get(item, MISSING)
        state = self._states.get((student, skill))
        if state is None:
            state = _create_state(self._parameters, code)
            if should_store:
                self._states[student, skill] = state
        if features & HAS_ABILITY:
            key = student, None if self._model.shared_ability else skill
            if should_store and key not in self._abilities:
                self._abilities[key] = _INITIAL_ABILITY.copy()
            ability = self._abilities.get(key, _INITIAL_ABILITY)
        return self._parameters, code, state, ability, item_code


@jit_cached
def _create_state(parameters: PackedParameters, skill: int) -> Floats:
    node_count = filtering.count_nodes(parameters.features[skill])
    state = np.zeros(filtering.HEADER_SIZE + filtering.NODE_FIELD_COUNT * node_count)
    filtering.initialize_state(parameters, skill, state)
    return state


@jit_cached_no_alloc
def _step_filter(
    parameters: PackedParameters,
    skill: int,
    state: Floats,
    ability: Floats,
    item: int,
    answer: int,
    skill_count: int,
) -> tuple[float, float]:
    """Return P(right) before the answer, and the mastery after it.

    `ability` has shape (2 * NODE_COUNT,). Its posterior is updated for an attempt with
    `skill_count` skills, or left pending if that is 0.
    """
    posterior, node_likelihoods = ability[:NODE_COUNT], ability[NODE_COUNT:]
    features = parameters.features[skill]
    p_correct, _ = filtering.update_state(
        parameters, skill, state, posterior, node_likelihoods, item, answer
    )
    if skill_count and features & HAS_ABILITY:
        filtering.update_ability_posterior(posterior, node_likelihoods, skill_count)
    return p_correct, filtering.compute_mastery(features, state, posterior)
