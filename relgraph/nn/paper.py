"""The paper's model (section 3.4): the relation encoder, the widened regression head and the occlusion head."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from relgraph.checkpoint import load_model, save_model, shipped
from relgraph.errors import InputError
from relgraph.graph import relation_edges
from relgraph.nn.encoder import RelationEncoder, paper_inputs

SHIPPED = ("paper", "paper_tuned", "paper_no_edges")
OFFSET_GAIN = 10.0  # a frame's step is a few hundredths of a box, too faint beside the position


class PaperModel(nn.Module):
    """What RelTracktor adds to a frozen Faster R-CNN. Both heads answer in the units of that detector's box layer.

    Args:
        detector: The fingerprint of the detector whose features the regression head reads.
        features: The width of those features.
        channels: The width F of the embeddings.
        d_th: The largest scaled distance, in raw pixels, that makes an edge.
        encoder: Without it only the regression head is left: the control ``paper_tuned``.
        edges: Without them each track is encoded alone: the control ``paper_no_edges``.
    """

    def __init__(
        self,
        detector: str,
        features: int,
        channels: int = 128,
        d_th: float = 15,
        encoder: bool = True,
        edges: bool = True,
    ) -> None:
        super().__init__()
        if not d_th >= 0:
            raise InputError(f"d_th must be 0 or more, not {d_th}")
        self.detector, self.features, self.d_th, self.edges = detector, features, d_th, edges
        self.channels = channels if encoder else 0
        self.regression = nn.Linear(features + self.channels, 4)
        self.encoder = RelationEncoder(8, channels) if encoder else None
        self.occlusion = nn.Sequential(nn.Linear(channels, 64), nn.LeakyReLU(), nn.Linear(64, 4)) if encoder else None

    @torch.no_grad()
    def start_from(self, weight: Tensor, bias: Tensor) -> Self:
        """Take over a detector's box layer, ``(4, features)`` and ``(4,)``, and let the embeddings change nothing."""
        self.regression.weight.copy_(nn.functional.pad(weight, (0, self.channels)))
        self.regression.bias.copy_(bias)
        if self.occlusion is not None:
            for parameter in self.occlusion[-1].parameters():
                parameter.zero_()
        return self

    def regress(self, hidden: Tensor, r: Tensor) -> Tensor:
        """The change to each box, from its appearance features in this frame and its embedding of the last one."""
        return self.regression(torch.cat([hidden, r], dim=1))

    def carry(self, r: Tensor) -> Tensor:
        """How a hidden box changes in one frame, beyond its own velocity, from its last embedding alone."""
        return r.new_zeros(len(r), 4) if self.occlusion is None else self.occlusion(r)

    def inputs(self, boxes: Tensor, previous_boxes: Tensor, image_size: tuple[int, int]) -> Tensor:
        """The node inputs of Eq. 2."""
        position, offset = paper_inputs(boxes, previous_boxes, image_size).float().chunk(2, dim=1)
        return torch.cat([position, OFFSET_GAIN * offset], dim=1)

    def graph(self, boxes: Tensor, batch: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The edges of Eq. 1, and their distances as a column."""
        edge_index, distance = relation_edges(
            boxes if self.edges else boxes[:0], self.d_th, batch if self.edges else None
        )
        return edge_index, distance.float().unsqueeze(1)

    def save(self, path: str | Path) -> None:
        """Write a checkpoint."""
        settings = {name: getattr(self, name) for name in ("detector", "features", "channels", "d_th", "edges")}
        save_model(path, "paper model", self, settings | {"encoder": self.encoder is not None})

    @classmethod
    def load(cls, weights: str | Path = "paper") -> Self:
        """Read one of the ``SHIPPED`` models, or a checkpoint."""
        return load_model(shipped(str(weights)) if weights in SHIPPED else weights, "paper model", cls)
