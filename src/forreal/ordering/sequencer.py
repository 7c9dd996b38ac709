"""`Sequencer`: an ordering policy and its state, for a live system."""

import math
from numbers import Real
from pathlib import Path
from threading import RLock
from typing import Any, Self, Unpack

import numpy as np

from forreal._utils import files, parallel, serialization
from forreal._utils.formatting import format_count
from forreal._utils.seeds import check_seed
from forreal.data.log import MISSING
from forreal.errors import InputError, format_option
from forreal.io.options import ReadKeywords
from forreal.io.reading import build_read_options, read_or_none
from forreal.ordering.attempt_store import AttemptStore
from forreal.ordering.history import History
from forreal.ordering.item_list import ItemSource, normalize_id, read_item_ids
from forreal.ordering.policies import DEFAULT_POLICY, is_built_in, resolve_policy
from forreal.ordering.policy import Policy, draw_order
from forreal.ordering.sequencer_state import SequencerState


class Sequencer:
    """Gives each new student an order of the items, and learns from their attempts.

    It is thread-safe. It stores every first attempt, so its state contains student ids.

    Parameters
    ----------
    items
        The items in their base order: a list, or a frame or file with an `item` column.
    policy
        A name such as `window:10`, or a custom `Policy`.
    seed
        The same seed and the same calls give the same orders.

    Examples
    --------
    >>> sequencer = forreal.Sequencer(["ratios", "halves"], policy="periodic:1")
    >>> sequencer.record("ana", "ratios", seconds=95)
    >>> sequencer.record("ana", "halves", seconds=20)
    >>> sequencer.order("ben")
    ['halves', 'ratios']
    """

    def __init__(self, items: ItemSource, policy: str | Policy = DEFAULT_POLICY, *, seed: int = 0):
        check_seed(seed)
        self._items = read_item_ids(items)
        self._policy = resolve_policy(policy)
        self._seed = int(seed)
        self._order_count = 0
        self._store = AttemptStore()
        self._cached_history: History | None = None  # reset when the store or the items change
        self._lock = RLock()

    @property
    def items(self) -> list[str]:
        """The ids of the items that are served, in their base order."""
        return self._items.to_list()

    def set_items(self, items: ItemSource) -> None:
        """Add, remove or reorder items. The attempts at removed items stay in the state.

        Parameters
        ----------
        items
            All items to serve from now on, in their base order.

        Examples
        --------
        >>> sequencer = forreal.Sequencer(["halves", "thirds"])
        >>> sequencer.set_items(["thirds", "ratios"])
        >>> sequencer.items
        ['thirds', 'ratios']
        """
        item_ids = read_item_ids(items)
        with self._lock:
            self._items, self._cached_history = item_ids, None

    def order(self, student: object = None) -> list[str]:
        """Draw a new order. Every call draws again, so store the result with the student.

        Parameters
        ----------
        student
            The student's id. With it, `epsilon-greedy` records whether it shuffled the student.

        Returns
        -------
        list of str
            Every item id, in the order to serve.

        Examples
        --------
        >>> forreal.Sequencer(["halves", "thirds"], policy="ordered").order("ana")
        ['halves', 'thirds']
        """
        student_id = None if student is None else _parse_id(student, "student")
        with self._lock, parallel.parallel_config():
            rng = np.random.default_rng([self._seed, self._order_count])
            order, is_shuffled = draw_order(self._policy, self._get_history(), rng)
            self._order_count += 1
            if student_id is not None:
                if self._store.count_attempted_items(student_id):
                    # The student's attempts span several orders, which must all be random.
                    is_shuffled = is_shuffled and self._store.is_shuffled.get(student_id, False)
                    self._cached_history = None
                self._store.is_shuffled[student_id] = is_shuffled
            return self._items.gather(order).to_list()

    def record(
        self,
        student: object,
        item: object,
        *,
        seconds: float | None = None,
        log_time: float | None = None,
        correct: bool | int | None = None,
        skill: object = None,
    ) -> None:
        """Record an attempt. Only a student's first attempt at each item is stored.

        Parameters
        ----------
        student, item
            Their ids.
        seconds
            The solving time. Omit it for an unsolved item. A value of 0 or less means unknown.
        log_time
            The natural logarithm of the solving time, instead of `seconds`.
        correct
            Whether the answer was right.
        skill
            The item's skill, which the `model` policy uses.

        Examples
        --------
        >>> sequencer = forreal.Sequencer(["halves", "thirds"])
        >>> sequencer.record("ana", "halves", seconds=41.5, correct=True)
        >>> sequencer
        Sequencer of 2 items under random-share:0.05, with 1 attempt by 1 student
        """
        student_id, item_id = _parse_id(student, "student"), _parse_id(item, "item")
        log_time, answer = _parse_log_time(seconds, log_time), _parse_answer(correct)
        skill_id = None if skill is None else _parse_id(skill, "skill")
        with self._lock:
            position = self._store.count_attempted_items(student_id) + 1
            self._store.add_rows([(student_id, item_id, position, log_time, answer)])
            if skill_id is not None:
                self._store.item_skills[item_id] = skill_id
            self._cached_history = None

    def record_log(self, log: Any, **read_options: Unpack[ReadKeywords]) -> None:
        """Record the attempts of a log, skipping those that are already stored.

        Parameters
        ----------
        log
            A `Log`, a path or a frame. It may be empty.
        **read_options
            How to read `log`, as for `forreal.read`.

        Examples
        --------
        >>> sequencer = forreal.Sequencer("log.csv", policy="periodic:20")
        >>> sequencer.record_log("log.csv")
        """
        options = build_read_options(read_options)
        if options.by is not None:
            raise InputError(
                f"record_log does not take {format_option('by')}. "
                f"Select one cohort with {format_option('where')}."
            )
        if (parsed_log := read_or_none(log, options)) is not None:
            with self._lock:
                self._store.add_log(parsed_log)
                self._cached_history = None

    def to_json(self) -> str:
        """Serialize the whole state.

        Returns
        -------
        str
            JSON from which `from_json` restores a sequencer that gives identical orders.

        Examples
        --------
        >>> text = forreal.Sequencer(["halves", "thirds"]).to_json()
        >>> forreal.Sequencer.from_json(text).items
        ['halves', 'thirds']
        """
        with self._lock:
            state = SequencerState.from_store(
                self._store,
                policy_name=self._policy.name,
                is_custom_policy=not is_built_in(self._policy),
                seed=self._seed,
                order_count=self._order_count,
                items=self.items,
            )
        return state.to_json()

    def save(self, path: files.PathLike) -> Path:
        """Write `to_json()` to a file, atomically.

        Parameters
        ----------
        path
            The file to write.

        Returns
        -------
        pathlib.Path
            `path`.

        Examples
        --------
        >>> path = forreal.Sequencer(["halves", "thirds"]).save("state.json")
        >>> forreal.Sequencer.load(path).items
        ['halves', 'thirds']
        """
        files.write_text(path, self.to_json() + "\n")
        return Path(path)

    @classmethod
    def from_json(cls, text: str | bytes, policy: str | Policy | None = None) -> Self:
        """Restore a sequencer from the output of `to_json`.

        Parameters
        ----------
        text
            The serialized state.
        policy
            A policy to use instead of the saved one. Required if that was a custom `Policy`.

        Returns
        -------
        Sequencer
        """
        return cls._from_state(SequencerState.from_json(text, "The state"), policy)

    @classmethod
    def load(cls, path: files.PathLike, policy: str | Policy | None = None) -> Self:
        """Restore a sequencer from a file that `save` wrote.

        Parameters
        ----------
        path
            The file to read.
        policy
            As for `from_json`.

        Returns
        -------
        Sequencer
        """
        state = SequencerState.from_json(serialization.read_bytes(path), str(path))
        return cls._from_state(state, policy)

    def __repr__(self) -> str:
        return (
            f"Sequencer of {format_count(len(self._items), 'item')} under {self._policy.name}, "
            f"with {format_count(len(self._store.item), 'attempt')} by "
            f"{format_count(len(self._store.student_codes), 'student')}"
        )

    @classmethod
    def _from_state(cls, state: SequencerState, policy: str | Policy | None) -> Self:
        if policy is None and state.is_custom_policy:
            raise InputError(
                f"The state was saved with the custom policy {state.policy}. "
                f"Pass an instance of it as {format_option('policy')}."
            )
        sequencer = cls(state.items, state.policy if policy is None else policy, seed=state.seed)
        sequencer._order_count, sequencer._store = state.order_count, state.to_store()
        return sequencer

    def _get_history(self) -> History:
        if not (self._policy.adaptive and self._store.student_codes):
            return History(np.arange(len(self._items)), names=self._items)
        if self._cached_history is None:
            self._cached_history = self._store.to_history(self._items)
        return self._cached_history


def _parse_id(value: object, parameter: str) -> str:
    if _is_missing(value) or not (text := normalize_id(value)):
        raise InputError(f"{format_option(parameter)} must be a non-empty id, not {value!r}.")
    return text


def _parse_log_time(seconds: float | None, log_time: float | None) -> float:
    """Return the log solving time, or NaN if it is unknown."""
    if seconds is not None and log_time is not None:
        raise InputError(
            f"{format_option('seconds')} and {format_option('log_time')} both give the solving "
            "time. Pass only one."
        )
    parameter, value = ("log_time", log_time) if seconds is None else ("seconds", seconds)
    if value is None:
        return math.nan
    if not isinstance(value, Real) or math.isinf(value):
        raise InputError(
            f"{format_option(parameter)} must be a finite number or None, not {value!r}."
        )
    if seconds is None:
        return float(value)
    return math.log(seconds) if seconds > 0 else math.nan


def _parse_answer(correct: bool | int | None) -> int:
    if _is_missing(correct):
        return MISSING
    if correct not in (0, 1):
        raise InputError(f"{format_option('correct')} must be 1, 0 or None, not {correct!r}.")
    return int(correct == 1)


def _is_missing(value: object) -> bool:
    return value is None or value != value  # NaN is the only value that differs from itself
