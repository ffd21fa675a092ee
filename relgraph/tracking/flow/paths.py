"""The min-cost flow of tracking, solved as a sparse assignment."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching


class Links(NamedTuple):
    """The transitions that a path may take: each leads forward in time, and is listed once."""

    earlier: np.ndarray
    later: np.ndarray
    costs: np.ndarray


def cheapest_paths(entries: np.ndarray, visits: np.ndarray, exits: np.ndarray, links: Links) -> np.ndarray:
    """Each node's path, or -1, in the set of disjoint paths that costs least.

    A path pays to enter at its first node, to visit each node, for each link, and to exit at its last node.

    With unit capacities the flow is an assignment. Each node picks a successor, or its own exit, or itself, which
    leaves it out and bars others from picking it. Every node in use pays its entry, and a link refunds its target's.
    """
    count = len(visits)
    if not count:
        return np.zeros(0, np.int64)
    nodes, used = np.arange(count), entries + visits
    rows, columns = np.r_[links.earlier, nodes, nodes], np.r_[links.later, nodes + count, nodes]
    costs = np.r_[used[links.earlier] + links.costs - entries[links.later], used + exits, np.zeros(count)]
    positive = costs - costs.min() + 1  # the solver reads 0 as no edge
    choices = csr_array((positive, (rows.astype(np.int32), columns.astype(np.int32))), shape=(count, 2 * count))
    _, picked = min_weight_full_bipartite_matching(choices)
    linked = picked < count
    return np.where(picked == nodes, -1, chains(count, nodes[linked], picked[linked]))


def chains(count: int, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Number the chains that these links make of ``count`` nodes, and give each node its chain's number."""
    return connected_components(csr_array((np.ones(len(earlier)), (earlier, later)), shape=(count, count)))[1]
