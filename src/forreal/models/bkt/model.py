"""A fitted BKT model: the parameters of named skills and items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal.data.log import Log
from forreal.data.responses import ItemColumn, get_item_ids, require_item_ids
from forreal.models.base import MODEL_FORMAT, MODEL_FORMAT_VERSION, BaseFittedModel
from forreal.models.bkt.effects import encode_effects, find_indices, nest_effects
from forreal.models.bkt.family import BktEstimator
from forreal.models.bkt.parameters import CORE_KEYS, EFFECTS, FIRST_EFFECT, ZERO, PackedParameters
from forreal.models.bkt.spec import CORE, BktSpec, format_model_name
from forreal.models.estimates import drop_empty_columns
from forreal.models.prediction import Prediction
from forreal.models.protocols import NullModel, OnlineFilter

NO_NAMES = pl.Series([], dtype=pl.String)

_CORE_FEATURES = np.array(list(CORE.values()), np.int64)
_EFFECT_FEATURES = np.array([0, *EFFECTS.values()], np.int64)  # by kind of effect


@dataclass(frozen=True, eq=False, repr=False)
class BktModel(BaseFittedModel):
    """A skill has a feature exactly when it has values for it.

    Each method imports what it needs, so that a command loads only the kernels that it runs.
    """

    spec: BktSpec
    item_column: ItemColumn  # the log column that per-item values are keyed by
    skills: pl.DataFrame  # skill, students and each parameter of CORE; null where a skill lacks it
    effects: pl.DataFrame  # as in `effects.SCHEMA`
    pooled: Mapping[str, float]  # the parameters of a skill that is not in `skills`
    shared_ability: bool = True  # a student has one ability in all skills
    fit_records: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # from the file

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def estimator(self) -> BktEstimator:
        return BktEstimator(self.spec)

    @property
    def uses_items(self) -> bool:
        return self.effects["item"].count() > 0

    def predict_proba(self, log: Log) -> Floats:
        from forreal.models.bkt.prediction import predict_answers

        return predict_answers(self, log)

    def predict(self, log: Log) -> Prediction:
        from forreal.models.bkt.prediction import predict_with_mastery

        return predict_with_mastery(self, log)

    def create_filter(self) -> OnlineFilter:
        from forreal.models.bkt.online_filter import BktFilter

        return BktFilter(self)

    def create_null_models(
        self, skills: Sequence[str], log: Log, column: ItemColumn
    ) -> list[NullModel]:
        from forreal.models.bkt.null_model import BktNullModel

        packed = self.pack_for_log(log, pl.Series(skills, dtype=pl.String))
        return [BktNullModel(parameters, self.spec) for parameters in packed.unpack()]

    def choose_item_column(self, log: Log) -> ItemColumn:
        return self.item_column if self.uses_items else self.estimator.choose_item_column(log)

    def get_training_sizes(self) -> Mapping[str, int | None]:
        return dict(self.skills.select("skill", "students").iter_rows())

    def pack(self, skills: pl.Series, items: pl.Series = NO_NAMES) -> PackedParameters:
        """Return the parameters of `skills`, with each item coded by its index in `items`."""
        pooled = [self.pooled.get(name, np.nan) for name in CORE]
        rows = find_indices(skills, self.skills["skill"]).fill_null(-1).to_numpy()
        core_values = np.vstack([self.skills[list(CORE)].to_numpy(), pooled])[rows]
        features = np.bitwise_or.reduce(np.isfinite(core_values) * _CORE_FEATURES, axis=1)
        core = np.zeros((len(skills), FIRST_EFFECT))
        core[:, :ZERO] = np.nan_to_num(core_values)
        keys, values = np.tile(CORE_KEYS, len(skills)), core.ravel()
        owners = np.repeat(np.arange(len(skills)), FIRST_EFFECT)
        if not self.effects.is_empty():
            effects = encode_effects(self.effects, skills, items).drop_nulls("owner")
            effect_features = _EFFECT_FEATURES[effects["kind"].to_numpy()]
            np.bitwise_or.at(features, effects["owner"].to_numpy(), effect_features)
            entries = pl.DataFrame({"owner": owners, "key": keys, "value": values})
            entries = entries.vstack(effects.drop("kind").drop_nulls()).sort("owner", "key")
            owners, keys, values = (column.to_numpy(writable=True) for column in entries)
        offsets = np.searchsorted(owners, np.arange(len(skills) + 1))
        return PackedParameters(features, offsets, keys, values)

    def pack_for_log(self, log: Log, skills: pl.Series) -> PackedParameters:
        """As `pack`, with the item codes of `log`."""
        get_ids = require_item_ids if self.uses_items else get_item_ids
        ids = get_ids(log, self.item_column)
        return self.pack(skills, NO_NAMES if ids is None else ids.names)

    def to_frame(self) -> pl.DataFrame:
        features = self.pack(self.skills["skill"]).features
        names = pl.Series("model", list(map(format_model_name, features.tolist())))
        return drop_empty_columns(self.skills.select("skill", names, pl.exclude("skill")))

    def to_dict(self) -> dict[str, Any]:
        """Return the model file. It omits `family`, so that the first release can read it too."""
        effects = nest_effects(self.effects, pl.col("value"))
        skills = [
            {name: value for name, value in row.items() if value is not None}
            | effects.get(row["skill"], {})
            | dict(self.fit_records.get(row["skill"], {}))
            for row in self.to_frame().iter_rows(named=True)
        ]
        has_ability = self.skills["ability_sd"].count() > 0
        return {
            "format": MODEL_FORMAT,
            "format_version": MODEL_FORMAT_VERSION,
            "model": self.name,
            "per": self.item_column,
            "bounds": {name: list(pair) for name, pair in self.spec.limits.items()},
            **({"shared_ability": self.shared_ability} if has_ability else {}),
            "pooled": dict(self.pooled),
            "skills": skills,
        }
