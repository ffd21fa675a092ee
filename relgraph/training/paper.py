"""Training the paper's model: both heads and the encoder together, on short clips, with the detector frozen."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from relgraph.data.sequence import Sequence
from relgraph.detection.faster_rcnn import Detector
from relgraph.detection.loading import require_faster_rcnn
from relgraph.errors import InputError
from relgraph.nn.paper import PaperModel
from relgraph.tracking.paper import untrained_model
from relgraph.tracking.sight_cache import cached
from relgraph.training.loop import Objective, fit
from relgraph.training.rehearsal import Rehearsal, rehearse

CLIP_LENGTH = 11  # ten frames and the one that they predict
SHIFT = 0.1  # of the image, by which a clip is moved at most, so that the encoder cannot learn a scene by heart


def train_paper(
    sequences: list[Sequence],
    folder: Path,
    detector: Detector | None = None,
    d_th: float = 15,
    channels: int = 128,
    encoder: bool = True,
    edges: bool = True,
    steps: int = 800,
    batch_size: int = 6,
    learning_rate: float = 5e-4,
    seed: int = 0,
    trainer: Mapping[str, Any] | None = None,
    cache: str | Path | None = None,
) -> Path:
    """Train the paper's model for a detector, and return the path of its checkpoint.

    Args:
        sequences: Sequences with images and ground truth.
        folder: The run's folder.
        detector: The frozen Faster R-CNN. By default the compact one.
        d_th: The largest scaled distance that makes an edge.
        channels: The width of the embeddings.
        encoder: False trains the regression head alone.
        edges: False trains the encoder on a graph without edges.
        steps: The number of batches.
        batch_size: Clips in a batch.
        learning_rate: Adam's peak rate.
        seed: Fixes the first weights, the noise and the clips.
        trainer: Arguments for ``lightning.Trainer``.
        cache: A folder in which the detector's features are kept for other runs.
    """
    detector, rng = require_faster_rcnn(detector), np.random.default_rng(seed)
    torch.manual_seed(seed)
    model = untrained_model(detector, channels=channels, d_th=d_th, encoder=encoder, edges=edges)
    rehearsals = [
        rehearse(each if cache is None else cached(each, detector, cache), detector, rng) for each in sequences
    ]
    fit(PaperObjective(model, detector, rehearsals, batch_size, learning_rate), steps, folder, seed, trainer)
    path = folder / "paper.safetensors"
    model.half().save(path)
    return path


class PaperObjective(Objective):
    """1 - GIoU, of the regressed boxes and of the carried ones."""

    def __init__(
        self, model: PaperModel, detector: Detector, rehearsals: list[Rehearsal], batch_size: int, learning_rate: float
    ) -> None:
        super().__init__()
        self.model, self.coder = model, detector.model.roi_heads.box_coder
        self.rehearsals, self.batch_size, self.learning_rate = rehearsals, batch_size, learning_rate
        self.ends = [each.rows["frame"][each.rows["regressable"]] for each in rehearsals]
        if not any(map(len, self.ends)):
            raise InputError(
                "the detector follows nobody of the ground truth from one frame to the next: check its label"
            )
        shares = np.sqrt([len(np.unique(ends)) for ends in self.ends])
        self.shares = shares / shares.sum()

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.model.parameters(), self.learning_rate, fused=True)]

    def batch(self, rng: np.random.Generator) -> dict[str, Tensor]:
        chosen = rng.choice(len(self.rehearsals), self.batch_size, p=self.shares)
        clips = [self._clip(index, rng) for index in chosen]
        batch = {name: torch.cat([clip[name] for clip in clips]) for name in clips[0]}
        return batch | {"clip": torch.repeat_interleave(torch.tensor([len(clip["x"]) for clip in clips]))}

    def _clip(self, index: int, rng: np.random.Generator) -> dict[str, Tensor]:
        """The rows of one take in some consecutive frames, track by track."""
        rehearsal, first = self.rehearsals[index], rng.choice(self.ends[index]) + 1 - CLIP_LENGTH
        columns = rehearsal.rows
        rows = np.arange(*columns["frame"].searchsorted([first, first + CLIP_LENGTH]))
        rows = rows[columns["take"][rows] == rng.choice(columns["take"][rows])]
        rows = rows[np.argsort(columns["track"][rows], kind="stable")]
        clip = {name: torch.from_numpy(column[rows]) for name, column in columns.items()}
        shift = torch.from_numpy(np.tile(rng.uniform(-SHIFT, SHIFT, 2) * rehearsal.image_size, 2))
        clip["x"] = self.model.inputs(clip["box"] + shift, clip["previous"] + shift, rehearsal.image_size)
        clip["frame"] = clip["frame"] - first
        clip["first"] = torch.from_numpy(np.diff(columns["track"][rows], prepend=-1) != 0)
        return {name: column.float() if column.is_floating_point() else column for name, column in clip.items()}

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        model, first, seen = self.model, batch["first"], batch["seen"]
        r = batch["x"][:, :0]
        if model.encoder is not None:
            graph = model.graph(batch["box"], batch["clip"] * CLIP_LENGTH + batch["frame"])
            r = model.encoder(batch["x"], *graph, batch["track"], batch["frame"], batch["clip"])
        r = r.roll(1, dims=0)  # a frame is predicted by the embedding of the frame before, or the answer would leak
        regressed = self.coder.decode_single(model.regress(batch["hidden"], r), batch["shown"])
        losses = {"regression": _loss(regressed, batch["truth"], batch["regressable"] & ~first)}
        if model.encoder is not None:
            lost = ~seen & ~first
            total = (model.carry(r) * lost[:, None]).cumsum(0)
            last_seen = (torch.arange(len(r), device=r.device) * ~lost).cummax(0).values
            carried = self.coder.decode_single(total - total[last_seen], batch["box"])
            losses["occlusion"] = _loss(carried, batch["truth"], lost & seen[last_seen])
        return losses


def _loss(boxes: Tensor, truth: Tensor, counts: Tensor) -> Tensor:
    return generalized_box_iou_loss(boxes[counts], truth[counts], reduction="sum") / counts.sum().clamp(min=1)
