"""The default `NullModel`, built on any estimator and its online filter.

It simulates and refits one replicate at a time in Python, so a family overrides it for speed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal.data.ids import MISSING, Ids
from forreal.data.log import Log
from forreal.data.responses import ItemColumn, ResponseData, get_item_ids
from forreal.models.design import ResponseBatch, ResponseDesign
from forreal.models.protocols import Estimator, FittedModel, ItemEffect, OnlineFilter
from forreal.models.sampling import fill_sequences, sample_replicates

_STUDENT = "replicate"


@dataclass(frozen=True, eq=False)
class SkillLogBuilder:
    """Converts one skill's responses to a Log, in which each sequence is a student."""

    skill: str
    item_column: ItemColumn
    item_names: pl.Series | None

    @classmethod
    def from_log(cls, log: Log, skill: str, column: ItemColumn) -> Self:
        ids = get_item_ids(log, column)
        return cls(skill, column, None if ids is None else ids.names)

    def build(self, responses: ResponseData) -> Log:
        answers, lengths = responses.sequences.answers, np.diff(responses.sequences.offsets)
        codes = np.arange(len(lengths), dtype=np.int32)
        names = pl.Series(codes).cast(pl.String).str.zfill(len(str(len(codes))))
        items = None
        if responses.items is not None and self.item_names is not None:
            # Indexing drops the names that these rows do not use.
            items = Ids(responses.items, self.item_names)[np.arange(len(answers))]
        return Log(
            student=Ids(codes.repeat(lengths), names),
            skill=Ids.from_constant(self.skill, len(answers)),
            item=items if self.item_column == "item" else None,
            group=items if self.item_column == "group" else None,
            correct=answers,
        )


@dataclass(frozen=True, eq=False)
class FilterNullModel:
    name: str
    model: FittedModel
    log_builder: SkillLogBuilder
    estimator: Estimator | None  # None for a model that cannot be refitted
    selects_structure: bool = False

    @property
    def item_effects(self) -> Sequence[ItemEffect]:
        return () if self.model.create_filter().item_column is None else ("response",)

    def sample_responses(
        self, design: ResponseDesign, count: int, rng: np.random.Generator
    ) -> ResponseBatch:
        online_filter = self.model.create_filter()
        fill = partial(fill_sequences, _reset_student, self._sample_step, online_filter)
        return sample_replicates(fill, design.responses, count, rng, design.stopping)

    def predict_proba(self, batch: ResponseData) -> Floats:
        return self.model.predict_proba(self.log_builder.build(batch))

    def refit_and_predict(
        self, batch: ResponseData, training: ResponseData | None = None
    ) -> Floats:
        predictions = []
        for replicate in range(batch.skill_count):
            refitted = self.refit((training or batch).select_skill(replicate))
            predictions.append(refitted.predict_proba(batch.select_skill(replicate)))
        return np.concatenate(predictions)

    def refit(self, responses: ResponseData) -> Self:
        assert self.estimator is not None
        return replace(self, model=self.estimator.fit(self.log_builder.build(responses)))

    def remove_constraints(self) -> Self | None:
        return None if self.estimator is None else self

    def _sample_step(
        self,
        online_filter: OnlineFilter,
        state: None,
        position: int,
        item: int,
        previous_item: int,
        rng: np.random.Generator,
    ) -> tuple[int, None]:
        skill, item_names = self.log_builder.skill, self.log_builder.item_names
        item_name = "" if item_names is None or item == MISSING else item_names[int(item)]
        answer = int(rng.random() < online_filter.predict_proba(_STUDENT, skill, item_name))
        online_filter.update(_STUDENT, [skill], answer, item_name)
        return answer, None


def _reset_student(online_filter: OnlineFilter, rng: np.random.Generator) -> None:
    online_filter.remove(_STUDENT, None)
