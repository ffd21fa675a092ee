"""The baseline for video: Tracktor as a plain float32 loop on stock torchvision, with OpenCV's ECC at full size."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torchvision.models.detection import FasterRCNN
from torchvision.ops import box_iou, nms

ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-5)


class PlainTracktor:
    """One backbone pass a frame, on public detections. It keeps no identities and no appearance, which flatters it."""

    def __init__(self, model: FasterRCNN, device: torch.device) -> None:
        self.model, self.device = model.eval().to(device), device
        self.boxes = torch.zeros(0, 4, device=device)
        self.grey: np.ndarray | None = None

    @torch.no_grad()
    def update(self, boxes: np.ndarray, image: np.ndarray) -> Tensor:
        self._align(image)
        batch, _ = self.model.transform([torch.tensor(image, device=self.device).permute(2, 0, 1) / 255])
        self.features, self.sizes = self.model.backbone(batch.tensors), batch.image_sizes
        self.scale = self.sizes[0][0] / len(image)
        tracks, found = self._regress(self.boxes, 0.6), self._regress(self.boxes.new_tensor(boxes), 0.3)
        self.boxes = torch.cat([tracks, found[(box_iou(found, tracks) <= 0.3).all(1)]])
        return self.boxes

    def _align(self, image: np.ndarray) -> None:
        before, self.grey = self.grey, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if before is not None:
            start = np.eye(2, 3, dtype=np.float32)
            warp = self.boxes.new_tensor(
                cv2.findTransformECC(before, self.grey, start, cv2.MOTION_EUCLIDEAN, ECC_STOP)[1]
            )
            self.boxes = (self.boxes.view(-1, 2) @ warp[:, :2].T + warp[:, 2]).view(-1, 4)

    def _regress(self, boxes: Tensor, overlap: float) -> Tensor:
        if not len(boxes):
            return boxes
        heads, regions = self.model.roi_heads, [boxes * self.scale]
        logits, deltas = heads.box_predictor(heads.box_head(heads.box_roi_pool(self.features, regions, self.sizes)))
        refined, scores = heads.box_coder.decode(deltas, regions)[:, 1] / self.scale, logits.softmax(1)[:, 1]
        best = nms(refined, scores, overlap)
        return refined[best[scores[best] > 0.5]]
