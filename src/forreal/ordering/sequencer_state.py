"""The JSON schema of a saved sequencer. Field names, or their aliases, are the stored keys."""

import math
from collections.abc import Sized
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from forreal._utils import serialization
from forreal.data.log import MISSING
from forreal.ordering.attempt_store import AttemptStore

FORMAT_VERSION = 1
_RECOVERY_HINT = "Restore a backup, or rebuild the state with record_log."


class _AttemptColumns(serialization.StrictSchema):
    """Columns of equal length. `student` and `item` are indices into the lists of ids."""

    student_ids: list[str]
    item_ids: list[str]
    student: list[NonNegativeInt]
    item: list[NonNegativeInt]
    position: list[Annotated[float, Field(ge=1, le=1e9, multiple_of=0.5)]]
    log_time: list[float | None]
    correct: list[Annotated[int, Field(ge=0, le=1)] | None]

    @model_validator(mode="after")
    def _validate_columns(self) -> Self:
        columns: list[Sized] = [self.student, self.item, self.position, self.log_time, self.correct]
        if len(set(map(len, columns))) > 1:
            raise ValueError("has columns that differ in length")
        for indices, ids in ((self.student, self.student_ids), (self.item, self.item_ids)):
            if max(indices, default=-1) >= len(ids):
                raise ValueError("has an index that is out of range for its list of ids")
        return self


class SequencerState(serialization.StrictSchema):
    format: Literal["forreal-sequencer"]
    format_version: Annotated[int, Field(ge=1)]
    policy: str
    is_custom_policy: bool = Field(alias="own_policy")
    seed: NonNegativeInt
    order_count: NonNegativeInt = Field(alias="orders_given")
    items: list[str]
    item_skills: dict[str, str]
    is_shuffled: dict[str, bool] = Field(alias="shuffled")  # by student id
    attempts: _AttemptColumns

    @classmethod
    def from_store(
        cls,
        store: AttemptStore,
        *,
        policy_name: str,
        is_custom_policy: bool,
        seed: int,
        order_count: int,
        items: list[str],
    ) -> Self:
        attempts = _AttemptColumns(
            student_ids=list(store.student_codes),
            item_ids=list(store.item_codes),
            student=store.student.tolist(),
            item=store.item.tolist(),
            position=store.position.tolist(),
            log_time=[None if math.isnan(time) else time for time in store.log_time],
            correct=[None if answer == MISSING else answer for answer in store.correct],
        )
        return cls(
            format="forreal-sequencer",
            format_version=FORMAT_VERSION,
            policy=policy_name,
            own_policy=is_custom_policy,
            seed=seed,
            orders_given=order_count,
            items=items,
            item_skills=dict(store.item_skills),
            shuffled=dict(store.is_shuffled),
            attempts=attempts,
        )

    @classmethod
    def from_json(cls, text: str | bytes, source: str) -> Self:
        document = serialization.parse_json(text, source, _RECOVERY_HINT)
        return serialization.validate_document(
            document, cls, "sequencer", FORMAT_VERSION, source, _RECOVERY_HINT
        )

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True)

    def to_store(self) -> AttemptStore:
        store, columns = AttemptStore(), self.attempts
        store.item_skills, store.is_shuffled = self.item_skills, self.is_shuffled
        rows = zip(
            (columns.student_ids[index] for index in columns.student),
            (columns.item_ids[index] for index in columns.item),
            columns.position,
            (math.nan if time is None else time for time in columns.log_time),
            (MISSING if answer is None else answer for answer in columns.correct),
            strict=True,
        )
        store.add_rows(rows)
        return store
