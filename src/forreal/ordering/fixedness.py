"""Fixedness in excess of what a shuffle of the same attempts scores."""

from dataclasses import replace

import numpy as np

from forreal.data.log import Ids, Log
from forreal.data.positions import select_first_attempts
from forreal.data.sorting import stable_argsort
from forreal.item_difficulty.identifiability import assess_positions, encode_attempts

MAX_NEGLIGIBLE_BASELINE = 0.05  # a lower score of a shuffle is taken for sampling noise


def compute_excess_fixedness(log: Log, fixedness: float) -> float:
    """Rescale the `fixedness` of `log`, so that shuffling each student's items gives about 0.

    Even after a shuffle, an item predicts its position if it belongs to a long skill, or if only
    students with long sequences attempt it.
    """
    if not MAX_NEGLIGIBLE_BASELINE < fixedness < 1:
        return fixedness
    attempts = select_first_attempts(log)
    assert attempts.item is not None
    rows = np.random.default_rng(0).permutation(len(attempts))
    rows = rows[stable_argsort(attempts.student.codes[rows])]
    item, skill = (Ids(ids.codes[rows], ids.names) for ids in (attempts.item, attempts.skill))
    shuffled = replace(attempts, item=item, skill=skill, order=None)
    baseline = assess_positions(encode_attempts(shuffled)).overall.fixedness
    if baseline <= MAX_NEGLIGIBLE_BASELINE:
        return fixedness
    return 0.0 if baseline >= fixedness else (fixedness - baseline) / (1 - baseline)
