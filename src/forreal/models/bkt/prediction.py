"""BKT's predictions and mastery for every row of a log."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal.data.ids import MISSING
from forreal.data.log import Log
from forreal.data.responses import NO_ITEMS, get_item_ids
from forreal.models.bkt.batch_filter import NO_REPEATS, FilterInput, MasteryOutput, run_filter
from forreal.models.bkt.filtering import compute_practice_left
from forreal.models.bkt.parameters import POSITION, PackedParameters, decode_keys, encode_key
from forreal.models.bkt.spec import PER_ITEM
from forreal.models.bkt.standard.box import LEARN
from forreal.models.prediction import MasteryEstimates, Prediction, get_answers

if TYPE_CHECKING:
    from forreal.models.bkt.model import BktModel


def predict_answers(model: "BktModel", log: Log) -> Floats:
    parameters = model.pack_for_log(log, log.skill.names)
    return run_filter(parameters, _build_input(model, log), model.shared_ability)[0]


def predict_with_mastery(model: "BktModel", log: Log) -> Prediction:
    parameters = model.pack_for_log(log, log.skill.names)
    floats, counts = np.empty((3, len(log))), np.empty((2, len(log)), np.int32)
    output = MasteryOutput(floats[0], floats[1], counts[0], counts[1], floats[2])
    rows = _build_input(model, log)
    p_correct, pair_count = run_filter(parameters, rows, model.shared_ability, output)
    last_row, p_known = output.last_row[:pair_count], output.p_known[:pair_count]
    learn = parameters.values[parameters.offsets[:-1] + LEARN]
    mastery = MasteryEstimates(
        output.p_known_before,
        output.p_known_after,
        last_row,
        output.answer_count[:pair_count],
        p_known,
        compute_practice_left(p_known, learn[rows.skills[last_row]]),
    )
    is_unseen = ~log.skill.names.is_in(model.skills["skill"].implode())
    unseen_item_count = _count_unseen_items(model, parameters, log)
    return Prediction(log, model.name, p_correct, mastery, int(is_unseen.sum()), unseen_item_count)


def _build_input(model: "BktModel", log: Log) -> FilterInput:
    ids = get_item_ids(log, model.item_column) if model.uses_items else None
    repeats = NO_REPEATS if log.repeats_attempt is None else log.repeats_attempt
    return FilterInput(
        np.require(log.compute_student_offsets(), np.int64, ("C", "W")),
        np.require(log.skill.codes, np.int32, ("C", "W")),
        np.require(NO_ITEMS if ids is None else ids.codes, np.int32, ("C", "W")),
        np.require(get_answers(log), np.int8, ("C", "W")),
        np.require(repeats, np.bool_, ("C", "W")),
    )


def _count_unseen_items(model: "BktModel", parameters: PackedParameters, log: Log) -> int:
    """Count the log's pairs of skill and item that have no value, in skills that use items."""
    ids = get_item_ids(log, model.item_column)
    if ids is None or not model.uses_items:
        return 0
    kinds, items, _ = decode_keys(parameters.keys)
    skills = np.repeat(np.arange(len(parameters.features)), np.diff(parameters.offsets))
    fitted_pairs = encode_key(0, items, skills)[kinds > POSITION]
    uses_items = np.append(parameters.features & PER_ITEM.value > 0, False)[log.skill.codes]
    row_pairs = encode_key(0, ids.codes.astype(np.int64), log.skill.codes.astype(np.int64))
    log_pairs = pl.Series(row_pairs[uses_items & (ids.codes != MISSING)]).unique()
    return int((~log_pairs.is_in(pl.Series(fitted_pairs).implode())).sum())
