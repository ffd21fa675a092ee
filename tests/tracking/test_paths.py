from itertools import combinations, pairwise, product

import numpy as np
import pytest

from relgraph.tracking.flow.paths import Links, cheapest_paths


def total_cost(paths, entries, visits, exits, links):
    total = 0
    for path in set(paths) - {-1}:
        nodes = [node for node, label in enumerate(paths) if label == path]
        total += entries[nodes[0]] + sum(visits[node] for node in nodes) + exits[nodes[-1]]
        total += sum(links.get(pair, np.inf) for pair in pairwise(nodes))
    return total


@pytest.mark.parametrize("seed", range(30))
def test_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    count = 1 + seed % 6
    costs = random.uniform([[0], [-6], [0]], [[3], [2], [3]], (3, count)).round(seed % 4)  # rounding makes ties and 0s
    links = {pair: round(random.uniform(0, 4), seed % 4) for pair in combinations(range(count), 2)}
    links = {pair: cost for pair, cost in links.items() if random.random() < 0.6}
    labellings = product(*(range(-1, node + 1) for node in range(count)))
    best = min(total_cost(paths, *costs, links) for paths in labellings)
    earlier, later = np.array(list(links), int).reshape(-1, 2).T
    found = cheapest_paths(*costs, Links(earlier, later, np.array(list(links.values()))))
    assert total_cost(found, *costs, links) == pytest.approx(best)
