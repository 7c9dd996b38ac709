"""The stored forms of a PFA model and of its students' states."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from forreal._utils.arrays import Floats
from forreal._utils.serialization import StrictSchema
from forreal.models import schema
from forreal.models.pfa.regression import PARAMETER_NAMES

Logit = Annotated[float, Field(ge=-1000, le=1000)]
Count = Annotated[int, Field(ge=0, lt=2**30)]

_COLUMNS = {"skill": pl.String, "students": pl.Int64} | dict.fromkeys(PARAMETER_NAMES, pl.Float64)


class _Coefficients(StrictSchema):
    intercept: Logit
    success_slope: Logit
    failure_slope: Logit


class _Skill(_Coefficients, schema.SkillEntry):
    pass


class _PfaDocument(schema.ModelDocument):
    pooled: _Coefficients | None = None
    skills: list[_Skill]

    @model_validator(mode="after")
    def _check_skills(self) -> Self:
        schema.check_skill_names(self.skills)
        return self


class SkillState(StrictSchema):
    successes: Count
    failures: Count


class StudentState(StrictSchema):
    skills: dict[str, SkillState]


def parse_parameters(
    document: Any, source: str
) -> tuple[pl.DataFrame, Floats, Mapping[str, Mapping[str, Any]]]:
    """Return the fields of a `PfaModel`. Without `pooled`, the skills' mean is used."""
    parsed = schema.validate_model_document(document, _PfaDocument, source)
    columns = {name: [getattr(entry, name) for entry in parsed.skills] for name in _COLUMNS}
    skills = pl.DataFrame(columns, _COLUMNS)
    if parsed.pooled is None:
        pooled = skills.select(PARAMETER_NAMES).to_numpy().mean(axis=0)
    else:
        pooled = np.array([getattr(parsed.pooled, name) for name in PARAMETER_NAMES], np.float64)
    return skills, pooled, schema.extract_fit_records(parsed.skills)


def parse_students(students: dict[str, Any], source: str) -> dict[str, StudentState]:
    return schema.validate_student_states(students, StudentState, source)
