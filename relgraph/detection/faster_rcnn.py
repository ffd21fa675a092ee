"""A torchvision Faster R-CNN, taken apart as a tracker needs it: features once a frame, then any boxes on them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import concat_box_prediction_layers
from torchvision.ops import nms

from relgraph.detection.classes import class_number
from relgraph.detection.plain import as_pixels
from relgraph.hardware import choose_device, reduced_precision


@dataclass(frozen=True)
class Features:
    """One frame's feature pyramid. Sizes are width and height.

    Attributes:
        maps: The levels by name, each ``(1, channels, rows, columns)``, in the precision they were computed in.
        image_size: The size of the original image.
        resized: The size at which the backbone saw it.
        padded: That size with its padding.
        proposals: The result of :meth:`Detector.propose`, if it is known already.
    """

    maps: dict[str, Tensor]
    image_size: tuple[int, int]
    resized: tuple[int, int]
    padded: tuple[int, int]
    proposals: np.ndarray | None = None

    @property
    def scale(self) -> np.ndarray:
        """What takes corners from original to resized pixels."""
        return np.tile(np.divide(self.resized, self.image_size), 2)

    @cached_property
    def poolable(self) -> dict[str, Tensor]:
        """The maps in the precision and layout of RoIAlign, which would otherwise convert them on every call."""
        return {name: level.contiguous().float() for name, level in self.maps.items()}


class Regression(NamedTuple):
    """The box head's answer to some boxes, a row each."""

    boxes: np.ndarray  # Refined corners in original pixels, not clipped.
    scores: np.ndarray  # The probability of the detector's class.
    hidden: Tensor  # What the last layers read: the appearance features of the paper's section 3.4.


class Detector:
    """A frozen Faster R-CNN for one class. It holds no state, so trackers can share it.

    Args:
        model: The trained model, which is moved to the device and frozen in place.
        label: The class to find. In COCO's numbering and in the compact detector's, 1 is people.
        float32: Never compute in bfloat16, even where the hardware has it.
        device: Where to compute. By default a GPU, if there is one.
    """

    def __init__(
        self, model: FasterRCNN, label: int | str = 1, float32: bool = False, device: str | torch.device | None = None
    ) -> None:
        self.label = class_number(label, model.roi_heads.box_predictor.cls_score.out_features)
        self.device = choose_device(device, float64=False)
        self.model = model.eval().requires_grad_(False).to(self.device, memory_format=torch.channels_last)
        self.float32 = float32

    def __call__(self, image: np.ndarray, /) -> tuple[np.ndarray, np.ndarray]:
        """The boxes and scores in an image. As trackers need them, boxes may run past its border."""
        return self.detect(self.features(image), clip=False)

    def features(self, image: np.ndarray) -> Features:
        """Run the backbone on an RGB ``uint8`` image of shape ``(height, width, 3)``."""
        pixels, transform = as_pixels(image).to(self.device), self.model.transform
        resized, _ = transform.resize(pixels.float())  # before normalising, which then has fewer pixels to do
        batch = transform.batch_images([transform.normalize(resized / 255)], transform.size_divisible)
        with self._precision():
            maps = self.model.backbone(batch.contiguous(memory_format=torch.channels_last))
        return Features({"0": maps} if isinstance(maps, Tensor) else maps, _size(pixels), _size(resized), _size(batch))

    def propose(self, features: Features) -> np.ndarray:
        """The proposal network's boxes, as corners in original pixels."""
        if features.proposals is not None:
            return features.proposals
        rpn, levels, shapes = self.model.rpn, list(features.maps.values()), [features.resized[::-1]]
        with self._precision():
            logits, deltas = rpn.head(levels)
        counts = [level.numel() for level in logits]
        logits, deltas = concat_box_prediction_layers(logits, deltas)
        outline = ImageList(torch.empty(0, 3, *features.padded[::-1]), shapes)
        anchors = rpn.anchor_generator(outline, list(features.poolable.values()))
        boxes = rpn.box_coder.decode_single(deltas.float(), anchors[0])
        (best,), _ = rpn.filter_proposals(boxes[None], logits.float(), shapes, counts)
        return best.cpu().numpy() / features.scale

    def regress(self, features: Features, boxes: np.ndarray) -> Regression:
        """Refine and score corners ``(N, 4)`` in original pixels with the box head."""
        heads = self.model.roi_heads
        regions = torch.tensor(boxes * features.scale, dtype=torch.float32, device=self.device)
        pooled = heads.box_roi_pool(features.poolable, [regions], [features.resized[::-1]])
        with self._precision():
            hidden = heads.box_head(pooled).float()
        logits, deltas = heads.box_predictor(hidden)
        scores = logits.softmax(1)[:, self.label].cpu().numpy().astype(float)
        return Regression(self.decode(deltas[:, self.delta_rows], boxes), scores, hidden)

    def detect(
        self, features: Features, min_score: float | None = None, clip: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The boxes and scores that torchvision finds for this class, best first and however many there are.

        Args:
            features: The frame's features.
            min_score: Leave out boxes that score no more than this. By default the model's own threshold.
            clip: Cut boxes at the image's border, as torchvision does.
        """
        heads = self.model.roi_heads
        boxes, scores, _ = self.regress(features, self.propose(features))
        if clip:
            boxes = boxes.clip(0, np.tile(features.image_size, 2))
        resized = boxes * features.scale
        good = (resized[:, 2:] - resized[:, :2] >= 0.01).all(axis=1)
        good &= scores > (heads.score_thresh if min_score is None else min_score)
        kept = np.flatnonzero(good)[suppress(boxes[good], scores[good], heads.nms_thresh)]
        return boxes[kept], scores[kept]

    def decode(self, deltas: Tensor, boxes: np.ndarray) -> np.ndarray:
        """Apply a box layer's four outputs to the boxes that they were computed for."""
        coder = self.model.roi_heads.box_coder
        return coder.decode_single(deltas.cpu().double(), torch.tensor(boxes)).numpy()

    @property
    def delta_rows(self) -> slice:
        """Where this class lies among the outputs of the last box layer."""
        return slice(4 * self.label, 4 * self.label + 4)

    @cached_property
    def fingerprint(self) -> str:
        """Names the weights and the class, whatever the file, device and precision."""
        digest = hashlib.sha256(str(self.label).encode())
        for tensor in self.model.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    @property
    def dtype(self) -> torch.dtype:
        """The precision that features are computed in."""
        with self._precision():
            return torch.bfloat16 if torch.is_autocast_enabled(self.device.type) else torch.float32

    def _precision(self) -> torch.autocast:
        return reduced_precision(self.device, not self.float32)


def suppress(boxes: np.ndarray, priorities: np.ndarray, overlap: float) -> np.ndarray:
    """Non-maximum suppression: the rows, best first, that no better box overlaps by more than ``overlap``."""
    return nms(torch.tensor(boxes, dtype=torch.float64), torch.tensor(priorities, dtype=torch.float64), overlap).numpy()


def _size(image: Tensor) -> tuple[int, int]:
    return image.shape[-1], image.shape[-2]
