"""Photographs with labels in COCO's format, turned upright together."""

import json
import logging
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from relgraph.errors import InputError
from relgraph.training.crops import Picture, open_upright, orientation

log = logging.getLogger(__name__)


def photographs(folder: Path) -> list[Picture]:
    """The pictures of a folder with ``images/`` and a COCO ``annotations.json``, whose category 1 is people.

    Some labelling tools obey a photograph's EXIF orientation, and some do not. The stated width and height tell which,
    unless it is square, mirrored or upside down: then it is taken to be labelled as the others are.
    """
    coco = json.loads((folder / "annotations.json").read_bytes())
    boxes = defaultdict(list)
    for label in coco["annotations"]:
        if label["category_id"] == 1:
            left, top, width, height = label["bbox"]
            boxes[label["image_id"], label.get("iscrowd", 0)].append([left, top, left + width, top + height])
    paths = [folder / "images" / image["file_name"] for image in coco["images"]]
    headers = list(map(_header, paths, coco["images"]))
    habits = {as_stored for _, _, as_stored in headers} - {None}
    doubtful = [path for path, (_, turn, known) in zip(paths, headers, strict=True) if turn != 1 and known is None]
    if doubtful and len(habits) != 1:
        log.warning(
            "leaving out %d photographs, such as %s: nothing tells whether their labels obey their EXIF orientation. "
            "Save them without that tag, as they were labelled",
            len(doubtful),
            doubtful[0],
        )
    pictures = []
    for path, image, (size, turn, as_stored) in zip(paths, coco["images"], headers, strict=True):
        if turn == 1 or as_stored is not None or len(habits) == 1:
            labels = [np.reshape(boxes[image["id"], crowd], (-1, 4)) for crowd in (0, 1)]
            if as_stored or habits == {True}:
                labels = [_turn(each, size, turn) for each in labels]
            pictures.append(Picture(partial(open_upright, path), *labels))
    if not pictures:
        raise InputError(f"{folder} has no photographs to train on")
    return pictures


def _header(path: Path, entry: dict[str, Any]) -> tuple[tuple[int, int], int, bool | None]:
    """The stored size, the EXIF orientation, and whether the labels are on the stored pixels, if the sizes tell."""
    with Image.open(path) as image:
        size, turn = image.size, orientation(image)
    stated, upright = (entry.get("width"), entry.get("height")), size[::-1] if turn > 4 else size
    if all(stated) and stated not in (size, upright):
        raise InputError(f"{path} is {upright[0]}x{upright[1]}, but its labels are for {stated[0]}x{stated[1]}")
    return size, turn, stated == size if all(stated) and size != upright else None


def _turn(boxes: np.ndarray, size: tuple[int, int], turn: int) -> np.ndarray:
    """Boxes on the stored pixels, moved as an EXIF orientation moves those."""
    corners, sides = boxes.reshape(-1, 2, 2), np.array(size)
    if turn > 4:
        corners, sides = corners[..., ::-1], sides[::-1]
    mirrored = [turn in (2, 3, 6, 7), turn in (3, 4, 7, 8)]
    return np.sort(np.where(mirrored, sides - corners, corners), axis=1).reshape(-1, 4)
