"""Pictures of the simulated crowd."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from relgraph.data.table import BoxTable

MARGIN = 200  # the backdrop runs this far past each side, for the camera to pan over
STREET_LEVEL = 205
SKINS = ("#f1c9a5", "#d9a377", "#a9714b", "#6f4a32")
HAIRS = ("#201a17", "#4a3222", "#b08d57", "#8a8a8a")


@dataclass(frozen=True)
class CrowdFootage:
    """Draws each frame when it is asked for."""

    people: BoxTable
    kiosks: np.ndarray
    camera: np.ndarray
    image_size: tuple[int, int]
    seed: int

    def __iter__(self) -> Iterator[np.ndarray]:
        return (np.array(self.image(index)) for index in range(len(self.camera)))

    def image(self, index: int) -> Image.Image:
        """The frame at a position counted from 0."""
        shift = self.camera[index]
        left = MARGIN - round(shift)
        image = self._backdrop.crop((left, 0, left + self.image_size[0], self.image_size[1]))
        draw = ImageDraw.Draw(image)
        present = self.people[self.people.frames == index + 1]
        boxes = np.concatenate([present.boxes, self.kiosks + shift * np.array([1, 0, 1, 0])])
        for row in np.argsort(boxes[:, 3]):
            if row < len(present):
                stride = 11 * (boxes[row, 0] - shift - self.image_size[0] / 2) / (boxes[row, 3] - boxes[row, 1])
                _draw_person(draw, boxes[row], stride, np.random.default_rng([self.seed, present.ids[row]]))
            else:
                _draw_kiosk(draw, boxes[row], np.random.default_rng([self.seed, 0, row - len(present)]))
        return image

    @cached_property
    def _backdrop(self) -> Image.Image:
        rng = np.random.default_rng([self.seed, 0])
        width, height = self.image_size[0] + 2 * MARGIN, self.image_size[1]
        image = Image.new("RGB", (width, height), _colour(rng, (5, 14), (66, 78)))
        draw = ImageDraw.Draw(image)
        joint = _colour(rng, (3, 8), (56, 62))
        for x in range(-3 * width, 4 * width, 170):
            draw.line([(width / 2, 40), (x, height)], joint)
        for depth in np.arange(8, 25, 1.2):
            draw.line([(0, 40 + 4050 / depth), (width, 40 + 4050 / depth)], joint)
        x = 0
        while x < width:
            front = 46 * int(rng.integers(3, 6))
            draw.rectangle([x, 0, x + front, STREET_LEVEL], _colour(rng, (12, 35), (55, 80)), "#555555")
            glass = _colour(rng, (10, 25), (25, 42))
            for column in range(x + 11, x + front - 20, 46):
                for top, bottom in ((12, 50), (72, 110), (136, 192)):
                    draw.rectangle([column, top, column + 25, bottom], glass, "#eeeeee", 2)
            x += front
        grain = rng.normal(0, 3, (height, width, 1))
        return Image.fromarray(np.clip(np.asarray(image) + grain, 0, 255).astype(np.uint8))


def _colour(rng: np.random.Generator, saturation: tuple[int, int], lightness: tuple[int, int]) -> tuple[int, ...]:
    return ImageColor.getrgb(f"hsl({rng.integers(360)},{rng.integers(*saturation)}%,{rng.integers(*lightness)}%)")


def _draw_person(draw: ImageDraw.ImageDraw, box: np.ndarray, stride: float, rng: np.random.Generator) -> None:
    middle, top, height = (box[0] + box[2]) / 2, box[1], box[3] - box[1]
    shirt, trousers = _colour(rng, (35, 85), (28, 58)), _colour(rng, (10, 45), (12, 34))
    skin, hair = str(rng.choice(SKINS)), str(rng.choice(HAIRS))
    swing = np.sin(stride + rng.uniform(0, 6))

    def at(*points: tuple[float, float]) -> list[tuple[float, float]]:
        return [(middle + x * height, top + y * height) for x, y in points]

    for side in (-1, 1):
        foot = side * (0.02 + 0.11 * swing)
        draw.line(at((side * 0.04, 0.5), (side * 0.02 + foot / 2, 0.74), (foot, 0.97)), trousers, round(0.08 * height))
        draw.ellipse(at((foot - 0.055, 0.955), (foot + 0.055, 1)), "#222222")
        hand = side * (0.14 - 0.025 * swing)
        draw.line(at((side * 0.095, 0.19), (side * 0.135, 0.34), (hand, 0.49)), shirt, round(0.05 * height), "curve")
        draw.ellipse(at((hand - 0.025, 0.48), (hand + 0.025, 0.54)), skin)
    draw.rounded_rectangle(at((-0.1, 0.155), (0.1, 0.54)), round(0.04 * height), shirt)
    draw.ellipse(at((-0.058, 0.01), (0.058, 0.16)), skin)
    draw.chord(at((-0.062, 0), (0.062, 0.14)), 180, 360, hair)


def _draw_kiosk(draw: ImageDraw.ImageDraw, box: np.ndarray, rng: np.random.Generator) -> None:
    left, top, right, bottom = box
    draw.rounded_rectangle((left, top, right, bottom), 5, _colour(rng, (15, 35), (22, 34)))
    for start in (0.1, 0.5):
        poster = (left + 7, top + start * (bottom - top), right - 7, top + (start + 0.34) * (bottom - top))
        draw.rectangle(poster, _colour(rng, (30, 70), (65, 88)))
