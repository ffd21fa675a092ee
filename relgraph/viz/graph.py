"""One frame's relation graph as a figure."""

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from relgraph.data.table import BoxTable
from relgraph.relations import Relations
from relgraph.viz.overlay import CANVAS, EDGE, INK, NO_GROUP, Colour, canvas_size, colour_of


def draw_graph(
    relations: Relations, image: np.ndarray | None = None, size: tuple[int, int] | None = None, axes: Axes | None = None
) -> Figure:
    """Draw every edge, the wider the more important, between boxes that are coloured by group.

    Args:
        relations: One frame of a :class:`~relgraph.relations.RelationObserver`.
        image: The RGB frame to draw on.
        size: Without an image, the width and height of the canvas. By default it just holds the boxes.
        axes: Where to draw; by default in a new figure.
    """
    width, height = image.shape[1::-1] if image is not None else size or canvas_size(BoxTable.of(0, relations.boxes))
    if axes is None:
        _, axes = pyplot.subplots(figsize=(8, np.clip(8 * height / width, 2, 6) + 0.3), layout="constrained")
        pyplot.close()  # a notebook shows the figure that is returned, and would otherwise show it twice
    if image is not None:
        axes.imshow(image)

    centres = (relations.boxes[:, :2] + relations.boxes[:, 2:]) / 2
    shades = [_shade(EDGE, 0.15 + 0.7 * strength) for strength in relations.strength.tolist()]
    lines = list(centres[relations.edge_index.T])
    axes.add_collection(LineCollection(lines, colors=shades, linewidths=0.6 + 4 * relations.strength**2, zorder=2))
    for person, (x1, y1, x2, y2), centre in zip(relations.ids.tolist(), relations.boxes, centres, strict=True):
        colour = _shade(colour_of(relations.groups[person]) if person in relations.groups else NO_GROUP)
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, edgecolor=colour, facecolor=(*colour[:3], 0.1)))
        disc = {"boxstyle": "circle,pad=0.25", "facecolor": colour, "linewidth": 0}
        axes.annotate(str(person), centre, color=_shade(INK), size=8, ha="center", va="center", bbox=disc)

    degree = len(relations.distance) / max(len(relations.ids), 1)
    axes.set_title(f"{len(relations.ids)} people, mean degree {degree:.1f}", size="medium")
    axes.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], aspect="equal", facecolor=_shade(CANVAS))
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def _shade(colour: Colour, opacity: float = 1) -> tuple[float, float, float, float]:
    return colour[0] / 255, colour[1] / 255, colour[2] / 255, opacity
