"""Problems that consist of steps, as in the exports of DataShop."""

from dataclasses import replace
from functools import partial

import numpy as np

from forreal.data.ids import MISSING, Ids, map_codes
from forreal.data.log import DEFAULT_SKILL, Log
from forreal.data.positions import select_first_attempts

_STEP_ITEM_LABEL = "problemname+stepname"  # the item's columns, without case or spaces
_STEP_SUFFIX_PATTERN = r"(?s) / .*$"  # an item is named `problem / step`


def has_steps(log: Log) -> bool:
    """Return whether the items are steps within problems, which cannot be reordered."""
    label = log.read_report.columns.get("item", "")
    return label.lower().replace(" ", "").replace("_", "") == _STEP_ITEM_LABEL


def aggregate_steps(log: Log) -> Log:
    """Return one attempt per student and problem, or `log` itself if it has no steps.

    Of the first attempts at its steps, the times are summed, and all must be right.
    """
    if not has_steps(log):
        return log
    steps = select_first_attempts(log)
    assert steps.item is not None
    names = steps.item.names.str.replace(_STEP_SUFFIX_PATTERN, "")
    problem = Ids.from_names(names, partial(map_codes, codes=steps.item.codes))
    keys = steps.student.codes.astype(np.int64) * problem.count + problem.codes
    _, first_rows, attempt = np.unique(keys, return_index=True, return_inverse=True)
    correct = log_time = None
    if steps.correct is not None:
        has_answer = np.bincount(attempt, steps.correct != MISSING) > 0
        is_right = np.bincount(attempt, steps.correct == 0) == 0
        correct = np.where(has_answer, is_right, MISSING).astype(np.int8)[attempt]
    if steps.log_time is not None:
        seconds = np.bincount(attempt, np.nan_to_num(np.exp(steps.log_time)))
        log_time = np.log(np.where(seconds > 0, seconds, np.nan))[attempt]
    skill = Ids.from_constant(DEFAULT_SKILL, len(steps))
    problems = replace(steps, item=problem, skill=skill, correct=correct, log_time=log_time)
    return problems.take(np.sort(first_rows))
