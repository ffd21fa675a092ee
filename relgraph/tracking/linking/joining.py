"""The best set of links, in which each piece has one before it and one after it at most."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from relgraph.tracking.flow.paths import chains
from relgraph.tracking.linking.pieces import longest_gap
from relgraph.tracking.linking.recording import Recording
from relgraph.tracking.matching import match_among

TRUST = 2.0  # the gain of a link that the tracker made across a gap too long for the model to judge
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

    With unit capacities the flow is an assignment of tails to heads. It falls into parts that share no rival, and
    solving those apart keeps the time linear.
    """
    useful, chosen = np.flatnonzero(gains > 0), np.zeros(len(gains), bool)
    parts = chains(2 * pieces, links[0, useful], links[1, useful] + pieces)[links[0, useful]]
    order = np.argsort(parts, kind="stable")
    for batch in np.split(useful[order], np.unique(parts[order].searchsorted(parts[order][AT_ONCE::AT_ONCE]))):
        (tails, rows), (heads, columns) = (np.unique(ends, return_inverse=True) for ends in links[:, batch])
        partners, (matched, picked) = (
            np.full(len(tails), -1),
            match_among(rows, columns, gains[batch], (len(tails), len(heads))),
        )
        partners[matched] = picked
        chosen[batch] = partners[rows] == columns
    return chosen
