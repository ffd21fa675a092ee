"""Training the compact detector.

The losses differ from torchvision's in three ways that matter on a small budget: every anchor takes part, regions can
be ignored, and the box head also sees boxes scattered around each person, as a tracker will show it.
"""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torchvision.models import resnet18
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import concat_box_prediction_layers
from torchvision.ops import box_area, box_iou, nms

from relgraph.checkpoint import save_checkpoint
from relgraph.data.crowd import simulate_crowd
from relgraph.data.sequence import Sequence
from relgraph.detection.compact import compact_faster_rcnn
from relgraph.errors import InputError
from relgraph.hardware import full_precision, reduced_precision
from relgraph.training.crops import Picture, footage_pictures, random_crop
from relgraph.training.loop import Objective, fit
from relgraph.training.photographs import photographs

SIMULATED_SHARE = 0.04
PROPOSALS = 32  # from the proposal network, for each crop
SCATTERED = 32  # at most, from around the people in each crop


def train_detector(
    sequences: list[Sequence],
    folder: Path,
    photos: str | Path | None = None,
    backbone: str | None = "timm/resnet18.tv_in1k",
    steps: int = 9000,
    batch_size: int = 6,
    learning_rate: float = 6e-4,
    seed: int = 0,
    trainer: Mapping[str, Any] | None = None,
) -> Path:
    """Train the compact detector, and return the path of its checkpoint.

    Args:
        sequences: Sequences with images and ground truth.
        folder: The run's folder.
        photos: A folder of photographs in COCO format, which then make up half of the crops.
        backbone: ImageNet weights of ResNet-18 on the Hugging Face hub, or ``None`` to start from nothing.
        steps: The number of batches.
        batch_size: Crops in a batch.
        learning_rate: The peak rate of the heads. The backbone's is lower.
        seed: Fixes the first weights and the crops.
        trainer: Arguments for ``lightning.Trainer``.
    """
    torch.manual_seed(seed)
    sources = [footage_pictures(sequence) for sequence in sequences]
    shares = np.array([len(source) ** 0.3 for source in sources])  # a long video holds little more than a short one
    if photos is not None:
        sources.append(photographs(Path(photos)))
        shares = np.append(shares, 1.2 * shares.sum())
    crowds = (simulate_crowd(1000 + index, frames=20, frame_rate=2).sequence for index in range(40))
    sources.append([picture for crowd in crowds for picture in footage_pictures(crowd)])
    shares = np.append(shares / shares.sum() * (1 - SIMULATED_SHARE), SIMULATED_SHARE)

    model = compact_faster_rcnn(_imagenet_trunk(backbone) if backbone else None)
    fit(DetectorObjective(model, sources, shares, batch_size, learning_rate), steps, folder, seed, trainer)
    path = folder / "detector.safetensors"
    save_checkpoint(path, "detector", model.half().state_dict(), {"architecture": "compact"})
    return path


def _imagenet_trunk(name: str) -> torch.nn.Module:
    try:
        weights = load_file(hf_hub_download(name, "model.safetensors"))
    except OSError as error:
        raise InputError(f"could not download the backbone {name} from huggingface.co") from error
    trunk = resnet18()
    trunk.load_state_dict(weights)
    return trunk


