"""The interfaces of a student model. Every analysis reaches a model only through these."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

if TYPE_CHECKING:
    from numpy.random import Generator

    from forreal._utils.arrays import Floats
    from forreal.data.log import Log
    from forreal.data.responses import ItemColumn, ResponseData
    from forreal.models.design import ResponseBatch, ResponseDesign

Scope = Literal["skill", "log"]

# What a model's per-item parameters act on: the answer to the item, or the learning from it.
ItemEffect = Literal["response", "learning"]

Fixed = Mapping[str, float]
Bounds = Mapping[str, tuple[float, float]]


class Estimator(Protocol):
    """An unfitted student model with its settings. Pass one wherever `model` is a name."""

    @property
    def name(self) -> str:
        """The name that results show."""

    @property
    def scope(self) -> Scope:
        """`skill` if each skill is fitted and simulated independently, and otherwise `log`."""

    def fit(self, log: "Log") -> "FittedModel":
        """Return the model fitted to `log`, and leave the estimator unchanged."""


class FittedModel(Protocol):
    """A student model with its parameters."""

    def predict_proba(self, log: "Log") -> "Floats":
        """Return each row's probability of a right answer, given the student's earlier attempts.

        The rows are those of `log.to_frame()`. NaN means no prediction.
        """

    def create_filter(self) -> "OnlineFilter":
        """Return a filter that has seen no answers."""

    def to_dict(self) -> dict[str, Any]:
        """Return the content of the model file. Its key `family` names the family that reads it."""


class OnlineFilter(Protocol):
    """The state of many students under a fitted model, updated one attempt at a time.

    An `item` is None where the caller gave none, and empty where it is not known.
    """

    @property
    def item_column(self) -> "ItemColumn | None":
        """The log column whose ids the filter needs as `item`, or None if it ignores items."""

    def predict_proba(self, student: str, skill: str, item: str | None) -> float:
        """Return the probability that the student's next answer is right."""

    def update(self, student: str, skills: Sequence[str], correct: int, item: str | None) -> None:
        """Record one attempt, which is an answer in each of the distinct `skills`."""

    def remove(self, student: str, skill: str | None) -> None:
        """Delete the student's state in one skill or, if `skill` is None, all of it."""

    def get_answer_counts(self) -> Mapping[tuple[str, str], int]:
        """Return the number of answers recorded for each student and skill."""

    def to_dict(self) -> dict[str, Any]:
        """Return each student's state as JSON values."""

    def load_state(self, students: dict[str, Any], source: str) -> None:
        """Restore the output of `to_dict`. An `InputError` names the document as `source`."""


@runtime_checkable
class SupportsMastery(Protocol):
    """The further methods of an `OnlineFilter` whose model has a hidden known state."""

    def update_mastery(self, student: str, skill: str, correct: int, item: str | None) -> float:
        """Record an attempt with one skill, and return the new mastery."""

    def get_mastery(self, student: str, skill: str) -> float:
        """Return the probability that the student knows the skill before the next answer."""

    def get_practice_left(self, student: str, skill: str) -> float | None:
        """Return the expected number of answers until the skill is known, if it is learnt."""


class NullModel(Protocol):
    """One skill's fitted model, as the null hypothesis of a parametric bootstrap.

    In a batch, each replicate counts as a skill. Predictions have one value for each answer.
    """

    @property
    def name(self) -> str: ...

    @property
    def item_effects(self) -> Sequence[ItemEffect]:
        """The kinds of per-item parameter that the model has."""

    @property
    def selects_structure(self) -> bool:
        """Whether `refit_and_predict` repeats a model selection."""

    def sample_responses(
        self, design: "ResponseDesign", count: int, rng: "Generator"
    ) -> "ResponseBatch":
        """Simulate `count` replicates of `design`."""

    def predict_proba(self, batch: "ResponseData") -> "Floats":
        """Predict one step ahead with the current parameters."""

    def refit_and_predict(
        self, batch: "ResponseData", training: "ResponseData | None" = None
    ) -> "Floats":
        """Predict each replicate with a fit to it or, if given, to that replicate of `training`."""

    def refit(self, responses: "ResponseData") -> "NullModel":
        """Return a model of the same structure, fitted to the one skill of `responses`."""

    def remove_constraints(self) -> "NullModel | None":
        """Return this model with every parameter free in a refit, or None if it cannot refit."""
