"""Groups of items whose difficulties a log allows to be compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.item_difficulty.identifiability import fill_missing_skills
from forreal.item_difficulty.preparation import DifficultyData
from forreal.stats.graph import find_connected_components

# A component with fewer students is taken as a random sample of the largest one's population.
MIN_STUDENTS_PER_GROUP = 30
# With fewer attempts per item, a skill has too little data to show that its order is fixed.
MIN_ATTEMPTS_PER_FIXED_ITEM = 5


@dataclass(frozen=True, eq=False)
class ComparisonGroups:
    """The connected components of the student-item graph, with small ones merged into group 0."""

    item_group: Ints  # [items]: from 0 in descending size; -1 for an item without an estimate
    unlinked_item_count: int  # items that were merged into group 0

    @classmethod
    def from_data(cls, data: DifficultyData) -> Self:
        design = data.outcome.design
        is_estimable = ~_find_items_in_fixed_skills(data)
        roots = find_connected_components(
            design.item, design.get_student_codes(), design.item_count
        )
        _, component = np.unique(roots, return_inverse=True)

        student_counts = np.bincount(component[design.item[design.offsets[:-1]]])
        item_counts = np.bincount(component, is_estimable)
        attempt_counts = np.bincount(component, design.item_attempt_counts * is_estimable)
        size_order = np.argsort(-attempt_counts, kind="stable")
        is_separate = ((student_counts >= MIN_STUDENTS_PER_GROUP) & (item_counts > 1))[size_order]
        is_separate[0] = True
        component_group = np.zeros(len(size_order), np.int64)
        component_group[size_order] = np.where(is_separate, np.cumsum(is_separate) - 1, 0)

        item_group = np.where(is_estimable, component_group[component], -1)
        is_unlinked = (item_group == 0) & (component != size_order[0])
        return cls(item_group, int(is_unlinked.sum()))

    @property
    def group_count(self) -> int:
        return int(self.item_group.max()) + 1

    @property
    def is_estimable(self) -> Bools:
        return self.item_group >= 0

    @property
    def group_sizes(self) -> Floats:
        """[items]: the number of items in each item's group."""
        return np.bincount(self.item_group + 1)[self.item_group + 1].astype(np.float64)

    def center(self, values: Floats) -> Floats:
        """Subtract the group means from `values`, [items] or [items, columns]."""
        sums = np.zeros((self.group_count + 1, *values.shape[1:]))
        np.add.at(sums, self.item_group + 1, values)
        centered: Floats = values - (sums[self.item_group + 1].T / self.group_sizes).T
        return centered


def _find_items_in_fixed_skills(data: DifficultyData) -> Bools:
    """Return a mask [items] of the items that occur only in skills with a fixed order."""
    design, skills = data.outcome.design, data.first_attempts.skill
    results = data.identifiability.skills
    is_unidentified = [
        name in results and results[name].identified == "no" for name in skills.names
    ]
    if not any(is_unidentified):
        return np.zeros(design.item_count, np.bool_)
    skill = fill_missing_skills(skills)[data.get_log_rows()]
    # An item that occurs in several skills counts fractionally in each.
    item_counts = np.bincount(skill, 1 / design.item_attempt_counts[design.item], skills.count + 1)
    attempt_counts = np.bincount(skill, minlength=len(item_counts))
    has_enough_data = attempt_counts > (MIN_ATTEMPTS_PER_FIXED_ITEM - 1e-6) * item_counts
    is_fixed = np.append(is_unidentified, False) & has_enough_data
    return np.asarray(design.sum_by_item(1.0 - is_fixed[skill]) == 0)
