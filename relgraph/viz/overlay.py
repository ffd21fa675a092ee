"""Tracks, relations and groups drawn over video frames."""

import colorsys
from collections import deque
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from relgraph.data.table import BoxTable

Colour = tuple[int, int, int]
Point = tuple[float, float]

CANVAS: Colour = (22, 25, 32)
INK: Colour = (14, 16, 20)
RIM = (*INK, 130)
NO_GROUP: Colour = (176, 182, 194)
EDGE: Colour = (255, 244, 214)
GOLDEN_RATIO = 0.618034  # steps of this round the hue circle keep successive numbers far apart
LARGEST_CANVAS = 3840


def colour_of(number: int) -> Colour:
    """A bright colour that is always the same for an identity or a group."""
    red, green, blue = colorsys.hsv_to_rgb(number * GOLDEN_RATIO % 1, (0.7, 0.5)[number % 2], 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def canvas_size(boxes: BoxTable) -> tuple[int, int]:
    """A width and height that hold the boxes, for a sequence whose image size is unknown."""
    far_corners = boxes.boxes[np.isfinite(boxes.boxes).all(axis=1), 2:]
    width, height = np.clip(np.ceil(far_corners.max(axis=0, initial=0)), 320, LARGEST_CANVAS)
    return int(width), int(height)


class Overlay:
    """Draws one sequence, a frame at a time. It remembers only the recent positions that trails need.

    Args:
        size: Width and height of the blank canvas, for frames that come without an image.
        frame_rate: Frames a second.
        trail_seconds: How far back a trail reaches.
    """

    def __init__(self, size: tuple[int, int] = (1280, 720), frame_rate: float = 30, trail_seconds: float = 1.5) -> None:
        self.size = size
        self.recent_feet: deque[dict[int, Point]] = deque(maxlen=max(1, round(frame_rate * trail_seconds)))

    def draw(
        self,
        image: np.ndarray | None,
        ids: ArrayLike,
        boxes: ArrayLike,
        predicted: ArrayLike = False,
        edges: Iterable[tuple[int, int, float]] = (),
        groups: Mapping[int, int] | None = None,
        caption: str = "",
        names: Iterable[str] = (),
    ) -> np.ndarray:
        """Return the next frame as a new RGB array.

        Args:
            image: The RGB frame, or ``None`` for a blank canvas.
            ids: The tracks' identities, ``(N,)``.
            boxes: Their corners, ``(N, 4)``.
            predicted: Which of them were not seen in this frame. Those are dashed.
            edges: Relations as ``(id, other id, strength)``, the strength from 0 to 1.
            groups: The group of each identity that has one. If given, colour shows the group, and the rest are grey.
            caption: Text for the top left corner.
            names: What to show beside each identity, such as its class.
        """
        picture = Image.new("RGB", self.size, CANVAS) if image is None else Image.fromarray(image)
        pen = _Pen(picture)
        margin = max(picture.size)
        corners = np.asarray(boxes, float).reshape(-1, 4).clip(-margin, 2 * margin)
        dashed = np.broadcast_to(np.asarray(predicted, bool), len(corners))
        drawable = np.flatnonzero((corners[:, 2:] > corners[:, :2]).all(axis=1))
        far_to_near = drawable[np.argsort(corners[drawable, 3])]
        people = dict(zip(np.asarray(ids, int)[far_to_near].tolist(), corners[far_to_near].tolist(), strict=True))
        colours = {person: _colour(person, groups) for person in people}

        self.recent_feet.append({person: ((x1 + x2) / 2, y2) for person, (x1, _, x2, y2) in people.items()})
        for person in people:
            pen.trail([feet[person] for feet in self.recent_feet if person in feet], colours[person])
        for (person, box), is_dashed in zip(people.items(), dashed[far_to_near], strict=True):
            pen.box(box, colours[person], is_dashed)
        centres = {person: ((x1 + x2) / 2, (y1 + y2) / 2) for person, (x1, y1, x2, y2) in people.items()}
        for person, other, strength in sorted(edges, key=lambda edge: edge[2]):
            if person in centres and other in centres and strength > 0:
                pen.edge(centres[person], centres[other], min(strength, 1))
        name_of = dict(zip(np.asarray(ids, int).tolist(), names, strict=False))
        for person, (x1, y1, _, _) in people.items():
            pen.label((x1, y1), f"{person} {name_of.get(person, '')}".strip(), INK, colours[person])
        if caption:
            pen.label((0, 0), caption, EDGE, INK)
        return np.array(picture)


def _colour(person: int, groups: Mapping[int, int] | None) -> Colour:
    if groups is None:
        return colour_of(person)
    return colour_of(groups[person]) if person in groups else NO_GROUP


class _Pen:
    """The overlay's marks, sized to suit the picture."""

    def __init__(self, picture: Image.Image) -> None:
        self.draw = ImageDraw.Draw(picture, "RGBA")
        self.width = max(1, round(min(picture.size) / 380))
        self.text_size = max(10, round(min(picture.size) / 54))
        self.font = ImageFont.load_default(self.text_size)

    def trail(self, points: list[Point], colour: Colour) -> None:
        """A line that fades towards its oldest end."""
        for age, segment in enumerate(pairwise(points), 1):
            self.draw.line(segment, (*colour, 230 * age // len(points)), self.width + 1)

    def box(self, corners: list[float], colour: Colour, dashed: bool) -> None:
        """A frame with a dark rim, which shows on a ground of its own colour too."""
        x1, y1, x2, y2 = corners
        if not dashed:
            self.draw.rounded_rectangle((x1 - 1, y1 - 1, x2 + 1, y2 + 1), 2 * self.width, None, RIM, self.width + 2)
            self.draw.rounded_rectangle(corners, 2 * self.width, (*colour, 28), colour, self.width)
            return
        for start, end in pairwise([(x1, y1), (x2, y1), (x2, y2), (x1, y2), (x1, y1)]):
            dashes = 1 + round((abs(end[0] - start[0]) + abs(end[1] - start[1])) / (7 * self.width))
            for dash in np.linspace(start, end, 2 * dashes).reshape(-1, 4).tolist():
                self.draw.line(dash, RIM, self.width + 2)
                self.draw.line(dash, colour, self.width)

    def edge(self, start: Point, end: Point, strength: float) -> None:
        """A link that is wider and more opaque the stronger it is."""
        colour = (*EDGE, round(40 + 200 * strength))
        self.draw.line([start, end], colour, max(1, round(2.5 * self.width * strength)))
        radius = 1.5 * self.width + 1
        for x, y in (start, end):
            self.draw.ellipse((x - radius, y - radius, x + radius, y + radius), colour)

    def label(self, corner: Point, text: str, ink: Colour, ground: Colour) -> None:
        """A tag that stands on a corner, moved in if it would leave the picture."""
        padding, height = 0.3 * self.text_size, 1.25 * self.text_size
        left, top = max(corner[0], 0), max(corner[1] - height, 0)
        right = left + self.font.getlength(text) + 2 * padding
        self.draw.rounded_rectangle((left, top, right, top + height), 2 * self.width, ground)
        self.draw.text((left + padding, top + height / 2), text, ink, self.font, "lm")
