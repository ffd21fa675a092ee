"""How each pair stands among its neighbours in one moment, which tells a party from a queue or a stream of people."""

import numpy as np

SURROUNDINGS = 6  # columns


def surroundings(pairs: np.ndarray, distance: np.ndarray, affinity: np.ndarray, people: int) -> np.ndarray:
    """Features of the pairs ``(2, P)``, given their distance and how like companions they are, from 0 to 1.

    Returns:
        The affinity; that of the best detour over a third person; and the smaller and the larger, over the two
        people, of their affinity to all others, and of the log of the pair's distance over their nearest neighbour's.
    """
    ends, distance = pairs.ravel(), distance + 0.1
    others = np.bincount(ends, np.tile(affinity, 2), people)[pairs] - affinity
    nearest = np.full(people, np.inf)
    np.minimum.at(nearest, ends, np.tile(distance, 2))
    remoteness = np.log(distance / nearest[pairs])
    detour = best_detours(pairs, affinity, people)
    return np.column_stack([affinity, detour, *np.sort(others, axis=0), *np.sort(remoteness, axis=0)])


def best_detours(pairs: np.ndarray, affinity: np.ndarray, people: int) -> np.ndarray:
    """For each pair, the best over third people of the weaker of the two links to them; 0 if there is nobody."""
    keys = pairs.ravel() * people + pairs[::-1].ravel()  # of the links, in both directions
    order = keys.argsort()
    keys, strength = keys[order], np.tile(affinity, 2)[order]
    starts, stops = keys.searchsorted([pairs[0] * people, (pairs[0] + 1) * people])
    pair = np.repeat(np.arange(len(affinity)), stops - starts)
    outward = starts[pair] + np.arange(len(pair)) - pair.searchsorted(pair)  # each link of each pair's first person
    wanted = pairs[1, pair] * people + keys[outward] % people
    back = keys.searchsorted(wanted) % max(len(keys), 1)
    best = np.zeros(len(affinity))
    np.maximum.at(best, pair, np.minimum(strength[outward], strength[back]) * (keys[back] == wanted))
    return best
