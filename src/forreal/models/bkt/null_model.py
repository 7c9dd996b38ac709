"""One skill's BKT parameters as a `NullModel`, with compiled and batched operations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from forreal._utils.arrays import Floats
from forreal.data.responses import ResponseData
from forreal.models.bkt.fitting import refit_replicates
from forreal.models.bkt.parameters import Parameters
from forreal.models.bkt.sampling import sample_responses
from forreal.models.bkt.scoring import predict_responses
from forreal.models.bkt.spec import BktSpec, Feature, format_model_name
from forreal.models.design import ResponseBatch, ResponseDesign
from forreal.models.protocols import ItemEffect

_ITEM_EFFECTS: dict[ItemEffect, Feature] = {
    "response": Feature.ITEM_DIFFICULTY | Feature.ITEM_GUESS_SLIP,
    "learning": Feature.ITEM_LEARN | Feature.PAIR_LEARN,
}


@dataclass(frozen=True, eq=False)
class BktNullModel:
    parameters: Parameters
    spec: BktSpec  # of a refit, which starts from `parameters`

    @property
    def name(self) -> str:
        return format_model_name(self.parameters.features)

    @property
    def item_effects(self) -> Sequence[ItemEffect]:
        return [kind for kind, mask in _ITEM_EFFECTS.items() if self.parameters.features & mask]

    @property
    def selects_structure(self) -> bool:
        return self.spec.auto

    def sample_responses(
        self, design: ResponseDesign, count: int, rng: np.random.Generator
    ) -> ResponseBatch:
        return sample_responses(self.parameters, design.responses, count, rng, design.stopping)

    def predict_proba(self, batch: ResponseData) -> Floats:
        return predict_responses(batch, self.parameters)

    def refit_and_predict(
        self, batch: ResponseData, training: ResponseData | None = None
    ) -> Floats:
        refitted = refit_replicates(training or batch, self.spec, self.parameters)
        return predict_responses(batch, refitted)

    def refit(self, responses: ResponseData) -> Self:
        spec = replace(self.spec, features=self.parameters.features, auto=False)
        (parameters,) = refit_replicates(responses, spec, self.parameters)
        return replace(self, parameters=parameters)

    def remove_constraints(self) -> Self:
        return replace(self, spec=BktSpec(self.parameters.features))
