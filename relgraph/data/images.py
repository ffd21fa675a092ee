"""Folders of images as footage."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from relgraph.data.limits import check_image_size
from relgraph.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")


@dataclass(frozen=True)
class ImageFiles:
    """Footage stored as one image a frame, all of one size."""

    paths: tuple[Path, ...]

    def __iter__(self) -> Iterator[np.ndarray]:
        shape = None
        for path in self.paths:
            image = read_image(path)
            shape = shape or image.shape
            if image.shape != shape:
                raise InputError(
                    f"{path} is {image.shape[1]}x{image.shape[0]}, but the frames before it are {shape[1]}x{shape[0]}"
                )
            yield image

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as displayed."""
        height, width, _ = read_image(self.paths[0]).shape
        return width, height


def list_files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """A folder's files of the given kinds, hidden ones aside, in numeric order: ``2.jpg`` before ``10.jpg``."""
    paths = [path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes and path.is_file()]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(32), path.name))


def as_rgb(image: Any) -> np.ndarray:
    """A caller's image, as an array or a tensor, checked to be 8-bit RGB of shape ``(height, width, 3)``."""
    array = np.asarray(image.cpu() if hasattr(image, "cpu") else image)
    if array.ndim != 3 or array.shape[2] != 3 or array.dtype != np.uint8 or not array.size:
        raise InputError(f"an image must be RGB, (height, width, 3) in uint8; got {array.shape} in {array.dtype}")
    return array


def read_image(path: Path) -> np.ndarray:
    """An image as upright 8-bit RGB, of shape ``(height, width, 3)``."""
    with _naming_faults(path), Image.open(path) as image:
        check_image_size(image.size, path)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip and not scale
            return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error
