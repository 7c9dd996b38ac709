"""Base classes that extend the model protocols with optional hooks, each with a default.

A built-in family subclasses them, and overrides a hook for speed or for richer output. A user's
model needs only the protocols, since `adapters` wraps it in these classes.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from forreal._utils.arrays import Floats
from forreal.data.log import Log
from forreal.data.responses import ItemColumn, get_finest_item_column
from forreal.models.design import ResponseDesign
from forreal.models.estimates import ModelFit, summarize_fitted_model
from forreal.models.filter_null_model import FilterNullModel, SkillLogBuilder
from forreal.models.prediction import Prediction
from forreal.models.protocols import NullModel, OnlineFilter, Scope

MODEL_FORMAT, MODEL_FORMAT_VERSION = "forreal-model", 1


class BaseEstimator(ABC):
    """An `Estimator` with every hook that the analyses call."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def scope(self) -> Scope: ...

    @abstractmethod
    def fit(self, log: Log) -> "BaseFittedModel": ...

    @property
    def unused_roles(self) -> tuple[str, ...]:
        """The column roles that a fit ignores, so that they need not be read."""
        return ()

    @property
    def constrainable_parameters(self) -> Collection[str]:
        """The names that `fixed` and `bounds` accept."""
        return ()

    @property
    def supports_partitions(self) -> bool:
        """Whether `ModelFit.merge` can join fits of disjoint sets of skills."""
        return False

    def validate_log(self, log: Log) -> None:  # noqa: B027 - by default, any log will do
        """Raise `InputError` if `log` lacks a column that the model needs."""

    def estimate(self, log: Log) -> ModelFit:
        """Fit the model, and return it with the table of its estimates."""
        return summarize_fitted_model(self.fit(log), log)

    def choose_item_column(self, log: Log) -> ItemColumn:
        """Return the column whose ids a check of this model treats as the items."""
        return get_finest_item_column(log)

    def fit_null_models(
        self, designs: Sequence[ResponseDesign], log: Log, column: ItemColumn
    ) -> list[NullModel]:
        """Fit each design on its own. Its item codes refer to `column` of `log`."""
        builders = [SkillLogBuilder.from_log(log, design.skill, column) for design in designs]
        return [
            FilterNullModel(self.name, self.fit(builder.build(design.responses)), builder, self)
            for design, builder in zip(designs, builders, strict=True)
        ]


class BaseFittedModel(ABC):
    """A `FittedModel` with every hook that the analyses call."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def predict_proba(self, log: Log) -> Floats: ...

    @abstractmethod
    def create_filter(self) -> OnlineFilter: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @property
    def estimator(self) -> BaseEstimator | None:
        """The estimator that produced the model, if it is known."""
        return None

    @property
    def scope(self) -> Scope:
        return "log" if self.estimator is None else self.estimator.scope

    def get_training_sizes(self) -> Mapping[str, int | None] | None:
        """Return the number of students behind each skill's parameters, as far as it is known."""
        return None

    def count_unseen_skills(self, log: Log) -> int:
        sizes = self.get_training_sizes()
        return 0 if sizes is None else len(set(log.skill.names) - sizes.keys())

    def to_frame(self) -> pl.DataFrame:
        """Return the parameters, with one row for each skill."""
        return pl.DataFrame(schema={"skill": pl.String})

    def predict(self, log: Log) -> Prediction:
        """Return `predict_proba`, with mastery if the model has it."""
        unseen_count = self.count_unseen_skills(log)
        return Prediction(log, self.name, self.predict_proba(log), unseen_skill_count=unseen_count)

    def choose_item_column(self, log: Log) -> ItemColumn:
        """Return the column whose ids a check of this model treats as the items."""
        return self.create_filter().item_column or get_finest_item_column(log)

    def create_null_models(
        self, skills: Sequence[str], log: Log, column: ItemColumn
    ) -> list[NullModel]:
        """Return the model of each of `skills`, with item codes that refer to `column` of `log`."""
        builders = (SkillLogBuilder.from_log(log, skill, column) for skill in skills)
        return [FilterNullModel(self.name, self, builder, self.estimator) for builder in builders]


# A model to fit, or one that is already fitted.
AnyModel = BaseEstimator | BaseFittedModel
