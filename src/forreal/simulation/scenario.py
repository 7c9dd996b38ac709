"""A scenario: the items, the students, how they learn and answer, and when they stop.

The field names are the documented keys of a scenario file.
"""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import Discriminator, Field, Tag, model_validator

from forreal._utils import files, limits
from forreal.errors import InputError
from forreal.simulation.mechanisms import (
    Elo,
    Logging,
    SelfSelection,
    Skipping,
    Stopping,
    Timestamps,
)
from forreal.simulation.schema import (
    LIST_TAG,
    MAX_MAGNITUDE,
    SCALAR_TAG,
    Count,
    NonNegative,
    Number,
    Probability,
    ScenarioTable,
    merge_changes,
)

FORMAT_VERSION = 1

Name = Annotated[str, Field(min_length=1)]

_NON_EMPTY = Field(min_length=1)
# With a discriminator, a scalar-or-list field reports only the errors of the form that it got.
_SCALAR, _LIST = Tag(SCALAR_TAG), Tag(LIST_TAG)
_SCALAR_OR_LIST = Discriminator(lambda value: LIST_TAG if isinstance(value, list) else SCALAR_TAG)


class Normal(ScenarioTable):
    """A normal distribution."""

    mean: Number
    sd: NonNegative = 0.0


class LogNormal(ScenarioTable):
    """A log-normal distribution with a median of 1."""

    sd: Annotated[float, Field(ge=0, le=10)]  # of the logarithm


PerItemFactor = Annotated[
    Annotated[LogNormal, _SCALAR] | Annotated[list[Number], _NON_EMPTY, _LIST], _SCALAR_OR_LIST
]
PerItem = Annotated[
    Annotated[Normal, _SCALAR] | Annotated[list[Number], _NON_EMPTY, _LIST], _SCALAR_OR_LIST
]
PerSkill = Annotated[
    Annotated[Probability, _SCALAR] | Annotated[list[Probability], _NON_EMPTY, _LIST],
    _SCALAR_OR_LIST,
]
Grouping = Annotated[
    Annotated[Count, _SCALAR] | Annotated[list[Name], _NON_EMPTY, _LIST], _SCALAR_OR_LIST
]
NameList = Annotated[list[Name], _NON_EMPTY]


class Items(ScenarioTable):
    """The items. Each list has one value per item, and the lists are aligned by index."""

    count: Annotated[int, Field(ge=1, le=limits.ITEMS.maximum)] | None = None
    names: NameList | None = None
    difficulty: PerItem = Normal(mean=20, sd=1)
    slope: PerItem = Normal(mean=1)  # the coefficient of the student's skill on the item
    # The multiplier of a student's deviation from the mean starting skill. None means 1.
    discrimination: PerItemFactor | None = None
    skills: Grouping = 1  # the number of skills, or each item's skill
    types: Grouping = 1
    base_order: NameList | None = None  # a permutation of `names`; by default, easiest first
    base_noise: NonNegative = 0.0  # sd of the error in the difficulties that sort the base order

    @property
    def size(self) -> int:
        """The number of items: `count`, or the length of the lists."""
        return next(iter(self._get_sizes().values()))

    def _get_sizes(self) -> dict[str, int]:
        sizes = {key: len(value) for key, value in self if isinstance(value, list)}
        return sizes if self.count is None else {"count": self.count} | sizes

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        sizes = self._get_sizes()
        if not sizes:
            raise ValueError("needs a count of 1 or more, or a list of difficulties")
        first_key = next(iter(sizes))
        for key, size in sizes.items():
            if size != self.size:
                raise ValueError(
                    f"has {self.size:,} items by its {first_key} but {size:,} by {key}"
                )
        for key, groups in (("skills", self.skills), ("types", self.types)):
            if isinstance(groups, int) and groups > self.size:
                raise ValueError(f"has {groups:,} {key}; it may have 1 to {self.size:,}")
        if self.names is not None and len(set(self.names)) < len(self.names):
            raise ValueError("has a duplicate in names; each name must be unique")
        if self.base_order is not None and sorted(self.base_order) != sorted(self.names or []):
            raise ValueError("needs names, and a base_order that holds each of them once")
        if self.base_order is not None and self.base_noise:
            raise ValueError("may have a base_order or a base_noise, but not both")
        return self


