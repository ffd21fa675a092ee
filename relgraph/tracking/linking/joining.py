"""The best set of links, in which each piece has one before it and one after it at most."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from relgraph.tracking.flow.paths import chains
from relgraph.tracking.linking.pieces import longest_gap
from relgraph.tracking.linking.recording import Recording
from relgraph.tracking.matching import match_among
from relgraph.tracking.relation.assignment import settle

TRUST = 2.0  # the gain of a link that the tracker made across a gap too long for the model to judge
ROUNDS = 6  # of settling, each of which frees more links of their rivals
DENSE_UP_TO = 1 << 24  # tails times heads. The sparse solver is the slower by far on such near ties.
AT_ONCE = 250  # links that are solved together, though none of them may be another's rival


class Joins(NamedTuple):
    """The rows at which pieces end, and the rows and log-odds of the links that may follow them."""

    tails: np.ndarray
    earlier: np.ndarray
    later: np.ndarray
    log_odds: np.ndarray


def join(recording: Recording, stretches: Iterable[Joins], threshold: float) -> np.ndarray:
    """Each row's new track."""
    tails, earlier, later, log_odds = map(np.concatenate, zip(*stretches, strict=True))
    tails = np.sort(tails)
    heads, inner = np.append(0, tails[:-1] + 1), tails[:-1]
    far = inner[
        (recording.tracks[inner] == recording.tracks[inner + 1])
        & (recording.steps[inner + 1] - recording.steps[inner] > longest_gap(recording.rate))
    ]
    earlier, later, gains = (
        np.append(earlier, far),
        np.append(later, far + 1),
        np.append(log_odds - threshold, np.full(len(far), TRUST)),
    )
    links = tails.searchsorted([earlier, later])
    begins = heads[links[1]] == later  # two stretches may, rarely, disagree on a cut
    chosen = links[:, begins][:, best_links(links[:, begins], gains[begins], len(tails))]
    return chains(len(tails), *chosen).repeat(tails - heads + 1).astype(np.int64)


def best_links(links: np.ndarray, gains: np.ndarray, pieces: int) -> np.ndarray:
    """The links (2, L) of the flow with the largest gain, as a mask.

    With unit capacities the flow is an assignment of tails to heads. Once the links that outweigh their rivals are
    settled, the rest falls into small parts that share no rival, and solving those apart keeps the time linear.
    """
    partners, left = np.full(pieces, -1), np.flatnonzero(gains > 0)
    for _ in range(ROUNDS):
        partners = np.maximum(partners, settle(links.take(left, axis=1), gains[left].astype(float), pieces, pieces)[0])
        left = left[(partners[links[0, left]] < 0) & ~np.isin(links[1, left], partners)]
    parts = chains(2 * pieces, links[0, left], links[1, left] + pieces)[links[0, left]]
    order = np.argsort(parts, kind="stable")
    for batch in np.split(left[order], np.unique(parts[order].searchsorted(parts[order][AT_ONCE::AT_ONCE]))):
        (tails, rows), (heads, columns) = (np.unique(ends, return_inverse=True) for ends in links[:, batch])
        matched, picked = match_among(rows, columns, gains[batch], (len(tails), len(heads)), DENSE_UP_TO)
        partners[tails[matched]] = heads[picked]
    return partners[links[0]] == links[1]
