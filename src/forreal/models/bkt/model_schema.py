"""Parsing a BKT model file, which a person may have written or edited."""

from dataclasses import replace
from typing import Annotated, Any, Self

import polars as pl
from pydantic import Field, model_validator

from forreal._utils.serialization import StrictSchema
from forreal.data.responses import ItemColumn
from forreal.errors import InputError
from forreal.models import schema
from forreal.models.bkt import effects as effect_tables
from forreal.models.bkt.model import BktModel
from forreal.models.bkt.parameters import EFFECTS, MAX_POSITIONS
from forreal.models.bkt.spec import CORE, NO_FEATURES, UPPER_LIMITS, BktSpec, get_core_names

Probability = Annotated[float, Field(ge=0, le=1)]
Logit = Annotated[float, Field(ge=-20, le=20)]

_SKILL_COLUMNS = {"skill": pl.String, "students": pl.Int64} | dict.fromkeys(CORE, pl.Float64)


class _CoreParameters(StrictSchema):
    prior: Probability
    learn: Probability
    guess: Probability
    slip: Probability
    forget: Probability | None = None
    prior_if_wrong: Probability | None = None
    prior_if_right: Probability | None = None
    ability_sd: Annotated[float, Field(ge=0, le=UPPER_LIMITS["ability_sd"])] | None = None

    @model_validator(mode="after")
    def _check_priors(self) -> Self:
        if (self.prior_if_wrong is None) != (self.prior_if_right is None):
            raise ValueError("needs both prior_if_wrong and prior_if_right, or neither")
        return self


class _Skill(_CoreParameters, schema.SkillEntry):
    position: Annotated[list[Logit], Field(max_length=MAX_POSITIONS)] | None = None
    item_guess: dict[str, Probability] | None = None
    item_slip: dict[str, Probability] | None = None
    item_learn: dict[str, Probability] | None = None
    pair_learn: dict[str, dict[str, Probability]] | None = None
    item_difficulty: dict[str, Logit] | None = None


class _BktDocument(schema.ModelDocument):
    model: str = "standard"
    per: ItemColumn = "item"
    bounds: dict[str, list[float]] = Field(default_factory=dict)
    shared_ability: bool = True
    pooled: _CoreParameters | None = None
    skills: list[_Skill]

    @model_validator(mode="after")
    def _check_skills(self) -> Self:
        schema.check_skill_names(self.skills)
        return self


def parse_model(document: Any, source: str) -> BktModel:
    """Invert `BktModel.to_dict`. `source` names the document in errors."""
    parsed = schema.validate_model_document(document, _BktDocument, source)
    entries = [vars(entry) for entry in parsed.skills]
    columns = {name: [entry[name] for entry in entries] for name in _SKILL_COLUMNS}
    skills = pl.DataFrame(columns, _SKILL_COLUMNS)
    rows = [
        row for skill in entries for row in effect_tables.flatten_effects(skill["skill"], skill)
    ]
    effects = pl.DataFrame(rows, effect_tables.SCHEMA, orient="row")
    if parsed.pooled is None:
        pooled = skills.select(pl.col(get_core_names(NO_FEATURES)).mean()).row(0, named=True)
    else:
        pooled = parsed.pooled.model_dump(exclude_none=True)
    spec = _infer_spec(parsed, skills, effects, source)
    records = schema.extract_fit_records(parsed.skills)
    return BktModel(spec, parsed.per, skills, effects, pooled, parsed.shared_ability, records)


def _infer_spec(
    document: _BktDocument, skills: pl.DataFrame, effects: pl.DataFrame, source: str
) -> BktSpec:
    """Return the model that the file names, plus any feature whose values were added by hand."""
    try:
        spec = BktSpec.parse(document.model, bounds=document.bounds)  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    if spec.auto:
        return spec
    features = spec.features
    for name in (*(name for name in CORE if skills[name].count()), *effects["parameter"].unique()):
        features |= (CORE | EFFECTS)[name]
    return replace(spec, features=features)
