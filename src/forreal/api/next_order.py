"""`next_order`: the item order for the next student."""

import os
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from forreal._utils import parallel
from forreal.api.result import Result
from forreal.api.source import Source, resolve_read_options
from forreal.data.log import Log
from forreal.io.options import ReadKeywords
from forreal.io.reading import read_or_none
from forreal.ordering.item_list import ItemSource, read_item_ids
from forreal.ordering.policies import DEFAULT_POLICY, resolve_policy
from forreal.ordering.policy import Policy
from forreal.ordering.serving import NextOrder, compute_next_order
from forreal.reporting.text.ordering import summarize_next_order


class NextResult(Result[NextOrder]):
    """The result of `next_order`."""

    title = "The order for the next student"

    @property
    def order(self) -> list[str]:
        """The item ids, in the order to serve."""
        return list(self._analysis.order)

    @property
    def policy(self) -> str:
        """The name of the policy."""
        return self._analysis.policy

    @property
    def shuffled(self) -> bool:
        """Whether the policy chose a random order for this student."""
        return self._analysis.is_shuffled

    @property
    def student_count(self) -> int:
        """The number of logged students who attempted a listed item."""
        return self._analysis.student_count

    @property
    def new_item_count(self) -> int:
        """The number of listed items that nobody has attempted."""
        return self._analysis.new_item_count

    @property
    def unlisted_item_count(self) -> int:
        """The number of logged items that are not listed, and therefore not served."""
        return self._analysis.unlisted_item_count

    def to_frame(self) -> pl.DataFrame:
        """Return one row per item: `position`, `item` and its logged first `attempts`."""
        return pl.DataFrame(
            {
                "position": np.arange(1, len(self._analysis.order) + 1),
                "item": self._analysis.order,
                "attempts": self._analysis.attempt_counts,
            }
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "order": self.order,
            "policy": self.policy,
            "shuffled": self.shuffled,
            "students": self.student_count,
            "shuffled_students": self._analysis.shuffled_student_count,
            "new_items": self.new_item_count,
            "unlisted_items": self.unlisted_item_count,
        }

    def summarize(self) -> list[str]:
        return summarize_next_order(self._analysis)


def next_order(
    log: Source = None,
    *,
    items: ItemSource = None,
    policy: str | Policy = DEFAULT_POLICY,
    measure: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> NextResult:
    """Draw the order of the items for the next student.

    Parameters
    ----------
    log
        The attempts so far: a `Log`, a path or a frame. It may be empty, or None.
    items
        The items to serve, in their base order: a list, or a frame or file with an `item`
        column. By default, the log's items by median position.
    policy
        A name such as `window:10`, or a custom `Policy`.
    measure
        The outcome that adaptive policies use, `time` or `correct`. By default, `time` if the log
        has solving times.
    seed
        It is combined with the log's content, so a log that has grown gives a new draw.
    jobs, scheduler
        The number of threads, or the address of a Dask scheduler. Neither affects the result.
    **read_options
        How to read `log`, as for `forreal.read`.

    Returns
    -------
    NextResult
        Its `order` is the list of item ids.

    Examples
    --------
    >>> forreal.next_order(items=["halves", "thirds", "ratios"], policy="ordered").order
    ['halves', 'thirds', 'ratios']
    >>> forreal.next_order("log.csv", policy="periodic:20").student_count
    60
    """
    policy, options = resolve_policy(policy), resolve_read_options(read_options)
    parsed_log = None if log is None else read_or_none(log, options)
    item_ids = None if items is None else _read_items(items, parsed_log)
    inputs = [Path(source) for source in (log, items) if isinstance(source, str | os.PathLike)]
    if parsed_log is not None:
        inputs += parsed_log.read_report.paths
    with parallel.parallel_config(jobs, scheduler):
        analysis = compute_next_order(parsed_log, item_ids, policy, seed, measure)
    return NextResult(analysis, tuple(inputs))


def _read_items(items: ItemSource, log: Log | None) -> pl.Series:
    if log is None or log.item is None:
        return read_item_ids(items)
    return read_item_ids(items, log.read_report.columns.get("item"), log.item.names)
