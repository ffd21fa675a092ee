"""Random crops of labelled pictures, for training a detector."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image
from torch import Tensor

from relgraph.boxes import area, intersection, visible_share
from relgraph.data.crowd_footage import CrowdFootage
from relgraph.data.images import ImageFiles, read_image
from relgraph.data.sequence import Sequence
from relgraph.errors import InputError

CROP_SIZE = (320, 352)
PEOPLE = (-1, 1, 2, 7)  # MOTChallenge's pedestrians, riders and people standing still
LOOKALIKES = (8, 12, 13)  # its distractors, reflections and crowds
LEAST_VISIBILITY = 0.25


@dataclass(frozen=True)
class Picture:
    """An image with its people, and the regions where a detection is neither right nor wrong."""

    open: Callable[[], Image.Image]
    boxes: np.ndarray
    ignored: np.ndarray


def orientation(image: Image.Image) -> int:
    """The EXIF tag that says how to turn the stored pixels: from 1, not at all, to 8."""
    tag = image.getexif().get(ExifTags.Base.Orientation, 1)
    return tag if tag in range(1, 9) else 1


def open_upright(path: Path) -> Image.Image:
    """An image as a tracker would read it. A plain JPEG is not decoded yet, so that it can be at a reduced size."""
    image = Image.open(path)
    if image.format == "JPEG" and orientation(image) == 1:
        return image
    image.close()
    return Image.fromarray(read_image(path))


def footage_pictures(sequence: Sequence) -> list[Picture]:
    """The frames of a sequence with ground truth."""
    footage, pictures = sequence.footage, []
    if sequence.truth is None or not isinstance(footage, ImageFiles | CrowdFootage):
        raise InputError(f"{sequence.name}: training a detector needs img1/ and gt/gt.txt")
    for index, truth in enumerate(sequence.truth.by_frame(sequence.frames)):
        people = truth[np.isin(truth.classes, PEOPLE)]
        visibility = np.where(people.visibility < 0, visible_share(people.boxes), people.visibility)
        seen = visibility >= LEAST_VISIBILITY
        ignored = np.concatenate(
            [people.boxes[~seen & (visibility > 0.03)], truth.boxes[np.isin(truth.classes, LOOKALIKES)]]
        )
        image = (
            partial(open_upright, footage.paths[index])
            if isinstance(footage, ImageFiles)
            else partial(footage.image, index)
        )
        pictures.append(Picture(image, people.boxes[seen], ignored))
    return pictures


def random_crop(picture: Picture, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Cut, scale, mirror and recolour a picture. Returns the crop in 0-1, its people, and its ignored regions."""
    image = picture.open()
    size, crop = np.array(image.size), np.array(CROP_SIZE)
    stretch = np.exp(rng.uniform(-0.12, 0.12) * np.array([1, -1]))
    scale = min(1.0, 540 / size.min()) * np.exp(rng.uniform(-0.55, 0.45)) * stretch
    middle = rng.uniform(0, size)
    if len(picture.boxes) and rng.random() < 0.7:
        person = rng.choice(picture.boxes)
        scale *= min(1.0, 1.15 * crop[1] / ((person[3] - person[1]) * scale[1]))
        middle = (person[:2] + person[2:]) / 2 + rng.uniform(-0.3, 0.3, 2) * crop / scale
    extent = np.minimum(crop / scale, size)
    corner = np.clip(middle - extent / 2, 0, size - extent)
    window = np.concatenate([corner, corner + extent])
    width, height = np.maximum(np.round(extent * scale), 1).astype(int).tolist()

    image.draft("RGB", tuple(np.ceil(size * scale * 0.8).astype(int)))  # JPEGs decode faster at reduced size
    source = np.minimum(window * np.tile(image.size / size, 2), image.size * 2)
    patch = np.array(image.convert("RGB").resize((width, height), Image.Resampling.BILINEAR, tuple(source)))

    # A person cut by the window keeps the whole box, as MOTChallenge's do at the image border.
    inside = intersection(picture.boxes, window) / np.maximum(area(picture.boxes), 1e-6)
    usable = (inside > 0.4) & ((picture.boxes[:, 3] - picture.boxes[:, 1]) * scale[1] >= 16)
    upside_down = rng.random() < 0.04  # a new background for free, in which nobody counts
    usable &= not upside_down
    labels = np.concatenate([picture.boxes[usable], picture.boxes[~usable & (inside > 0)], picture.ignored])
    labels = (labels - np.tile(corner, 2)) * np.tile(scale, 2)
    if upside_down:
        patch = patch[::-1]
        labels[:, [1, 3]] = height - labels[:, [3, 1]]
    if rng.random() < 0.5:
        patch = patch[:, ::-1]
        labels[:, [0, 2]] = width - labels[:, [2, 0]]

    pixels = torch.full((CROP_SIZE[1], CROP_SIZE[0], 3), 0.45)
    pixels[:height, :width] = _recolour(torch.from_numpy(patch.copy()).float() / 255, rng)
    boxes = torch.from_numpy(labels).float()
    return pixels.permute(2, 0, 1), boxes[: usable.sum()], boxes[usable.sum() :]


def _recolour(pixels: Tensor, rng: np.random.Generator) -> Tensor:
    saturation = 0.0 if rng.random() < 0.07 else rng.uniform(0.5, 1.4)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(rng.normal(0, 0.06, 3) + rng.uniform(-0.45, 0.25))
    if rng.random() < 0.2:
        mixing = mixing[rng.permutation(3)]
    return (pixels @ torch.from_numpy(mixing).float()).add_(rng.uniform(-0.08, 0.1)).clamp_(0, 1)
