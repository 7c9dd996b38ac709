"""The parts of stored models and tracker state that all families share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, PositiveInt

from forreal._utils import serialization
from forreal._utils.files import PathLike
from forreal.models.base import MODEL_FORMAT_VERSION, BaseFittedModel
from forreal.models.registry import parse_model

MODEL_FIX = "Correct it, or make a new one with `forreal fit LOG -o model.json`."
TRACKER_FIX = "Restore a copy, or rebuild it from the log with update_log."
TRACKER_FORMAT_VERSION = 1

State = TypeVar("State")
Document = TypeVar("Document", bound="ModelDocument")


class FitRecord(serialization.StrictSchema):
    """The record of a skill's fit. It is preserved, and has no effect on predictions."""

    answers: Any = None
    estimates: Any = None
    intervals: Any = None
    log_likelihood: Any = None
    parameter_count: Any = None
    aic: Any = None
    bic: Any = None
    converged: Any = None
    stopped: Any = None
    flags: Any = None
    why: Any = None


class SkillEntry(FitRecord):
    skill: str
    model: str | None = None  # informative: the values decide the model
    students: Annotated[int, Field(ge=1, lt=2**63)] | None = None


class ModelDocument(serialization.StrictSchema):
    format: str
    format_version: PositiveInt
    family: str | None = None


class _TrackerDocument(serialization.StrictSchema):
    format: str
    format_version: PositiveInt
    model: dict[str, Any]
    students: dict[str, Any]


class _StudentStates(serialization.StrictSchema, Generic[State]):
    students: dict[str, State]


def load_model(path: PathLike) -> BaseFittedModel:
    document = serialization.parse_json(serialization.read_bytes(path), str(path), MODEL_FIX)
    return parse_model(document, str(path))


def validate_model_document(document: Any, schema: type[Document], source: str) -> Document:
    return serialization.validate_document(
        document, schema, "model", MODEL_FORMAT_VERSION, source, MODEL_FIX
    )


def check_skill_names(entries: Sequence[SkillEntry]) -> None:
    """Raise `ValueError`, for a pydantic validator, unless there are skills and they differ."""
    if not entries:
        raise ValueError("has no skills")
    name, count = Counter(entry.skill for entry in entries).most_common(1)[0]
    if count > 1:
        raise ValueError(f"has the skill {name!r} more than once")


def extract_fit_records(entries: Sequence[SkillEntry]) -> Mapping[str, Mapping[str, Any]]:
    keys = tuple(FitRecord.model_fields)
    return {
        entry.skill: {key: value for key in keys if (value := getattr(entry, key)) is not None}
        for entry in entries
    }


def build_tracker_document(model: BaseFittedModel, students: dict[str, Any]) -> dict[str, Any]:
    return {
        "format": "forreal-tracker",
        "format_version": TRACKER_FORMAT_VERSION,
        "model": model.to_dict(),
        "students": students,
    }


def parse_tracker_document(
    text: str | bytes, source: str
) -> tuple[BaseFittedModel, dict[str, Any]]:
    """Return the model, and the students' state for its filter's `load_state`."""
    document = serialization.parse_json(text, source, TRACKER_FIX)
    tracker = serialization.validate_document(
        document, _TrackerDocument, "tracker", TRACKER_FORMAT_VERSION, source, TRACKER_FIX
    )
    return parse_model(tracker.model, f"{source}, in its model"), tracker.students


def validate_student_states(
    students: dict[str, Any], schema: type[State], source: str
) -> dict[str, State]:
    """Validate each student's state in a tracker document against `schema`."""
    states = _StudentStates[schema]  # type: ignore[valid-type]
    document = {"students": students}
    return serialization.validate_schema(document, states, source, TRACKER_FIX).students
