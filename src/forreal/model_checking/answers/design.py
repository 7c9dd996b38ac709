"""Splitting a log into the designs of its skills."""

from dataclasses import replace

import numpy as np

from forreal._utils.arrays import Ints
from forreal.data.log import Log
from forreal.data.ragged import gather_segments
from forreal.data.ragged_sequences import RaggedSequences
from forreal.data.responses import ItemColumn, ResponseData, build_response_data
from forreal.data.sequences import group_answers_by_skill
from forreal.model_checking.answers.stopping import fit_stopping_rules
from forreal.models.design import ResponseDesign


def build_response_designs(log: Log, column: ItemColumn | None) -> list[ResponseDesign]:
    """Return a design for each skill that has answers. `column`, if given, holds the items."""
    answers = group_answers_by_skill(log)
    sequences = answers.sequences
    responses = build_response_data(log, answers, column) if column else ResponseData(sequences)
    indices, offsets = gather_segments(sequences.offsets, _sort_by_content(responses))
    sequences = replace(sequences, answers=sequences.answers[indices], offsets=offsets)
    items = None if responses.items is None else responses.items[indices]
    responses = ResponseData(sequences, items)
    skill_rows = np.split(answers.rows[indices], sequences.answer_offsets[1:-1])
    skills = zip(answers.skill_names, skill_rows, fit_stopping_rules(sequences), strict=True)
    return [
        ResponseDesign(name, responses.select_skill(index), rows, stopping)
        for index, (name, rows, stopping) in enumerate(skills)
    ]


def to_ragged_sequences(responses: ResponseData) -> RaggedSequences:
    sequences = responses.sequences
    return RaggedSequences(sequences.answers.astype(np.float64), sequences.offsets, responses.items)


def _sort_by_content(responses: ResponseData) -> Ints:
    """Order each skill's sequences by a hash that is independent of ids and of other skills."""
    sequences, skills = responses.sequences, np.arange(responses.skill_count)
    ragged = to_ragged_sequences(responses)
    if ragged.items is not None:
        answer_skills = skills.repeat(np.diff(sequences.answer_offsets))
        ragged = replace(ragged, items=(answer_skills << 32) + ragged.items)
    return np.lexsort((ragged.compute_hashes(), skills.repeat(np.diff(sequences.skill_offsets))))
