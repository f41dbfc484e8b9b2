"""The links between a tree's nodes, and walks along them."""

from __future__ import annotations

from hornbeam.kernels.runtime import F64, I32, I64, Struct, kernel


class Shape(Struct):
    n_children: I32
    child_start: I64
    children: I32
    parent: I32
    depth: I32
    end: I32


@kernel
def trace_shape(shape: Shape) -> None:
    """Fill in the links of a tree from its nodes' numbers of children, listed in preorder."""
    n_nodes = len(shape.n_children)
    shape.child_start[0] = shape.depth[0] = 0
    shape.parent[0] = -1
    for node in range(n_nodes):
        shape.child_start[node + 1] = shape.child_start[node] + shape.n_children[node]
    for node in range(n_nodes - 1, -1, -1):
        child = node + 1
        for slot in range(shape.child_start[node], shape.child_start[node + 1]):
            shape.children[slot] = child
            shape.parent[child] = node
            child = shape.end[child]
        shape.end[node] = child
    for node in range(1, n_nodes):
        shape.depth[node] = shape.depth[shape.parent[node]] + 1


class Totals(Struct):
    parent: I32
    values: F64
    width: int


@kernel
def sum_upward(totals: Totals) -> None:
    values, width = totals.values, totals.width
    for node in range(len(totals.parent) - 1, 0, -1):
        for slot in range(width):
            values[totals.parent[node] * width + slot] += values[node * width + slot]


@kernel
def sum_downward(totals: Totals) -> None:
    values, width = totals.values, totals.width
    for node in range(1, len(totals.parent)):
        for slot in range(width):
            values[node * width + slot] += values[totals.parent[node] * width + slot]


class Paths(Struct):
    parent: I32
    leaves: I64
    start: I64
    visited: I32


@kernel
def trace_paths(paths: Paths) -> None:
    """List the nodes from the root to each leaf."""
    for row in range(len(paths.leaves)):
        node = paths.leaves[row]
        for place in range(paths.start[row + 1] - 1, paths.start[row] - 1, -1):
            paths.visited[place], node = node, paths.parent[node]
