"""Answer sequences together with their items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from forreal._utils.arrays import Ints
from forreal.data.ids import Ids
from forreal.data.log import Log
from forreal.data.ragged import compute_offsets
from forreal.data.sequences import AnswerSequences, SkillAnswers
from forreal.errors import InputError, format_option

ItemColumn = Literal["item", "group"]

NO_ITEMS = np.empty(0, np.int32)  # tells a kernel that no item is known

_MAX_BATCH_COUNT, _MIN_BATCH_SIZE = 32, 10_000
_SKILL_OVERHEAD = 500  # the fixed cost of a skill, in answers


@dataclass(frozen=True, eq=False)
class ResponseData:
    sequences: AnswerSequences
    items: Ints | None = None  # (answers,), int32: MISSING where the item is not known

    @property
    def skill_count(self) -> int:
        return self.sequences.skill_count

    def get_item_array(self) -> Ints:
        """Return the items with the dtype and flags that kernels are compiled for."""
        return NO_ITEMS if self.items is None else np.require(self.items, np.int32, ("C", "W"))

    def select_skills(self, start: int, stop: int) -> "ResponseData":
        offsets, skill_offsets = self.sequences.offsets, self.sequences.skill_offsets
        answers = slice(offsets[skill_offsets[start]], offsets[skill_offsets[stop]])
        items = None if self.items is None else self.items[answers]
        return ResponseData(self.sequences.select_skills(start, stop), items)

    def select_skill(self, index: int) -> "ResponseData":
        return self.select_skills(index, index + 1)

    def split_batches(self) -> "list[ResponseData]":
        """Split the skills into batches of about equal cost, for `parallel_map`."""
        cost = self.sequences.offsets[-1] + _SKILL_OVERHEAD * self.skill_count
        batch_count = min(cost // _MIN_BATCH_SIZE + 2, _MAX_BATCH_COUNT)
        bounds = self.sequences.compute_batch_bounds(batch_count, _SKILL_OVERHEAD)
        return [self.select_skills(start, stop) for start, stop in bounds]


def get_item_column(log: Log) -> ItemColumn:
    """Return the column that keys per-item parameters: the group, if the log has one."""
    return "item" if log.group is None else "group"


def get_finest_item_column(log: Log) -> ItemColumn:
    return "group" if log.item is None else "item"


def get_item_ids(log: Log, column: ItemColumn | None = None) -> Ids | None:
    return log.group if (column or get_item_column(log)) == "group" else log.item


def require_item_ids(log: Log, column: ItemColumn) -> Ids:
    """As `get_item_ids`, for a model that has a value for each id."""
    ids = get_item_ids(log, column)
    if ids is None:
        raise InputError(
            f"The model has values for each {column}, and the log has no {column} column. "
            f"Name it with {format_option(column)}."
        )
    return ids


def build_response_data(
    log: Log, answers: SkillAnswers, column: ItemColumn | None = None
) -> ResponseData:
    ids = get_item_ids(log, column)
    return ResponseData(answers.sequences, None if ids is None else ids.codes[answers.rows])


def concatenate_responses(parts: Sequence[ResponseData]) -> ResponseData:
    """Join `parts`, so that the result has the skills of each in turn."""
    sequences = AnswerSequences(
        np.concatenate([part.sequences.answers for part in parts]),
        compute_offsets(np.concatenate([np.diff(part.sequences.offsets) for part in parts])),
        compute_offsets(np.concatenate([np.diff(part.sequences.skill_offsets) for part in parts])),
    )
    items = [part.items for part in parts if part.items is not None]
    return ResponseData(sequences, np.concatenate(items) if items else None)
