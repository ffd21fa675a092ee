"""What a frame's pixels add to its boxes: the camera's motion, and objects' colours."""

from typing import Any, NamedTuple

import numpy as np
import torch.nn.functional as F

from relgraph.appearance.histograms import describe
from relgraph.detection.plain import as_pixels
from relgraph.motion.alignment import SKETCH_SHAPE, camera_motion, sketch
from relgraph.tracking.table import Table

THUMBNAIL_SIDE = 480  # the longer one


class Picture(NamedTuple):
    """A frame at reduced size, with its original width and height and the 2x3 matrix from the last frame's pixels."""

    thumbnail: np.ndarray
    size: tuple[int, int]
    warp: np.ndarray

    def describe(self, boxes: np.ndarray) -> np.ndarray:
        """The appearance embeddings of corners in original pixels."""
        return describe(self.thumbnail, boxes * np.tile(np.divide(self.thumbnail.shape[1::-1], self.size), 2))


def sketches() -> Table:
    """An empty table for :func:`look` to keep a video's last frame in."""
    return Table(last=np.zeros(SKETCH_SHAPE, np.float32))


def glance(image: Any) -> Picture:
    """The picture of an RGB ``uint8`` frame by itself, as from a camera that has not moved."""
    pixels = as_pixels(image)[None]
    height, width = pixels.shape[2:]
    scale = min(1.0, THUMBNAIL_SIDE / max(height, width))
    shape = [max(1, round(side * scale)) for side in (height, width)]
    thumbnail = F.interpolate(pixels, shape, mode="bilinear", antialias=True)[0].permute(1, 2, 0).contiguous().numpy()
    return Picture(thumbnail, (width, height), np.eye(2, 3))


def look(image: Any, memory: Table) -> Picture:
    """The picture of a video's next frame, aligned with the one in ``memory``, which it replaces."""
    picture = glance(image)
    current = sketch(picture.thumbnail)
    if len(memory):
        picture = picture._replace(warp=camera_motion(memory.last[0], current, picture.size))
    memory.replace({"last": current[None]})
    return picture
