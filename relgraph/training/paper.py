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
from relgraph.hardware import choose_device, full_precision
from relgraph.nn.paper import PaperModel
from relgraph.tracking.paper import untrained_model
from relgraph.tracking.sight_cache import cached
from relgraph.training.loop import Objective, fit
from relgraph.training.paper_rollout import PaperRollout, roll_out

SHIFT = 0.3  # of the image, by which a clip is moved at most, so that the encoder cannot learn a scene by heart


def train_paper(
    sequences: list[Sequence],
    folder: Path,
    detector: Detector | None = None,
    d_th: float = 15,
    channels: int = 128,
    encoder: bool = True,
    edges: bool = True,
    steps: int = 700,
    batch_size: int = 3,
    clip_length: int = 30,
    learning_rate: float = 5e-4,
    seed: int = 0,
    trainer: Mapping[str, Any] | None = None,
    cache: str | Path | None = None,
    device: str | torch.device | None = None,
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
        clip_length: The frames before a clip's last. The paper's 10 is shorter than most occlusions.
        learning_rate: Adam's peak rate.
        seed: Fixes the first weights, the noise and the clips.
        trainer: Arguments for ``lightning.Trainer``.
        cache: A folder in which the detector's features are kept for other runs.
        device: Where the model is trained. By default on the trainer's ``accelerator``, or else beside the detector.
    """
    if min(steps, batch_size, clip_length, channels) < 1:
        raise InputError("steps, batch_size, clip_length and channels must each be 1 or more")
    detector, rng = require_faster_rcnn(detector), np.random.default_rng(seed)
    torch.manual_seed(seed)
    model = untrained_model(detector, channels=channels, d_th=d_th, encoder=encoder, edges=edges)
    rollouts = [roll_out(each if cache is None else cached(each, detector, cache), detector, rng) for each in sequences]
    options = dict(trainer or {})
    if device is not None or options.get("accelerator", "auto") == "auto":
        chosen = choose_device(device or detector.device)
        options["accelerator"] = chosen.type
        if chosen.index and options.get("devices", 1) == 1:
            options["devices"] = [chosen.index]
    fit(PaperObjective(model, detector, rollouts, batch_size, clip_length, learning_rate), steps, folder, seed, options)
    path = folder / "paper.safetensors"
    model.half().save(path)
    return path


class PaperObjective(Objective):
    """1 - GIoU, of the regressed boxes and of the carried ones."""

    def __init__(
        self,
        model: PaperModel,
        detector: Detector,
        rollouts: list[PaperRollout],
        batch_size: int,
        clip_length: int,
        learning_rate: float,
    ) -> None:
        super().__init__()
        self.model, self.coder = model, detector.model.roi_heads.box_coder
        self.rollouts, self.batch_size, self.learning_rate = rollouts, batch_size, learning_rate
        self.span = clip_length + 1
        self.ends = [each.rows["frame"][each.rows["regressable"]] for each in rollouts]
        if not any(map(len, self.ends)):
            raise InputError(
                "the detector follows nobody of the ground truth from one frame to the next: check its label"
            )
        shares = np.sqrt([len(np.unique(ends)) for ends in self.ends])
        self.shares = shares / shares.sum()

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.model.parameters(), self.learning_rate, fused=True)]

    def batch(self, rng: np.random.Generator) -> dict[str, Tensor]:
        chosen = rng.choice(len(self.rollouts), self.batch_size, p=self.shares)
        clips = [self._clip(index, rng) for index in chosen]
        batch = {name: torch.cat([clip[name] for clip in clips]) for name in clips[0]}
        return batch | {"clip": torch.repeat_interleave(torch.tensor([len(clip["x"]) for clip in clips]))}

    def _clip(self, index: int, rng: np.random.Generator) -> dict[str, Tensor]:
        """The rows of one copy in some consecutive frames, track by track."""
        rollout, first = self.rollouts[index], rng.choice(self.ends[index]) + 1 - self.span
        columns = rollout.rows
        rows = np.arange(*columns["frame"].searchsorted([first, first + self.span]))
        rows = rows[columns["copy"][rows] == rng.choice(columns["copy"][rows])]
        rows = rows[np.argsort(columns["track"][rows], kind="stable")]
        clip = {name: torch.from_numpy(column[rows]) for name, column in columns.items()}
        shift = torch.from_numpy(np.tile(rng.uniform(-SHIFT, SHIFT, 2) * rollout.image_size, 2))
        clip["x"] = self.model.inputs(clip["box"] + shift, clip["previous"] + shift, rollout.image_size)
        if rng.random() < 0.5:
            clip = _mirrored(clip)
        clip["frame"] = clip["frame"] - first
        clip["first"] = torch.from_numpy(np.diff(columns["track"][rows], prepend=-1) != 0)
        return {name: column.float() if column.is_floating_point() else column for name, column in clip.items()}

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        model, r = self.model, batch["x"][:, :0]
        if model.encoder is not None:
            graph = model.graph(batch["box"], batch["clip"] * self.span + batch["frame"])
            r = model.encoder(batch["x"], *graph, batch["track"], batch["frame"], batch["clip"])
        with full_precision(r.device):
            return self._losses(batch, r.float().roll(1, dims=0))

    def _losses(self, batch: dict[str, Tensor], r: Tensor) -> dict[str, Tensor]:
        """``r`` is each track's embedding of the frame before, or the answer would leak."""
        model, first, seen = self.model, batch["first"], batch["seen"]
        regressed = self.coder.decode_single(model.regress(batch["hidden"], r), batch["shown"])
        losses = {"regression": _loss(regressed, batch["truth"], batch["regressable"] & ~first)}
        if model.encoder is not None:
            lost = ~seen & ~first
            total = (model.carry(r) * lost[:, None]).cumsum(0)
            last_seen = (torch.arange(len(r), device=r.device) * ~lost).cummax(0).values
            carried = self.coder.decode_single(total - total[last_seen], batch["box"])
            losses["occlusion"] = _loss(carried, batch["truth"], lost & seen[last_seen])
        return losses


def _mirrored(clip: dict[str, Tensor]) -> dict[str, Tensor]:
    """A clip with left and right swapped. Appearance features cannot be, so it only teaches the occlusion head."""
    x = clip["x"].clone()
    x[:, 0], x[:, 4] = 1 - x[:, 0], -x[:, 4]
    boxes = {name: clip[name][:, [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1]) for name in ("box", "truth")}
    return clip | boxes | {"x": x, "regressable": torch.zeros_like(clip["regressable"])}


def _loss(boxes: Tensor, truth: Tensor, counts: Tensor) -> Tensor:
    return generalized_box_iou_loss(boxes[counts], truth[counts], reduction="sum") / counts.sum().clamp(min=1)
