import numpy as np
import pytest

from relgraph.data.table import BoxTable
from relgraph.relations import RelationObserver
from relgraph.viz.explorer import explore
from relgraph.viz.graph import draw_graph

BOXES = np.array([[100, 100, 140, 200], [130, 100, 170, 200], [900, 100, 940, 200]])


def test_edges_join_the_centres_of_neighbours():
    (axes,) = draw_graph(RelationObserver().update([7, 8, 9], BOXES)).axes
    assert [text.get_text() for text in axes.texts] == ["7", "8", "9"]
    assert [sorted(line.tolist()) for line in axes.collections[0].get_segments()] == [[[120, 150], [150, 150]]] * 2


def test_an_empty_frame_is_drawn():
    (axes,) = draw_graph(RelationObserver().update([], []), np.zeros((48, 64, 3), np.uint8)).axes
    assert axes.get_xlim() == (0, 64)


def test_each_slider_redraws():
    pytest.importorskip("ipywidgets")
    tracks = BoxTable.concatenate(BoxTable.of(frame, BOXES + frame, [1, 2, 3]) for frame in (0, 5, 9))
    frame, d_th, picture = explore(tracks, 10).children
    pictures = {bytes(picture.value)}
    for slider, value in ((frame, 9), (d_th, 0)):
        slider.value = value
        pictures.add(bytes(picture.value))
    assert len(pictures) == 3
