"""The evidence and the curves of a test of solving times."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from forreal.item_difficulty.mixed_model.design import MixedModelDesign
from forreal.model_checking.groups import Group, GroupKind, build_item_groups, build_level_groups
from forreal.model_checking.monte_carlo.max_statistic import MaxStatisticResult
from forreal.model_checking.monte_carlo.protocol import Explanation
from forreal.model_checking.residuals import GroupMeans
from forreal.model_checking.results import Evidence
from forreal.model_checking.times.statistics import (
    FAMILIES,
    FAMILY_SPECS,
    HISTOGRAM,
    INNOVATION_EDGES,
    MEAN_BY_POSITION,
    MEAN_BY_PREVIOUS,
    POSITION_BIN_COUNT,
    SPEED_EDGES,
    TESTED_ITEM_COUNT,
    VARIANCE_BY_STUDENT,
    VARIANCE_EDGES,
    TimeStatistics,
)

_CURVE_FAMILIES = (MEAN_BY_PREVIOUS, MEAN_BY_POSITION, HISTOGRAM, VARIANCE_BY_STUDENT)


def build_time_groups(
    design: MixedModelDesign, statistics: TimeStatistics, item_names: Sequence[str]
) -> tuple[Group, ...]:
    """Return the group of each statistic. `item_names` follows the design's item codes."""
    positions = []
    for index in range(POSITION_BIN_COUNT):
        values = design.position[statistics.position_bins == index]
        bounds = (float(values.min()), float(values.max())) if len(values) else (0, 0)
        positions.append(Group(GroupKind.POSITION, bounds=bounds))
    tested_codes = np.argsort(statistics.item_ranks)[:TESTED_ITEM_COUNT].tolist()
    tested_names = [item_names[code] for code in tested_codes]
    items = build_item_groups(GroupKind.ITEM, tested_names, TESTED_ITEM_COUNT)
    groups_by_family: list[Sequence[Group]] = [  # in the order of FAMILY_SPECS
        positions,
        build_level_groups(GroupKind.PREVIOUS_INNOVATION, len(SPEED_EDGES) + 1),
        build_level_groups(GroupKind.STUDENT_SPEED, len(SPEED_EDGES) + 1),
        [
            Group(GroupKind.ITEM_AND_SPEED, level, item=group.item)
            for group in items
            for level in range(2)
        ],
        positions,
        items,
        build_level_groups(GroupKind.STUDENT_VARIANCE, len(VARIANCE_EDGES) + 1),
        build_level_groups(GroupKind.INNOVATION, len(INNOVATION_EDGES) + 1),
    ]
    return tuple(chain.from_iterable(groups_by_family))


def explain_times(
    means: GroupMeans, result: MaxStatisticResult, groups: Sequence[Group]
) -> Explanation:
    evidence = []
    for index, (spec, family) in enumerate(zip(FAMILY_SPECS, FAMILIES, strict=True)):
        column = means.find_largest_deviation(family.columns)
        evidence.append(
            Evidence(
                spec.cause,
                spec.quantity,
                groups[column],
                observed=float(means.observed[column]),
                expected=float(means.expected[column]),
                p_value=float(result.adjusted_p_values[index]),
                strength=float(result.family_z_scores[index]),
            )
        )
    curves = (
        means.build_curve(FAMILY_SPECS[index].quantity, groups, FAMILIES[index].columns)
        for index in _CURVE_FAMILIES
    )
    return Explanation(tuple(evidence), tuple(curve for curve in curves if curve.groups))
