"""`Tracker`: a fitted model in a live system, updated one answer at a time."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from forreal._utils import files
from forreal.api.model import ModelResult, ModelSource, resolve_model
from forreal.api.source import Source, resolve_log
from forreal.data.ids import MISSING, format_id
from forreal.data.responses import require_item_ids
from forreal.errors import InputError, format_option
from forreal.io.options import ReadKeywords
from forreal.models.prediction import MASTERY_SCHEMA, build_no_mastery_error
from forreal.models.protocols import SupportsMastery
from forreal.reporting.text.fit import describe_tracker

Id = str | int | np.integer[Any]

_ANSWERS = {0: 0, 1: 1}  # bools, floats and numpy's numbers hash to the same keys


class Tracker:
    """Follows many students through many skills, in constant time per answer.

    Ids are text, so 7 and "7" are one student. A skill or item that the model lacks gets the pooled
    or the skill's values. Only one thread at a time may update a given student.

    Parameters
    ----------
    model
        A result of `fit` or `load`, or the path of a model file.

    Examples
    --------
    >>> tracker = forreal.Tracker(forreal.fit("log.csv"))
    >>> mastery = tracker.update("ada", "Ratios", correct=1)
    >>> mastery == tracker.mastery("ada", "Ratios")
    True
    """

    def __init__(self, model: ModelSource) -> None:
        self._model = resolve_model(model)
        self._filter = self._model.create_filter()
        self._mastery_filter = self._filter if isinstance(self._filter, SupportsMastery) else None

    @property
    def model(self) -> ModelResult:
        """The model that the tracker applies."""
        return ModelResult(self._model)

    def update(
        self, student: Id, skill: Id, correct: object, item: Id | None = None
    ) -> float | None:
        """Record an answer.

        Parameters
        ----------
        student, skill
            Their ids.
        correct
            1, 0, True or False.
        item
            The item, or its group if the model's values are by group. A model with per-item values
            needs it; give "" where it is not known.

        Returns
        -------
        float or None
            The new mastery, or None if the model has no known state.
        """
        try:
            answer = _ANSWERS[correct]  # type: ignore[index]
        except (KeyError, TypeError):
            raise _build_answer_error(correct) from None
        # Calls are a large part of an update's time, so text ids skip the conversion.
        student = student if type(student) is str else _normalize_id(student)
        skill = skill if type(skill) is str else _normalize_id(skill)
        item = item if item is None or type(item) is str else _normalize_item(item)
        if self._mastery_filter is not None:
            return self._mastery_filter.update_mastery(student, skill, answer, item)
        self._filter.update(student, [skill], answer, item)
        return None

    def update_attempt(
        self, student: Id, skills: Sequence[Id], correct: object, item: Id | None = None
    ) -> dict[str, float | None]:
        """Record one answer that exercises several `skills`, and return the mastery of each."""
        try:
            answer = _ANSWERS[correct]  # type: ignore[index]
        except (KeyError, TypeError):
            raise _build_answer_error(correct) from None
        names = dict.fromkeys(map(_normalize_id, [skills] if isinstance(skills, str) else skills))
        student = _normalize_id(student)
        self._filter.update(student, list(names), answer, _normalize_item(item))
        if self._mastery_filter is None:
            return names
        return {name: self._mastery_filter.get_mastery(student, name) for name in names}

    def update_log(self, log: Source, **read_options: Unpack[ReadKeywords]) -> None:
        """Record every answer of `log`, such as the history that a live system starts from."""
        log, column = resolve_log(log, read_options), self._filter.item_column
        items = None if column is None else require_item_ids(log, column).to_series()
        if log.correct is None:
            raise InputError(
                "The log has no right and wrong answers. "
                f"Name their column with {format_option('correct')}."
            )
        repeats = log.repeats_attempt
        rows = pl.DataFrame(
            {
                "attempt": np.arange(len(log)) if repeats is None else np.cumsum(~repeats),
                "student": log.student.to_series(),
                "skill": log.skill.to_series(),
                "correct": log.correct,
                "item": items,
            }
        ).filter(pl.col("skill").is_not_null(), pl.col("correct") != MISSING)
        attempts = rows.group_by("attempt", maintain_order=True).agg(
            pl.first("student"), "skill", pl.first("correct"), pl.first("item")
        )
        for _, student, skills, correct, item in attempts.iter_rows():
            if len(skills) == 1:
                self.update(student, skills[0], correct, item or "")
            else:
                self.update_attempt(student, skills, correct, item or "")

    def remove(self, student: Id, skill: Id | None = None) -> None:
        """Delete all state of `student` or, if `skill` is given, restart them in that skill."""
        self._filter.remove(_normalize_id(student), None if skill is None else _normalize_id(skill))

    def p_correct(self, student: Id, skill: Id, item: Id | None = None) -> float:
        """Return the probability that the next answer is right, on `item` or on a typical one."""
        student, skill = _normalize_id(student), _normalize_id(skill)
        return self._filter.predict_proba(student, skill, _normalize_item(item))

    def mastery(self, student: Id, skill: Id) -> float:
        """Return the probability that the student knows the skill before their next answer."""
        student, skill = _normalize_id(student), _normalize_id(skill)
        return self._require_mastery().get_mastery(student, skill)

    def practice_left(self, student: Id, skill: Id) -> float | None:
        """Return the expected number of answers until the skill is known; None if `learn` is 0."""
        student, skill = _normalize_id(student), _normalize_id(skill)
        return self._require_mastery().get_practice_left(student, skill)

    def to_frame(self) -> pl.DataFrame:
        """Return one row for each student and skill with answers, with the mastery if any."""
        rows = [
            (*pair, count, None, None)
            if self._mastery_filter is None
            else (*pair, count, self.mastery(*pair), self.practice_left(*pair))
            for pair, count in self._filter.get_answer_counts().items()
        ]
        return pl.DataFrame(rows, MASTERY_SCHEMA, orient="row")

    def to_json(self) -> str:
        """Return the model and every student's state, for `from_json`."""
        from forreal.models.schema import build_tracker_document

        return json.dumps(build_tracker_document(self._model, self._filter.to_dict()))

    @classmethod
    def from_json(cls, text: str | bytes, source: str = "The tracker's state") -> Self:
        """Restore a tracker from the output of `to_json`. `source` names it in errors."""
        from forreal.models.schema import parse_tracker_document

        model, students = parse_tracker_document(text, source)
        tracker = cls(model)
        tracker._filter.load_state(students, source)
        return tracker

    def save(self, path: files.PathLike) -> Path:
        """Write `to_json()` to `path` atomically."""
        files.write_text(path, self.to_json() + "\n")
        return Path(path)

    @classmethod
    def load(cls, path: files.PathLike) -> Self:
        """Restore a tracker from a file that `save` wrote."""
        from forreal._utils.serialization import read_bytes

        return cls.from_json(read_bytes(path), str(path))

    def __repr__(self) -> str:
        students = {student for student, _ in self._filter.get_answer_counts()}
        return describe_tracker(len(students), self._model.name)

    def _require_mastery(self) -> SupportsMastery:
        if self._mastery_filter is None:
            raise build_no_mastery_error(self._model.name)
        return self._mastery_filter


def _normalize_id(value: object) -> str:
    if type(value) is str:
        return value
    if value is None or value != value:
        raise InputError("An id is missing. Give the student and the skill, as text or numbers.")
    return format_id(value)


def _normalize_item(item: object) -> str | None:
    """NaN, as a data frame gives for an empty cell, is an item that is not known."""
    if item is None:
        return None
    return "" if isinstance(item, float) and item != item else format_id(item)


def _build_answer_error(correct: object) -> InputError:
    return InputError(f"correct must be 1, 0, True or False, not {correct!r}.")
