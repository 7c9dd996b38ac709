"""Deduplicate and front-code a skill's sequences, so that a common prefix is evaluated once.

After sorting, each sequence stores only the steps that follow its common prefix with the previous
one. Reading them in order is a depth-first traversal of their prefix tree.
"""

from typing import Any, NamedTuple

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached, jit_cached_no_alloc, jit_inline
from forreal.data.log import MISSING
from forreal.models.bkt.recursion import (
    ParameterIndices,
    get_learn_index,
    get_parameter_indices,
    is_reset_step,
)

# Steps of one type have the same step matrix. The indices refer to the skill's values.
_STEP_TYPE = np.dtype(
    [
        ("guess_index", np.int32),
        ("slip_index", np.int32),
        ("learn_index", np.int32),
        ("difficulty_index", np.int32),
        ("position_index", np.int32),
        ("answer", np.int32),
        ("is_reset", np.int32),
    ],
    align=True,
)
_FIELD_COUNT = _STEP_TYPE.itemsize // np.dtype(np.int32).itemsize
StepType = Any  # a record of dtype _STEP_TYPE

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_EMPTY_SLOT = -1


class UniqueSequences(NamedTuple):
    """The distinct sequences of one skill, in sorted order."""

    offsets: Ints  # (unique_count,): the index of each one's first answer
    lengths: Ints  # (unique_count,)
    prefix_lengths: Ints  # (unique_count + 1,): steps in common with the previous one; then 0
    student_counts: Floats  # (unique_count,)
    step_count: int  # the total number of steps outside the common prefixes
    max_length: int


class EncodedSequences(NamedTuple):
    """UniqueSequences with each step replaced by its type under one model."""

    lengths: Ints
    prefix_lengths: Ints
    student_counts: Floats
    steps: Ints  # (step_count,): an index in `step_types` for each step outside a common prefix
    step_types: StepType  # (type_count,)
    max_length: int
    ability_priors: Floats  # (unique_count, NODE_COUNT), or (1, NODE_COUNT) if all are equal


def find_unique_sequences(
    answers: Ints, offsets: Ints, items: Ints, merge_duplicates: bool = True
) -> UniqueSequences:
    """Sort and front-code the sequences `answers[offsets[q]:offsets[q + 1]]`.

    `items` is parallel to `answers`. If it is empty, sequences are compared by their answers alone.
    """
    order = np.argsort(_compute_sort_keys(answers, offsets, items))
    return _find_common_prefixes(answers, offsets, items, order, merge_duplicates)


@jit_inline
def _encode_symbol(answers: Ints, items: Ints, index: int) -> int:
    """Return a positive integer that identifies the answer and item at `index`."""
    return int(1 + answers[index] + (2 * (items[index] - MISSING) if len(items) else 0))


@jit_cached
def _compute_sort_keys(answers: Ints, offsets: Ints, items: Ints) -> Ints:
    """Pack each sequence's leading steps into an integer. The order affects only the speed."""
    bits_per_step = 7 if len(items) else 2
    steps_per_key = 63 // bits_per_step
    keys = np.empty(len(offsets) - 1, np.int64)
    for sequence in range(len(keys)):
        start, key = offsets[sequence], 0
        step_count = min(offsets[sequence + 1] - start, steps_per_key)
        for index in range(start, start + step_count):
            key = (key << bits_per_step) + _encode_symbol(answers, items, index) % 127
        keys[sequence] = key << (bits_per_step * (steps_per_key - step_count))
    return keys


