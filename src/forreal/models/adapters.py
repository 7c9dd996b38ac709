"""Wrappers that give a user's model, which has only the protocols, the default hooks."""

from dataclasses import dataclass
from typing import Any, TypeGuard, cast

import numpy as np

from forreal._utils.arrays import Floats
from forreal.data.log import Log
from forreal.errors import InputError
from forreal.models.base import BaseEstimator, BaseFittedModel
from forreal.models.protocols import Estimator, FittedModel, OnlineFilter, Scope, SupportsMastery


def is_estimator(candidate: object) -> TypeGuard[Estimator]:
    return all(hasattr(candidate, member) for member in ("name", "scope", "fit"))


def adapt_estimator(estimator: Estimator) -> BaseEstimator:
    if isinstance(estimator, BaseEstimator):
        return estimator
    if estimator.scope not in ("skill", "log"):
        raise InputError(
            f"The scope of the model {estimator.name} must be 'skill' or 'log', "
            f"not {estimator.scope!r}."
        )
    return _EstimatorAdapter(estimator)


@dataclass(frozen=True, eq=False)
class _EstimatorAdapter(BaseEstimator):
    wrapped: Estimator

    @property
    def name(self) -> str:
        return self.wrapped.name

    @property
    def scope(self) -> Scope:
        return self.wrapped.scope

    def fit(self, log: Log) -> BaseFittedModel:
        model = self.wrapped.fit(log)
        if not hasattr(model, "predict_proba"):
            raise InputError(
                f"fit of the model {self.name} must return an object with predict_proba, "
                f"and returned {type(model).__name__}."
            )
        return _FittedModelAdapter(model, self)


@dataclass(frozen=True, eq=False)
class _FittedModelAdapter(BaseFittedModel):
    wrapped: FittedModel
    fitted_by: BaseEstimator

    @property
    def name(self) -> str:
        return self.fitted_by.name

    @property
    def estimator(self) -> BaseEstimator:
        return self.fitted_by

    def predict_proba(self, log: Log) -> Floats:
        p_correct = np.asarray(self.wrapped.predict_proba(log), np.float64)
        if p_correct.shape != (len(log),):
            raise InputError(
                f"predict_proba of the model {self.name} must return one value for each of the "
                f"log's {len(log):,} rows, and returned the shape {p_correct.shape}."
            )
        if (is_invalid := (p_correct < 0) | (p_correct > 1)).any():
            raise InputError(
                f"predict_proba of the model {self.name} must return probabilities from 0 to 1, "
                f"and returned {p_correct[is_invalid][0]:g}."
            )
        return p_correct

    def create_filter(self) -> OnlineFilter:
        if not hasattr(self.wrapped, "create_filter"):
            raise InputError(
                f"The fitted model {self.name} has no create_filter, which check, twin, a Tracker "
                "and the realism score need. Add it, or call evaluate with realism=False."
            )
        online_filter = self.wrapped.create_filter()
        has_mastery = isinstance(online_filter, SupportsMastery)
        adapter_type = _MasteryFilterAdapter if has_mastery else _FilterAdapter
        return cast(OnlineFilter, adapter_type(online_filter, self.name))

    def to_dict(self) -> dict[str, Any]:
        if not hasattr(self.wrapped, "to_dict"):
            raise InputError(
                f"The fitted model {self.name} has no to_dict, which saving it as JSON needs."
            )
        return self.wrapped.to_dict()


class _FilterAdapter:
    """Validates a filter's predictions: sampling would take a NaN for a wrong answer."""

    def __init__(self, wrapped: OnlineFilter, model_name: str) -> None:
        self._wrapped, self._model_name = wrapped, model_name

    def predict_proba(self, student: str, skill: str, item: str | None) -> float:
        p_correct = self._get_member("predict_proba")(student, skill, item)
        if not (isinstance(p_correct, float | int | np.number) and 0 <= p_correct <= 1):
            raise InputError(
                f"predict_proba of the filter of {self._model_name} must return a probability "
                f"from 0 to 1, and returned {p_correct!r}."
            )
        return float(p_correct)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(OnlineFilter) or name.startswith("_"):
            raise AttributeError(name)
        return self._get_member(name)

    def _get_member(self, name: str) -> Any:
        if not hasattr(self._wrapped, name):
            raise InputError(
                f"The filter of {self._model_name} has no {name}, which an OnlineFilter needs."
            )
        return getattr(self._wrapped, name)


class _MasteryFilterAdapter(_FilterAdapter):
    """Has the methods of `SupportsMastery`, which `isinstance` would not find in __getattr__."""

    def __init__(self, wrapped: OnlineFilter, model_name: str) -> None:
        super().__init__(wrapped, model_name)
        for name in ("update_mastery", "get_mastery", "get_practice_left"):
            setattr(self, name, getattr(wrapped, name))
