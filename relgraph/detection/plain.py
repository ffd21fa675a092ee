"""Detectors that only give boxes, which is all that a box tracker needs."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from relgraph.data.images import as_rgb
from relgraph.hardware import choose_device


class FrameDetector(Protocol):
    """Any callable that takes an RGB ``uint8`` image of shape ``(height, width, 3)``.

    It returns ``(boxes, scores)`` or ``(boxes, scores, classes)``, with boxes as corners in the image's pixels.
    """

    def __call__(self, image: np.ndarray, /) -> tuple[Any, ...]: ...


class PlainDetector:
    """A torchvision detection model of any kind, such as RetinaNet or SSD, as a :class:`FrameDetector`.

    Args:
        model: The trained model.
        label: The class to keep, or ``None`` for all of them.
        device: Where to compute. By default a GPU, if there is one.
    """

    def __init__(self, model: nn.Module, label: int | None = 1, device: str | torch.device | None = None) -> None:
        self.device = choose_device(device, float64=False)
        self.model, self.label = model.eval().requires_grad_(False).to(self.device), label

    def __call__(self, image: np.ndarray, /) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The boxes, scores and classes in an image."""
        (found,) = self.model([as_pixels(image).to(self.device) / 255])
        boxes, scores, classes = (found[name].cpu().numpy() for name in ("boxes", "scores", "labels"))
        wanted = slice(None) if self.label is None else classes == self.label
        return boxes[wanted].astype(float), scores[wanted].astype(float), classes[wanted]


def as_pixels(image: Any) -> Tensor:
    """A checked RGB image as a ``uint8`` tensor of shape ``(3, height, width)``, with its channels last in memory."""
    return torch.from_numpy(np.require(as_rgb(image), requirements=["C", "W"])).permute(2, 0, 1)