class Learning(ScenarioTable):
    """The gain in skill before a student's k-th item. k restarts with each skill."""

    shape: Literal["none", "incremental", "step", "steep", "curve"] = "none"
    gain: Number = 0.0
    chance: Probability = 0.05  # the probability of the step after each item
    curve: Annotated[list[Number], _NON_EMPTY] | None = None  # at k = 1, 2, ...; the last repeats
    spread: NonNegative = 0.0  # sd of a per-student multiplier of the gain, whose mean is 1

    @model_validator(mode="after")
    def _validate_shape(self) -> Self:
        if (self.shape == "curve") != (self.curve is not None):
            raise ValueError('needs shape = "curve" and a curve together, or neither')
        if self.gain and self.shape in ("none", "curve"):
            raise ValueError('has a gain, so its shape must be "incremental", "step" or "steep"')
        return self


class Times(ScenarioTable):
    """Solving times: log time = difficulty - slope * skill + noise."""

    noise: NonNegative = 1.0  # the sd or, with `tails`, the scale
    # The degrees of freedom of Student's t. None gives normal noise.
    tails: Annotated[float, Field(ge=1, le=MAX_MAGNITUDE)] | None = None


class Logistic(ScenarioTable):
    """Logistic answers: logit P(correct) = offset + slope * skill - difficulty."""

    model: Literal["logistic"] = "logistic"
    offset: Number = 0.0
    guess: Annotated[float, Field(ge=0, lt=1)] | None = None  # the lower asymptote of P(correct)


class Bkt(ScenarioTable):
    """BKT answers. A list has one value per skill, with the skills sorted by name."""

    model: Literal["bkt"] = "bkt"
    prior: PerSkill = 0.35
    learn: PerSkill = 0.12
    guess: PerSkill = 0.22
    slip: PerSkill = 0.12
    forget: PerSkill = 0.0
    learn_by_type: Annotated[list[Probability], _NON_EMPTY] | None = None  # overrides `learn`
    ability: NonNegative = 0.0  # sd of a student effect on logit P(correct)
    difficulty: NonNegative = 0.0  # decrease in that logit per unit of difficulty above the mean