@jit_cached
def _find_common_prefixes(
    answers: Ints, offsets: Ints, items: Ints, order: Ints, merge_duplicates: bool
) -> UniqueSequences:
    unique_offsets, lengths = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    prefix_lengths, student_counts = np.empty(len(order) + 1, np.int64), np.empty(len(order))
    unique_count = step_count = max_length = previous_start = previous_length = 0
    for sequence in order:
        start, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        prefix_length = 0
        while prefix_length < min(length, previous_length) and (
            _encode_symbol(answers, items, start + prefix_length)
            == _encode_symbol(answers, items, previous_start + prefix_length)
        ):
            prefix_length += 1
        if merge_duplicates and prefix_length == length == previous_length:
            student_counts[unique_count - 1] += 1
            continue
        unique_offsets[unique_count], lengths[unique_count] = start, length
        prefix_lengths[unique_count], student_counts[unique_count] = prefix_length, 1
        unique_count += 1
        step_count += length - prefix_length
        max_length = max(max_length, length)
        previous_start, previous_length = start, length
    prefix_lengths[unique_count] = 0
    return UniqueSequences(
        unique_offsets[:unique_count],
        lengths[:unique_count],
        prefix_lengths[: unique_count + 1],
        student_counts[:unique_count],
        step_count,
        max_length,
    )


def encode_sequences(
    answers: Ints,
    items: Ints,
    unique: UniqueSequences,
    features: int,
    keys: Ints,
    ability_priors: Floats,
) -> EncodedSequences:
    """Assign each step a type, for the model with these `features` and parameter `keys`."""
    steps = np.empty(unique.step_count, np.int32)
    type_rows = np.empty((unique.step_count, _FIELD_COUNT), np.int32)
    hash_table = np.full(2 << unique.step_count.bit_length(), _EMPTY_SLOT, np.int32)
    type_count = _assign_step_types(
        answers, items, unique, features, keys, hash_table, steps, type_rows
    )
    return EncodedSequences(
        unique.lengths,
        unique.prefix_lengths,
        unique.student_counts,
        steps,
        np.frombuffer(type_rows, _STEP_TYPE, type_count),
        unique.max_length,
        ability_priors,
    )


@jit_cached_no_alloc
def _assign_step_types(
    answers: Ints,
    items: Ints,
    unique: UniqueSequences,
    features: int,
    keys: Ints,
    hash_table: Ints,
    steps: Ints,
    type_rows: Ints,
) -> int:
    """Fill `steps` (step_count,) and `type_rows` (step_count, 7); return the number of types."""
    type_count = step = 0
    for sequence in range(len(unique.offsets)):
        for position in range(unique.prefix_lengths[sequence], unique.lengths[sequence]):
            index = unique.offsets[sequence] + position
            item = previous_item = MISSING
            if len(items):
                item, previous_item = items[index], items[index - 1] if position else MISSING
            indices = get_parameter_indices(
                keys, 0, len(keys), features, position, item, previous_item
            )
            answer = 1 if answers[index] else 0
            steps[step] = _find_or_insert_type(indices, answer, hash_table, type_rows, type_count)
            type_count = max(type_count, steps[step] + 1)
            step += 1
    return type_count


@jit_inline
def _find_or_insert_type(
    indices: ParameterIndices, answer: int, hash_table: Ints, type_rows: Ints, type_count: int
) -> int:
    """Return a step's type, by linear probing. A new type gets the index `type_count`."""
    fields = (  # in the order of _STEP_TYPE
        indices.guess,
        indices.slip,
        get_learn_index(indices, answer),
        indices.difficulty,
        indices.position,
        answer,
        int(is_reset_step(indices)),
    )
    hash_value = 0
    for field in range(_FIELD_COUNT):
        hash_value = (hash_value + fields[field]) * _HASH_MULTIPLIER
    slot = (hash_value >> 31) & (len(hash_table) - 1)
    while hash_table[slot] != _EMPTY_SLOT:
        is_match = True
        for field in range(_FIELD_COUNT):
            is_match &= type_rows[hash_table[slot], field] == fields[field]
        if is_match:
            return int(hash_table[slot])
        slot = (slot + 1) & (len(hash_table) - 1)
    hash_table[slot] = type_count
    for field in range(_FIELD_COUNT):
        type_rows[type_count, field] = fields[field]
    return type_count
