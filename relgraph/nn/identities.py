"""Following identities: from one frame to the next, and through whole clips."""

import torch
from torch import Tensor

from relgraph.errors import InputError


def group(*columns: Tensor) -> Tensor:
    """Number the distinct rows of integer columns from 0, in lexicographic order."""
    number = columns[0].unique(return_inverse=True)[1]
    for column in columns[1:]:
        values, rank = column.unique(return_inverse=True)
        number = (number * len(values) + rank).unique(return_inverse=True)[1]
    return number


def find_rows(wanted: tuple[Tensor, ...], among: tuple[Tensor, ...]) -> Tensor:
    """For each row of the columns ``wanted``, the equal row of the columns ``among``, or -1."""
    known = len(among[0])
    number = group(*(torch.cat(pair) for pair in zip(among, wanted, strict=True)))
    row = torch.full_like(number, -1)
    row[number[:known]] = torch.arange(known, device=row.device)
    return row[number[known:]]


def require_distinct(ids: Tensor, frame: Tensor) -> None:
    """Refuse an identity that occurs twice in one frame."""
    number = group(frame, ids)
    repeated = ids[number.bincount()[number] > 1]
    if len(repeated):
        raise InputError(f"id {int(repeated[0])} occurs twice in one frame; pass batch to keep clips apart")


def pack_tracks(ids: Tensor, frames: Tensor, batch: Tensor) -> tuple[Tensor, list[int]]:
    """Lay nodes out as in a ``PackedSequence``: every track's first node, then every second one, longest track first.

    A track is an identity's run of consecutive frames. Returns each node's place, and the tracks left at each step.
    """
    identity = group(batch, ids)
    order = group(identity, frames).argsort()
    gap, same_identity = frames[order].diff(), identity[order].diff() == 0
    if (same_identity & (gap == 0)).any():
        require_distinct(ids, group(batch, frames))
    born = torch.cat([same_identity.new_ones(1), ~same_identity | (gap != 1)])
    track = born.cumsum(0) - 1
    age = torch.arange(len(ids), device=ids.device) - born.nonzero().squeeze(1)[track]
    rank = track.bincount().argsort(descending=True, stable=True).argsort()
    alive = age.bincount()
    place = torch.empty_like(order)
    place[order] = (alive.cumsum(0) - alive)[age] + rank[track]
    return place, alive.tolist()
