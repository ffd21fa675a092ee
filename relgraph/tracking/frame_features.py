"""What trackers take from an image: the camera's motion, objects' colours, and perhaps a detector's features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from relgraph.detection.faster_rcnn import Detector, Features
from relgraph.errors import InputError
from relgraph.tracking.picture import Picture, look
from relgraph.tracking.table import Table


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

    @property
    def picture(self) -> Picture:
        """All but the detector's part."""
        return Picture(self.thumbnail, self.features.image_size, self.warp)

    def describe(self, boxes: np.ndarray) -> np.ndarray:
        """The appearance embeddings of corners in original pixels."""
        return self.picture.describe(boxes)


def extract(image: Any, detector: Detector, memory: Table) -> FrameFeatures:
    """The features of a video's next frame: an RGB ``uint8`` image, or its features from an earlier run.

    ``memory`` keeps the frame before, as for :func:`~relgraph.tracking.picture.look`.
    """
    if isinstance(image, FrameFeatures):
        if image.detector != detector.fingerprint:
            raise InputError("these frames were cached for another detector: cache them with the tracker's own")
        return image
    picture = look(image, memory)
    return FrameFeatures(detector.features(image), picture.warp, picture.thumbnail, detector.fingerprint)
