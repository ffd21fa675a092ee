"""The network that links the pieces of finished tracks, and then places and vets each box of the linked ones.

``relgraph.tracking.linking`` computes the features. Lengths are in units of the box at hand, and *steadied* means that
the motion which all tracks share has been taken out.
"""

from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from relgraph.checkpoint import Contents, load_model, save_model, shipped
from relgraph.errors import InputError
from relgraph.nn.conv import RelationConv
from relgraph.nn.features import APPEARANCE, Features, by_name, width
from relgraph.nn.rivals import rival_odds

SHIPPED = ("linker", "linker_no_edges")
ROUNDS = 2
HOPELESS = -5.0  # log-odds at first sight. Most links are under it, and take no part in the rounds.
HYPOTHESES = 8  # three smoothers, the same steadied, the steadied straight line, and the tracker's own guess

PIECE: Features = {  # where there are two of a kind, the first is of its head and the second of its tail
    "duration": 1,
    "history": 2,  # for how long its track has gone on before its tail, and goes on after its head
    "silence": 2,  # the time to its track's box before its head, and after its tail
    "alone": 2,  # whether there is no such box
    "score": 4,  # the mean level near each end, and the rank
    "overlap": 2,  # with the box that lies most on it
    "margin": 4,  # how near the sides of the scene are, and the top or bottom
    "edge_of_time": 2,  # how near the first frame and the last are
    "speed": 4,
    "strain": 4,  # how far its boxes lie from the steady filter and from the agile one
    "shape": 2,  # height against the scene's median, and aspect
    "scene": 5,  # the time between frames, the usual strains, the share of missed frames, and the camera's unrest
}
LINK: Features = {
    "gap": 2,  # in seconds and in frames
    "same_track": 2,  # whether one track holds both pieces, and whether they follow each other in it
    "shift": 2,  # from the tail to the head, with its sign
    "distance": 4,  # without it, plain and steadied
    "onward_error": 12,  # of three filters from the tail, plain and steadied
    "backward_error": 12,  # and from the head
    "velocity_change": 6,
    "size_change": 6,
    "level_change": 2,  # of the top and the bottom
    "overlaps": 2,  # of the two boxes as they are, and carried to the middle of the gap
    "companions": 7,  # how far the shift is from that of the nearest neighbours and of the likeliest, and their weight
    **APPEARANCE,
}
NEIGHBOUR: Features = {
    "at_tail": 1,  # or else at the receiver's head
    "offset": 2,
    "relative_velocity": 2,
    "overlap": 1,
    "ends_too": 1,  # whether the sender's piece has the same end in that frame
}
BOX: Features = {
    "hypotheses": 22,  # where they put the box, from the straight line through the boxes that were seen
    "disagreement": 4,  # of the steady filters that come from either side
    "seen": 1,
    "unseen_for": 2,  # the time since a box was seen, and until the next
    "beyond": 2,  # whether it lies before its track's first box, or after the last
    "score": 6,  # the level and rank: of this box or the nearest, within half a second, and within three
    "seen_share": 2,
    "support": 2,  # for how long its track is seen in the three seconds before, and after
    "overlap": 3,  # with any box that was seen, the share that lies behind one, and the overlap with one that was not
    "margin": 2,
    "speed": 2,
    "strain": 2,
    "shape": 2,
    "scene": 5,
    "guess": 2,  # whether the tracker predicted a box here, and its level
    "guessed_share": 1,  # how much it predicts
    "graded": 2,  # whether the scores differ, and their mean level
}
FEATURES = {"piece": PIECE, "link": LINK, "neighbour": NEIGHBOUR, "box": BOX}


