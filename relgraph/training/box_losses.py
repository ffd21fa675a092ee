"""What it costs to misplace a track's box, and to misjudge whether to report it."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import box_area, generalized_box_iou_loss


def box_losses(
    offsets: Tensor, logits: Tensor, labels: Any, weight: Tensor, emphasis: Tensor | float = 1
) -> dict[str, Tensor]:
    """The losses of boxes in local coordinates, and of their log-odds of the overlap earned and of the recall.

    ``labels`` holds each box's ``target``, whether it is ``wanted`` and ``scored``, and its episode's ``recall``.
    ``emphasis`` weighs the placing alone. A box that ``stands_in`` under a wrong identity earns nothing, and counts
    twice: reporting it is a switch there and often one back.
    """
    stands_in = labels["stands_in"].float()
    boxes, true_boxes, wanted = _corners(offsets), _corners(labels["target"]), labels["wanted"]
    earned, counts = _overlap(boxes.detach(), true_boxes) * wanted * (1 - stands_in), labels["scored"] * (1 + stands_in)
    report = binary_cross_entropy_with_logits(logits[:, 0], earned, weight * counts, reduction="sum")
    return {
        "box": 3 * (weight * wanted * emphasis * generalized_box_iou_loss(boxes, true_boxes)).sum(),
        "report": 2 * report,
        "recall": binary_cross_entropy_with_logits(logits[:, 1], labels["recall"]),
    }


def _corners(offsets: Tensor) -> Tensor:
    half = offsets[:, 2:].clamp(-5, 5).exp() / 2
    return torch.cat([offsets[:, :2] - half, offsets[:, :2] + half], dim=1)


def _overlap(a: Tensor, b: Tensor) -> Tensor:
    shared = (torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])).clamp(min=0).prod(1)
    return shared / (box_area(a) + box_area(b) - shared)
