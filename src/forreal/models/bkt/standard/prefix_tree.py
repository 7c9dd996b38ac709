"""A skill's sequences as a prefix tree (trie), so that a common prefix is evaluated once.

Each edge holds a block of up to `stride` answers. A block's code is a leading 1 followed by its
answers as binary digits, so the block `b` followed by the answer `a` has the code `2 * b + a`.
"""

from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_internal

ROOT = 0
EMPTY_BLOCK = 1
_MAX_STRIDE = 8  # over more answers, the odds could overflow within one block


class PrefixTree(NamedTuple):
    """Nodes in breadth-first order. A terminal is a node at which some sequences end."""

    parent: Ints  # (node_count,)
    block: Ints  # (node_count,): the code on the edge from the parent
    block_count: int  # one more than the largest code
    terminal_node: Ints  # (terminal_count,)
    terminal_student_count: Floats  # (terminal_count,): the sequences that end there
    terminal_correct_count: Floats  # (terminal_count,): the correct answers in one such sequence
    terminal_incorrect_count: Floats  # (terminal_count,)
    student_count: float
    correct_count: float
    incorrect_count: float


@jit_internal
def build_prefix_tree(answers: Ints, offsets: Ints) -> PrefixTree:
    """Build the tree level by level. It does not depend on the order of the sequences.

    Sequence q is `answers[offsets[q]:offsets[q + 1]]`.
    """
    sequence_count, answer_count = len(offsets) - 1, offsets[-1] - offsets[0]
    stride = _choose_stride(offsets)
    block_count = 2 << stride
    max_node_count = answer_count // stride + sequence_count + 1
    parent, edge_block = np.empty(max_node_count, np.int32), np.empty(max_node_count, np.int32)
    terminal_node = np.empty(sequence_count, np.int32)
    terminal_student_count = np.empty(sequence_count)
    terminal_correct_count = np.empty(sequence_count)
    terminal_incorrect_count = np.empty(sequence_count)

    # Indexed by sequence, except `active`, which lists the sequences that have answers left.
    current_node = np.empty(sequence_count, np.int32)
    next_block = np.empty(sequence_count, np.int32)
    correct_counts = np.zeros(sequence_count, np.int64)
    active = np.empty(sequence_count, np.int32)
    for sequence in range(sequence_count):
        current_node[sequence], active[sequence] = ROOT, sequence

    active_count, depth, node_count, terminal_count = sequence_count, 0, 1, 0
    total_correct_count, has_shared_nodes = 0, True
    while active_count:
        for index in range(active_count):
            sequence, block = active[index], EMPTY_BLOCK
            start = offsets[sequence] + depth
            for answer_index in range(start, min(start + stride, offsets[sequence + 1])):
                # An unsigned index skips numba's check for negative indices.
                block = 2 * block + answers[np.uint64(answer_index)]
                correct_counts[sequence] += answers[np.uint64(answer_index)]
            next_block[sequence] = block
        if has_shared_nodes:
            _sort_siblings(active, active_count, current_node, next_block, block_count)

        # Sequences with the same node and block are now adjacent, and share one new node.
        depth += stride
        level_start, remaining_count = node_count, 0
        for index in range(active_count):
            sequence = active[index]
            edge = current_node[sequence], next_block[sequence]
            if index == 0 or edge != (parent[node_count - 1], edge_block[node_count - 1]):
                parent[node_count], edge_block[node_count] = edge
                node_count += 1
            current_node[sequence] = node_count - 1
            length = offsets[sequence + 1] - offsets[sequence]
            if length > depth:
                active[remaining_count] = sequence
                remaining_count += 1
                continue
            if terminal_count == 0 or terminal_node[terminal_count - 1] != node_count - 1:
                terminal_node[terminal_count] = node_count - 1
                terminal_student_count[terminal_count] = 0.0
                terminal_correct_count[terminal_count] = correct_counts[sequence]
                terminal_incorrect_count[terminal_count] = length - correct_counts[sequence]
                terminal_count += 1
            terminal_student_count[terminal_count - 1] += 1
            total_correct_count += correct_counts[sequence]
        has_shared_nodes = node_count - level_start < active_count
        active_count = remaining_count

    return PrefixTree(
        parent[:node_count],
        edge_block[:node_count],
        block_count,
        terminal_node[:terminal_count],
        terminal_student_count[:terminal_count],
        terminal_correct_count[:terminal_count],
        terminal_incorrect_count[:terminal_count],
        float(sequence_count),
        float(total_correct_count),
        float(answer_count - total_correct_count),
    )


@jit_internal
def _choose_stride(offsets: Ints) -> int:
    """Return the block length that balances the node count against the size of the block table."""
    max_length = 0
    for sequence in range(len(offsets) - 1):
        max_length = max(max_length, offsets[sequence + 1] - offsets[sequence])
    max_prefix_count = min(offsets[-1] - offsets[0], 2 << min(max_length, 40))
    stride = 1
    while stride < min(max_length, _MAX_STRIDE):
        saved_node_count = max_prefix_count / stride - max_prefix_count / (stride + 1)
        if saved_node_count < 2 << stride:
            break
        stride += 1
    return stride


@jit_internal
def _sort_siblings(
    active: Ints, active_count: int, nodes: Ints, blocks: Ints, block_count: int
) -> None:
    """Sort `active[:active_count]`, which is ordered by node, by block within each node.

    This is a radix sort: a stable counting sort by block, then one by node. `nodes` and `blocks`
    have shape (sequence_count,).
    """
    first_node = nodes[active[0]]
    block_cursors = np.zeros(block_count + 1, np.int64)
    node_cursors = np.zeros(nodes[active[active_count - 1]] - first_node + 1, np.int64)
    for index in range(active_count - 1, -1, -1):
        block_cursors[blocks[active[index]] + 1] += 1
        node_cursors[nodes[active[index]] - first_node] = index
    for block in range(block_count):
        block_cursors[block + 1] += block_cursors[block]
    sorted_by_block = np.empty(active_count, np.int32)
    for index in range(active_count):
        sorted_by_block[block_cursors[blocks[active[index]]]] = active[index]
        block_cursors[blocks[active[index]]] += 1
    for index in range(active_count):
        node = nodes[sorted_by_block[index]] - first_node
        active[node_cursors[node]] = sorted_by_block[index]
        node_cursors[node] += 1
