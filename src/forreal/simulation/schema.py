"""The base class of a scenario's tables, and the types of their numeric fields."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from forreal._utils.formatting import format_list
from forreal._utils.serialization import describe_validation_error
from forreal.errors import InputError

MAX_MAGNITUDE = 1e6  # far above any log time or logit, and far below overflow

Number = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
NonNegative = Annotated[float, Field(ge=0, le=MAX_MAGNITUDE)]
Probability = Annotated[float, Field(ge=0, le=1)]
OpenProbability = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=1)]

SCALAR_TAG, LIST_TAG = "<scalar>", "<list>"
_UNION_TAGS = (SCALAR_TAG, LIST_TAG, "bkt", "logistic")

_ANSWER_MODEL_MESSAGE = 'needs model = "logistic" or model = "bkt"'
_MESSAGE_OVERRIDES = {
    ("items", "missing"): "is missing; add an [items] table with a count of 1 or more",
    ("answers", "union_tag_invalid"): _ANSWER_MODEL_MESSAGE,
    ("answers", "union_tag_not_found"): _ANSWER_MODEL_MESSAGE,
}


class ScenarioTable(BaseModel):
    """One TOML table of a scenario. The constructor raises `InputError` for an invalid value."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(f"{type(self).__name__}: {describe_scenario_error(error)}") from None

    # Without this marker pydantic calls __init__ for nested tables, whose errors lose their path.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _normalize_input(cls, values: Any) -> Any:
        """Reject an unknown key with the list of valid ones, and convert numpy values."""
        if not isinstance(values, dict):
            return values
        for key in values:
            if key not in cls.model_fields:
                valid_keys = format_list(cls.model_fields, conjunction="or")
                raise ValueError(f"has the unknown key {key!r}; a key here must be {valid_keys}")
        return {key: _to_builtin(value) for key, value in values.items()}


def describe_scenario_error(error: ValidationError) -> str:
    return describe_validation_error(error, repr, _UNION_TAGS, _MESSAGE_OVERRIDES) + "."


def merge_changes(table: ScenarioTable, changes: dict[str, Any]) -> dict[str, Any]:
    """Return the values of `table` with `changes` applied recursively, without validation.

    A dict updates a nested table, unless it selects another `model`. Any other value replaces it.
    """
    values = dict(table)
    for key, change in changes.items():
        current = values.get(key)
        if isinstance(current, ScenarioTable) and isinstance(change, dict):
            current_model = getattr(current, "model", None)
            if change.get("model", current_model) == current_model:
                values[key] = merge_changes(current, change)
                continue
        values[key] = change
    return values


def _to_builtin(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value