class Scenario(ScenarioTable):
    """An immutable description of a simulated course, for `simulate` and `race`.

    The parameters are the keys of a scenario file, and each table is given as a dict. An invalid
    value raises `InputError`. `forreal.scenario` loads a built-in scenario or a file.

    Parameters
    ----------
    items
        `count`, `names`, `difficulty`, `slope`, `discrimination`, `skills`, `types`, `base_order`,
        `base_noise`.
    students
        The number of students.
    skill
        The `mean` and `sd` of the students' starting skill.
    learning
        `shape`, `gain`, `chance`, `curve`, `spread`. By default, students do not learn.
    times
        `noise`, `tails`. A scenario without `answers` has solving times even if this is omitted.
    answers
        `model`, which is "logistic" or "bkt", and that model's parameters.
    stopping
        `budget`, `max_items`, `mean_items`, `ability`, `lengths`, `after_failure`, `mastery`,
        `mastery_threshold`, `tutor`, `slow_log_time`. By default, students attempt every item.
    skipping
        `rate`, `ability`, `difficulty`. Students skip items, without practising them.
    self_selection
        `width`. Students choose items near their own ability.
    elo
        `k`, `margin`, `width`, `item_noise`. An Elo engine chooses each next item.
    logging
        `unlogged`. Some attempts are practised but missing from the log.
    timestamps
        `resolution`, `gap`, `shuffle_ties`. The log's order is a rounded timestamp.
    name, description
        Labels for results and readers.
    format_version
        The version of the file format.

    Examples
    --------
    >>> quiz = forreal.Scenario(students=50, items={"count": 10}, answers={"model": "bkt"})
    >>> forreal.simulate(quiz).to_frame().height
    500
    """

    format_version: Literal[1] = 1
    name: Name = "scenario"
    description: str = ""
    students: Count = 1000
    items: Items
    skill: Normal = Normal(mean=0)
    learning: Learning = Learning()
    times: Times | None = None
    answers: Annotated[Logistic | Bkt, Field(discriminator="model")] | None = None
    stopping: Stopping = Stopping()
    skipping: Skipping | None = None
    self_selection: SelfSelection | None = None
    elo: Elo | None = None
    logging: Logging | None = None
    timestamps: Timestamps | None = None

    @property
    def solving_times(self) -> Times | None:
        """The time model in effect, or None if the scenario has only answers."""
        return Times() if self.times is None and self.answers is None else self.times

    @property
    def reorders_items(self) -> bool:
        """Whether the students or an Elo engine change the order that the policy serves."""
        return self.self_selection is not None or self.elo is not None

    def changed(self, **changes: Any) -> Self:
        """Return a validated copy with some values replaced.

        Parameters
        ----------
        **changes
            Parameters of the constructor. A dict changes only the keys that it contains.

        Returns
        -------
        Scenario

        Examples
        --------
        >>> short = forreal.scenario("step").changed(students=200, items={"count": 30})
        >>> short.students, short.items.count, short.items.difficulty.mean
        (200, 30, 20.0)
        """
        return type(self)(**merge_changes(self, changes))

    def to_toml(self) -> str:
        """Serialize the scenario.

        Returns
        -------
        str
            TOML that includes the default values, so a later change of defaults cannot affect it.

        Examples
        --------
        >>> forreal.scenario("step").to_toml().splitlines()[:2]
        ['format_version = 1', 'name = "step"']
        """
        return tomli_w.dumps(self.model_dump(exclude_none=True))

    def save(self, path: files.PathLike, inputs: tuple[Path, ...] = ()) -> Path:
        """Write `to_toml()` to a file, atomically.

        Parameters
        ----------
        path
            The file to write. Its name must end in `.toml`.
        inputs
            Files that must not be overwritten.

        Returns
        -------
        pathlib.Path
            `path`.

        Examples
        --------
        >>> step = forreal.scenario("step")
        >>> forreal.scenario(step.save("step.toml")) == step
        True
        """
        if not str(path).lower().endswith(".toml"):
            raise InputError(f"Cannot write {path}: a scenario's file name must end in .toml.")
        files.write_text(path, self.to_toml(), inputs)
        return Path(path)

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if self.stopping.budget is not None:
            self._validate_budget()
        if isinstance(self.answers, Bkt):
            self._validate_bkt(self.answers)
        self._validate_ability_varies()
        return self

    def _validate_ability_varies(self) -> None:
        """Reject an option that acts through ability, if ability has no effect on outcomes."""
        if self.skill.sd or (isinstance(self.answers, Bkt) and self.answers.ability):
            return
        settings = {
            "items.discrimination": self.items.discrimination,
            "stopping.ability": self.stopping.ability,
            "skipping.ability": self.skipping and self.skipping.ability,
            "[self_selection]": self.self_selection,
        }
        for key, setting in settings.items():
            if setting:
                raise ValueError(
                    f"has {key}, so students must differ: "
                    "set skill.sd, or answers.ability for BKT answers, above 0"
                )

    def _validate_budget(self) -> None:
        difficulty = self.items.difficulty
        if (difficulty.mean if isinstance(difficulty, Normal) else sum(difficulty)) <= 0:
            raise ValueError("has a stopping.budget, so items.difficulty must average above 0")

    def _validate_bkt(self, bkt: Bkt) -> None:
        for key, values in bkt:
            grouping_key = "types" if key == "learn_by_type" else "skills"
            groups = getattr(self.items, grouping_key)
            group_count = groups if isinstance(groups, int) else len(set(groups))
            if isinstance(values, list) and len(values) != group_count:
                raise ValueError(
                    f"has {len(values):,} values in answers.{key}; "
                    f"items.{grouping_key} requires {group_count:,}"
                )
        if self.times is None and self.learning.shape != "none":
            raise ValueError("has [learning], which BKT answers ignore; remove it, or add [times]")
