"""BKT's entry in the registry of model families."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from forreal.data.log import Log
from forreal.data.responses import (
    ItemColumn,
    concatenate_responses,
    get_finest_item_column,
    get_item_column,
    get_item_ids,
)
from forreal.io.reading import TIME_ROLES
from forreal.models.base import BaseEstimator, BaseFittedModel
from forreal.models.bkt.spec import CORE, STANDARD, BktSpec, get_core_names
from forreal.models.design import ResponseDesign
from forreal.models.protocols import Bounds, Fixed, NullModel, Scope

if TYPE_CHECKING:
    from forreal.models.bkt.fit import BktFit


@dataclass(frozen=True)
class BktEstimator(BaseEstimator):
    """Bayesian Knowledge Tracing (Corbett and Anderson, 1994), fitted by maximum likelihood.

    Each method imports what it needs, so that a command loads only the kernels that it runs.
    """

    spec: BktSpec = STANDARD

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def scope(self) -> Scope:
        return "skill"

    @property
    def unused_roles(self) -> tuple[str, ...]:
        return (*TIME_ROLES, "item") if self.spec.is_standard else TIME_ROLES

    @property
    def constrainable_parameters(self) -> Collection[str]:
        return CORE if self.spec.auto else get_core_names(self.spec.features)

    @property
    def supports_partitions(self) -> bool:
        return True

    def validate_log(self, log: Log) -> None:
        self.spec.check_item_column(get_item_ids(log) is not None)

    def fit(self, log: Log) -> BaseFittedModel:
        return self.estimate(log, with_intervals=False).predictive_model

    def estimate(self, log: Log, with_intervals: bool = True) -> "BktFit":
        from forreal.models.bkt.fit import fit_log

        return fit_log(log, self.spec, with_intervals)

    def choose_item_column(self, log: Log) -> ItemColumn:
        may_use_items = self.spec.needs_items or self.spec.auto
        return get_item_column(log) if may_use_items else get_finest_item_column(log)

    def fit_null_models(
        self, designs: Sequence[ResponseDesign], log: Log, column: ItemColumn
    ) -> list[NullModel]:
        from forreal.models.bkt.fitting import fit_skills
        from forreal.models.bkt.null_model import BktNullModel

        if not designs:
            return []
        responses = concatenate_responses([design.responses for design in designs])
        return [BktNullModel(values, self.spec) for values in fit_skills(responses, self.spec)]


def create_estimator(name: str, fixed: Fixed, bounds: Bounds) -> BktEstimator:
    return BktEstimator(BktSpec.parse(name, fixed, bounds))


def parse_model(document: Any, source: str) -> BaseFittedModel:
    from forreal.models.bkt import model_schema

    return model_schema.parse_model(document, source)
