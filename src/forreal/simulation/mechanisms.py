"""The tables of a scenario that decide which attempts are made, and how they are logged.

The field names are the documented keys of a scenario file. z is a student's standardized ability,
and d an item's standardized difficulty.
"""

from typing import Annotated, Self

from pydantic import Field, model_validator

from forreal.simulation.schema import (
    MAX_MAGNITUDE,
    Count,
    NonNegative,
    Number,
    OpenProbability,
    Probability,
    ScenarioTable,
)

Width = Annotated[float, Field(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)]


class Tutor(ScenarioTable):
    """The BKT model by which a tutor estimates mastery. It need not describe the students."""

    prior: OpenProbability = 0.35
    learn: Probability = 0.12
    guess: OpenProbability = 0.22
    slip: OpenProbability = 0.12


class Stopping(ScenarioTable):
    """The rules by which a student stops before the last item. The earliest one applies."""

    # The limit on the summed log time, as a fraction of the summed difficulty.
    budget: Annotated[float, Field(gt=0)] | None = None
    max_items: Count | None = None
    mean_items: Annotated[float, Field(ge=1)] | None = None  # the mean of a geometric length
    ability: Number | None = None  # the coefficient of z in the logit of that length's hazard
    lengths: list[Annotated[float, Field(ge=0)]] | None = None  # weights of the lengths 1, 2, ...
    after_failure: Probability | None = None  # the probability of leaving after each failure
    mastery: Count | None = None  # the streak of successes that ends a skill
    mastery_threshold: OpenProbability | None = None  # the tutor's P(known) that ends a skill
    tutor: Tutor | None = None
    slow_log_time: Number | None = None  # an attempt with a higher log time is a failure

    @property
    def success_keys(self) -> list[str]:
        """The keys of the rules in use that depend on whether an attempt succeeds."""
        keys = ("after_failure", "mastery", "mastery_threshold")
        return [key for key in keys if getattr(self, key) is not None]

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if self.lengths is not None and not any(self.lengths):
            raise ValueError("needs a weight above 0 in lengths")
        if self.ability is not None and self.mean_items is None:
            raise ValueError("has ability, so it needs mean_items, the mean at average ability")
        if self.tutor is not None and self.mastery_threshold is None:
            raise ValueError("has a tutor, so it needs a mastery_threshold")
        if self.slow_log_time is not None and not self.success_keys:
            raise ValueError(
                "has slow_log_time, so it needs after_failure, mastery or mastery_threshold"
            )
        return self


class Skipping(ScenarioTable):
    """Skipped items: logit P(skip) = logit(rate) + ability * z + difficulty * d."""

    rate: OpenProbability
    ability: Number = 0.0
    difficulty: Number = 0.0


class SelfSelection(ScenarioTable):
    """Students choose each next item, with the weight exp(-((d - z) / width) ** 2 / 2)."""

    width: Width = 0.5


class Elo(ScenarioTable):
    """An engine that rates the student after each attempt, and serves items near that rating.

    Ratings are in logits if the log has answers, and otherwise in log seconds.
    """

    k: Probability = 0.4  # the change in rating per unit of prediction error
    margin: Number = 0.0  # the target item rating is the student's rating minus this
    width: Width = 0.25  # the sd of the Gaussian weight around that target
    item_noise: NonNegative = 0.0  # the sd of the error in the items' fixed ratings


class Logging(ScenarioTable):
    """Attempts that are made, but missing from the log."""

    unlogged: Annotated[float, Field(ge=0, lt=1)]  # the probability, for each attempt


class Timestamps(ScenarioTable):
    """The time at which each attempt ends, which replaces its position as the log's order."""

    resolution: Annotated[float, Field(ge=0.001, le=1e9)] = 1.0  # in seconds
    gap: NonNegative = 30.0  # the mean of the exponential pause before each attempt, in seconds
    shuffle_ties: bool = False  # whether a student's rows with equal timestamps are in random order