class DetectorObjective(Objective):
    """Both stages of a Faster R-CNN on random crops."""

    needs_float64 = False

    def __init__(
        self, model: FasterRCNN, sources: list[list[Picture]], shares: np.ndarray, batch_size: int, learning_rate: float
    ) -> None:
        super().__init__()
        self.model = model.to(memory_format=torch.channels_last)
        self.sources, self.shares, self.batch_size, self.learning_rate = sources, shares, batch_size, learning_rate
        model.backbone.body.conv1.requires_grad_(False)
        model.backbone.body.layer1.requires_grad_(False)
        torch.nn.init.constant_(model.rpn.head.cls_logits.bias, -4.5)

    def optimizers(self) -> list[torch.optim.Optimizer]:
        trained = [(name, weight) for name, weight in self.model.named_parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [weight for name, weight in trained if ".body." in name], "lr": self.learning_rate / 5},
            {"params": [weight for name, weight in trained if ".body." not in name]},
        ]
        return [torch.optim.AdamW(groups, self.learning_rate, weight_decay=0.05, fused=True)]

    def batch(self, rng: np.random.Generator) -> tuple[Tensor, tuple[Tensor, ...], tuple[Tensor, ...]]:
        sources = (self.sources[index] for index in rng.choice(len(self.sources), self.batch_size, p=self.shares))
        crops = [random_crop(source[rng.integers(len(source))], rng) for source in sources]
        images, people, ignored = zip(*crops, strict=True)
        return torch.stack(images).contiguous(memory_format=torch.channels_last), people, ignored

    def forward(self, batch: tuple[Tensor, list[Tensor], list[Tensor]]) -> dict[str, Tensor]:
        images, people, ignored = batch
        model, device = self.model, images.device
        with nullcontext() if torch.is_autocast_enabled(device.type) else reduced_precision(device):
            features = model.backbone(model.transform.normalize(images))
            logits, deltas = concat_box_prediction_layers(*model.rpn.head(list(features.values())))
        with full_precision(device):
            features = {level: feature.float() for level, feature in features.items()}
            return self._losses(images, people, ignored, features, logits.float().flatten(), deltas.float())

    def _losses(
        self,
        images: Tensor,
        people: list[Tensor],
        ignored: list[Tensor],
        features: dict[str, Tensor],
        logits: Tensor,
        deltas: Tensor,
    ) -> dict[str, Tensor]:
        """Those of the proposal network's ``logits`` and ``deltas``, and then those of the box head."""
        model, sizes = self.model, [tuple(images.shape[2:])] * len(images)
        anchors = model.rpn.anchor_generator(ImageList(images, sizes), list(features.values()))
        overlap, targets, counts = _match(anchors, people, ignored, claim_best=True)
        positive = overlap >= 0.5
        errors = F.binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")
        focus = torch.where(positive, 1.0, logits.detach().sigmoid() ** 1.5 * (counts & (overlap < 0.4)))
        wanted = model.rpn.box_coder.encode_single(targets[positive], torch.cat(anchors)[positive])
        found = positive.sum().clamp(min=8 * len(images))
        losses = {
            "anchor_score": (errors * focus).sum() / found,
            "anchor_box": F.l1_loss(deltas[positive], wanted, reduction="sum") / found,
        }

        guesses = zip(anchors, logits.detach().chunk(len(images)), deltas.detach().chunk(len(images)), strict=True)
        proposals = [
            torch.cat([self._propose(*guess), _scatter(boxes)]) for guess, boxes in zip(guesses, people, strict=True)
        ]
        heads = model.roi_heads
        logits, deltas = heads.box_predictor(heads.box_head(heads.box_roi_pool(features, proposals, sizes)))
        overlap, targets, counts = _match(proposals, people, ignored)
        near = overlap >= 0.4
        belief = ((overlap - 0.35) / 0.25).clamp(0, 1)
        errors = F.binary_cross_entropy_with_logits(logits[:, 1] - logits[:, 0], belief, reduction="none")
        wanted = heads.box_coder.encode_single(targets[near], torch.cat(proposals)[near])
        return losses | {
            "score": 2 * (errors * (counts | (overlap >= 0.5))).mean(),
            "box": 0.4
            * F.smooth_l1_loss(deltas[near, 4:], wanted, reduction="sum", beta=0.1)
            / near.sum().clamp(min=48),
        }

    def _propose(self, anchors: Tensor, logits: Tensor, deltas: Tensor) -> Tensor:
        logits, best = logits.topk(300)
        boxes = self.model.rpn.box_coder.decode_single(deltas[best], anchors[best])
        return boxes[nms(boxes, logits, 0.6)[:PROPOSALS]]


def _scatter(people: Tensor) -> Tensor:
    """Boxes near the people, from almost right to half a body off."""
    boxes = people.repeat(4, 1)[:SCATTERED]
    size = boxes[:, 2:] - boxes[:, :2]
    noise = torch.randn_like(boxes) * (0.02 + 0.25 * torch.rand_like(boxes[:, :1]))
    middle = boxes[:, :2] + size * (0.5 + noise[:, :2] * boxes.new_tensor([1.3, 0.5]))
    half = size * (0.7 * noise[:, 2:]).exp() / 2
    return torch.cat([middle - half, middle + half], dim=1)


def _match(
    candidates: list[Tensor], people: list[Tensor], ignored: list[Tensor], claim_best: bool = False
) -> tuple[Tensor, ...]:
    """Each candidate's best overlap with a person, that person's box, and whether it is clear of ignored regions."""
    results = []
    for boxes, truth, regions in zip(candidates, people, ignored, strict=True):
        truth, regions = F.pad(truth, (0, 0, 0, 1)), F.pad(regions, (0, 0, 0, 1))  # so that neither is empty
        overlaps = box_iou(truth, boxes)
        if claim_best:  # even an oddly shaped person gets an anchor
            best = overlaps.amax(dim=1, keepdim=True)
            overlaps = torch.where((overlaps > 0.95 * best) & (best > 0.2), overlaps.clamp(min=0.5), overlaps)
        overlap, person = overlaps.max(dim=0)
        shared = box_iou(regions, boxes)
        inside = shared * (box_area(regions)[:, None] / box_area(boxes) + 1) / (1 + shared)
        results.append((overlap, truth[person], inside.amax(dim=0) < 0.6))
    return tuple(torch.cat(parts) for parts in zip(*results, strict=True))
