"""The order for the next student, computed from a log without any other state."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from forreal._utils.arrays import Ints
from forreal._utils.seeds import check_seed
from forreal.data.log import MISSING, Log
from forreal.data.measure import resolve_measure
from forreal.data.positions import select_first_attempts
from forreal.errors import InputError, format_option
from forreal.ordering.history import History
from forreal.ordering.log_history import (
    build_history,
    compute_arrival_ranks,
    detect_shuffled_students,
    extract_attempts,
    find_item_indices,
    reindex_attempts,
)
from forreal.ordering.policies import EpsilonGreedy
from forreal.ordering.policy import Policy, draw_order
from forreal.ordering.profile import compute_median_order


@dataclass(frozen=True, repr=False, eq=False)
class NextOrder:
    order: list[str]
    attempt_counts: Ints  # logged first attempts at each item of `order`
    policy: str
    is_shuffled: bool  # the policy chose a random order for this student
    student_count: int
    shuffled_student_count: int | None  # inferred; None unless the policy learns only from them
    unlisted_item_count: int  # items in the log but not in the item list, which are not served

    @property
    def new_item_count(self) -> int:
        return int(np.count_nonzero(self.attempt_counts == 0))


def compute_next_order(
    log: Log | None, items: pl.Series | None, policy: Policy, seed: int, measure: str | None = None
) -> NextOrder:
    """Draw the next order. The base order is `items`, or else the log's median order."""
    check_seed(seed)
    if log is not None:
        history, unlisted_item_count = _build_log_history(log, items, policy, measure)
    elif items is not None:
        history, unlisted_item_count = History(np.arange(len(items)), names=items), 0
    else:
        raise InputError(
            f"The log is empty, so it names no items. List them with {format_option('items')}."
        )
    # Seeding with the log's content gives each new student an independent draw.
    rng = np.random.default_rng([seed, *_compute_log_entropy(log)])
    order, is_shuffled = draw_order(policy, history, rng)
    uses_shuffled_only = isinstance(policy, EpsilonGreedy)
    return NextOrder(
        order=history.names.gather(order).to_list(),
        attempt_counts=np.bincount(history.attempts().item, minlength=history.items)[order],
        policy=policy.name,
        is_shuffled=is_shuffled,
        student_count=history.students,
        shuffled_student_count=history.explored_students if uses_shuffled_only else None,
        unlisted_item_count=unlisted_item_count,
    )


def _build_log_history(
    log: Log, items: pl.Series | None, policy: Policy, measure: str | None
) -> tuple[History, int]:
    """Return the history of `log`, and the number of logged items that are not in `items`."""
    log = select_first_attempts(log)
    assert log.item is not None
    if policy.adaptive or measure is not None:
        measure = resolve_measure(log, measure)
    attempts = extract_attempts(log, measure)
    if items is None:
        items = log.item.names.gather(compute_median_order(attempts.item, attempts.position))
    item_index = find_item_indices(items, log.item.names)
    is_listed = item_index != MISSING
    item_skill = np.full(len(items), MISSING, np.int32)
    item_skill[item_index[is_listed]] = log.compute_item_skills().codes[is_listed]
    student = compute_arrival_ranks(log)[log.student.codes]
    attempts = reindex_attempts(attempts, student, item_index[attempts.item])
    if policy.adaptive:
        explored = detect_shuffled_students(attempts)
    else:
        explored = np.zeros(attempts.student_count, np.bool_)
    return build_history(items, item_skill, attempts, explored), int(np.count_nonzero(~is_listed))


def _compute_log_entropy(log: Log | None) -> list[int]:
    """Return seed material that changes as the log grows, but not with its row order or ids."""
    if log is None:
        return []
    log_times = np.zeros(1) if log.log_time is None else np.nan_to_num(log.log_time)
    return [log.student.count, len(log), int(log_times.view(np.uint64).sum())]