class LinkModel(nn.Module):
    """Scores the links of a graph of pieces, and refines boxes.

    Args:
        channels: The width of a link's hidden vector. A piece's is half of it.
        edges: Whether pieces hear those that were their neighbours.
    """

    def __init__(self, channels: int = 64, edges: bool = True) -> None:
        super().__init__()
        self.channels, self.edges = channels, edges
        self.piece = _mlp(width(PIECE), channels, channels // 2)
        self.link = nn.Linear(width(LINK), channels)
        self.stages = nn.ModuleList(_Stage(channels) for _ in range(1 + ROUNDS))
        self.convs = nn.ModuleList(
            RelationConv(channels + channels // 2 + 6, channels // 2, width(NEIGHBOUR) + 3, edge_attention=True)
            for _ in range(ROUNDS)
        )
        self.box, self.heads = _mlp(width(BOX), 96, 96), nn.Linear(96, 4 * HYPOTHESES + 6)
        nn.init.zeros_(self.heads.weight)  # so training starts from the boxes as they are
        nn.init.zeros_(self.heads.bias)

    def link_stages(self, graph: Data) -> list[Tensor]:
        """The log-odds of each link, at first sight and after each round of messages.

        ``graph`` has ``x`` for the pieces, ``link_index`` and ``link_attr`` for their possible continuations, and
        ``edge_index`` and ``edge_attr`` for their neighbours.
        """
        nodes, links = self.piece(graph.x), graph.link_index
        hidden, first = self.stages[0](self.link(graph.link_attr), nodes, links, nodes.new_zeros(1, 2))
        kept = (first > HOPELESS).nonzero().squeeze(1)
        links, hidden, logit, shift = links[:, kept], hidden[kept], first[kept], graph.link_attr[:, _SHIFT][kept]
        edge_index, logits = torch.cat([graph.edge_index, links, links.flip(0)], dim=1), [first]
        for stage, conv in zip(self.stages[1:], self.convs, strict=True):
            odds = logit.detach().clamp(max=20).exp().unsqueeze(1)
            rivals = rival_odds(odds, links, (len(nodes), len(nodes)))
            share = odds / (1 + odds + rivals.sum(1, keepdim=True))
            said = share * torch.cat([hidden[:, : nodes.size(1)], shift, torch.ones_like(odds)], dim=1)
            ends = [said.new_zeros(len(nodes), said.size(1)).index_add_(0, end, said) for end in links]
            attr = torch.block_diag(graph.edge_attr, share, share, share.new_zeros(0, 1))
            attr[len(graph.edge_attr) :, -1] = 1  # a link, and no neighbour
            nodes = nodes + conv(torch.cat([nodes, *ends], dim=1), edge_index, attr)
            hidden, logit = stage(hidden, nodes, links, rivals)
            logits.append(first.index_put((kept,), logit))
        return logits

    def refine(self, x: Tensor, hypotheses: Tensor) -> tuple[Tensor, Tensor]:
        """Each box's offset, and the log-odds of the overlap that it will earn and of the tracks' recall."""
        weights, residual, logits = self.heads(self.box(x).relu_()).float().split([4 * HYPOTHESES, 4, 2], dim=1)
        return (weights.view(-1, HYPOTHESES, 4) * hypotheses).sum(1) / 2 + residual / 20, logits

    def save(self, path: str | Path) -> None:
        """Write a checkpoint."""
        save_model(path, "link model", self, {"channels": self.channels, "edges": self.edges, "features": FEATURES})

    @classmethod
    def load(cls, weights: str | Path = "linker") -> Self:
        """Load ``linker``, ``linker_no_edges`` or a checkpoint's path."""
        return load_model(shipped(str(weights)) if weights in SHIPPED else weights, "link model", cls, _check)


class _Stage(nn.Module):
    """One look at each link, given its two pieces and its rivals."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.earlier, self.later = (nn.Linear(channels // 2, channels, bias=False) for _ in range(2))
        self.rivals, self.hidden, self.logit = (
            nn.Linear(2, channels),
            nn.Linear(channels, channels),
            nn.Linear(channels, 1),
        )

    def forward(self, hidden: Tensor, nodes: Tensor, links: Tensor, rivals: Tensor) -> tuple[Tensor, Tensor]:
        ends = self.earlier(nodes).index_select(0, links[0]) + self.later(nodes).index_select(0, links[1])
        hidden = hidden + self.hidden((hidden + ends + self.rivals(rivals.log1p() / 3)).relu_())
        return hidden, 4 * self.logit(hidden.relu()).float().squeeze(1)


_SHIFT = by_name(torch.arange(width(LINK)), LINK)["shift"]


def _mlp(*widths: int) -> nn.Sequential:
    layers = [part for sizes in pairwise(widths) for part in (nn.Linear(*sizes), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def _check(tensors: dict[str, Tensor], settings: dict[str, Any]) -> Contents:
    if settings.pop("features") != FEATURES:
        raise InputError("the link model was trained with other features than this release has")
    return tensors, settings
