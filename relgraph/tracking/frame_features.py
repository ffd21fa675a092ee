"""What trackers take from an image: the camera's motion, objects' colours, and perhaps a detector's features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch.nn.functional as F

from relgraph.appearance.histograms import describe
from relgraph.detection.faster_rcnn import Detector, Features
from relgraph.detection.plain import as_pixels
from relgraph.errors import InputError
from relgraph.motion.alignment import SKETCH_SHAPE, camera_motion, sketch
from relgraph.tracking.table import Table

THUMBNAIL_SIDE = 480  # the longer one


@dataclass(frozen=True)
class FrameFeatures:
    """One frame as a tracker with a detector sees it. Trackers take it as ``image=``, in place of the frame itself.

    Attributes:
        features: The detector's features.
        warp: The camera's motion, as a 2x3 matrix from the last frame's pixels to this one's.
        thumbnail: The frame at reduced size.
        detector: The fingerprint of the detector that saw it.
    """

    features: Features
    warp: np.ndarray
    thumbnail: np.ndarray
    detector: str

    def describe(self, boxes: np.ndarray) -> np.ndarray:
        """The appearance of corners in original pixels, as rows of unit length."""
        scale = np.divide(self.thumbnail.shape[1::-1], self.features.image_size)
        return describe(self.thumbnail, boxes * np.tile(scale, 2))


class FeatureExtractor(Table):
    """Turns one video's frames, in order, into their features.

    It is a table whose one row is the last frame, so a tracker that keeps it as an attribute saves it with its state.
    """

    def __init__(self) -> None:
        super().__init__(last=np.zeros(SKETCH_SHAPE, np.float32))
        self.append(1)

    def extract(self, image: Any, detector: Detector) -> FrameFeatures:
        """Look at the next frame: an RGB ``uint8`` image, or its features from an earlier run."""
        if isinstance(image, FrameFeatures):
            if image.detector != detector.fingerprint:
                raise InputError("these frames were cached for another detector: cache them with the tracker's own")
            return image
        features, small = detector.features(image), thumbnail(image)
        current = sketch(small)
        warp = camera_motion(self.last[0], current, features.image_size)
        self.last[0] = current
        return FrameFeatures(features, warp, small, detector.fingerprint)


def thumbnail(image: np.ndarray) -> np.ndarray:
    """An RGB ``uint8`` image, shrunk to at most ``THUMBNAIL_SIDE`` pixels a side."""
    pixels = as_pixels(image)[None]
    scale = min(1.0, THUMBNAIL_SIDE / max(pixels.shape[2:]))
    shape = [max(1, round(side * scale)) for side in pixels.shape[2:]]
    return F.interpolate(pixels, shape, mode="bilinear", antialias=True)[0].permute(1, 2, 0).contiguous().numpy()
