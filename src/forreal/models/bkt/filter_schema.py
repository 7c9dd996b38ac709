"""The stored form of the students' BKT filter states."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from forreal._utils.arrays import Floats
from forreal._utils.serialization import StrictSchema
from forreal.data.ids import MISSING
from forreal.errors import InputError
from forreal.models.bkt.filtering import (
    ANSWER_COUNT,
    LAST_ITEM,
    P_KNOWN,
    P_UNKNOWN,
    SCALE_EXPONENT,
    get_node_fields,
)
from forreal.models.bkt.recursion import NODE_COUNT
from forreal.models.schema import TRACKER_FIX, validate_student_states

_TOLERANCE = 1e-6
_SCALE_EXPONENT_KEY = "loans"  # its name in format version 1


def _check_posterior(weights: list[float]) -> list[float]:
    if len(weights) != NODE_COUNT or abs(sum(weights) - 1) > _TOLERANCE:
        raise ValueError(f"must be {NODE_COUNT} weights that sum to 1")
    return weights


Probability = Annotated[float, Field(ge=0, le=1 + _TOLERANCE)]
AbilityPosterior = Annotated[list[Probability], AfterValidator(_check_posterior)]


class SkillState(StrictSchema):
    """One student in one skill. Each list has a value for each ability node, or only one value."""

    answer_count: Annotated[int, Field(ge=0, lt=2**31, alias="answers")]
    last_item: str | None = None
    unknown: list[Probability]
    known: list[Probability]
    scale_exponent: Annotated[list[float], Field(alias=_SCALE_EXPONENT_KEY)]
    ability: AbilityPosterior | None = None  # if each skill has its own

    @model_validator(mode="after")
    def _check_probabilities(self) -> Self:
        if not len(self.unknown) == len(self.known) == len(self.scale_exponent):
            raise ValueError("has lists of different lengths")
        if any(abs(a + b - 1) > _TOLERANCE for a, b in zip(self.unknown, self.known, strict=True)):
            raise ValueError("has probabilities of unknown and known that do not sum to 1")
        return self

    def restore(
        self, state: Floats, has_posterior: bool, item_codes: Mapping[str, int], location: str
    ) -> None:
        """Copy the values into an initialized filter `state`. `location` names them in errors."""
        fields = get_node_fields(state)
        node_count = fields.shape[1]
        if len(self.known) != node_count or (node_count > 1 and not has_posterior):
            raise InputError(f"{location} does not match the model's use of ability. {TRACKER_FIX}")
        state[ANSWER_COUNT] = self.answer_count
        if self.last_item is not None:
            state[LAST_ITEM] = item_codes.get(self.last_item, MISSING)
        fields[P_UNKNOWN], fields[P_KNOWN] = self.unknown, self.known
        fields[SCALE_EXPONENT] = self.scale_exponent


class StudentState(StrictSchema):
    ability: AbilityPosterior | None = None  # if the skills share it
    skills: dict[str, SkillState]


def parse_students(students: dict[str, Any], source: str) -> dict[str, StudentState]:
    return validate_student_states(students, StudentState, source)


def serialize_states(
    states: Mapping[tuple[str, str], Floats],
    abilities: Mapping[tuple[str, str | None], Floats],
    item_names: Sequence[str],
) -> dict[str, Any]:
    students: dict[str, dict[str, Any]] = {}
    for (student, skill), state in list(states.items()):
        skill_entry: dict[str, Any] = {"answers": int(state[ANSWER_COUNT])}
        if (last_item := int(state[LAST_ITEM])) != MISSING:
            skill_entry["last_item"] = item_names[last_item]
        fields = get_node_fields(state).tolist()
        skill_entry["unknown"], skill_entry["known"] = fields[P_UNKNOWN], fields[P_KNOWN]
        skill_entry[_SCALE_EXPONENT_KEY] = fields[SCALE_EXPONENT]
        student_entry = students.setdefault(student, {"skills": {}})
        student_entry["skills"][skill] = skill_entry
        for key, entry in (((student, skill), skill_entry), ((student, None), student_entry)):
            if key in abilities and "ability" not in entry:
                entry["ability"] = abilities[key][:NODE_COUNT].tolist()
    return students
