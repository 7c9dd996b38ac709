"""Connected components, by union-find."""

# scipy.sparse.csgraph is not used: importing it would add about 0.3 s to every difficulty command.

import numpy as np

from forreal._utils.arrays import Ints
from forreal._utils.jit import jit_cached, jit_internal


def find_connected_components(node: Ints, hyperedge: Ints, node_count: int) -> Ints:
    """Label each node with the smallest node of its component, [nodes].

    `node` and `hyperedge` are [rows]. Nodes that occur with the same `hyperedge` are connected.
    """
    parent = np.arange(node_count, dtype=np.int32)
    first_node = np.full(int(hyperedge.max()) + 1, -1, np.int32)
    _merge_components(node, hyperedge, first_node, parent)
    return parent


@jit_internal
def _find_root(parent: Ints, node: int) -> int:
    """Return the root of `node`, with path halving."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@jit_cached
def _merge_components(node: Ints, hyperedge: Ints, first_node: Ints, parent: Ints) -> None:
    """Unite each node with its hyperedge's `first_node` [hyperedges], in `parent` [nodes]."""
    for row in range(len(node)):
        neighbor = first_node[hyperedge[row]]
        if neighbor < 0:
            first_node[hyperedge[row]] = node[row]
        elif parent[node[row]] != parent[neighbor]:
            root, neighbor_root = _find_root(parent, node[row]), _find_root(parent, neighbor)
            parent[max(root, neighbor_root)] = min(root, neighbor_root)
    # A parent is never larger than its child, so one ascending pass reaches every root.
    for index in range(len(parent)):
        parent[index] = parent[parent[index]]
