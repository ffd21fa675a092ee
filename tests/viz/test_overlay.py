import numpy as np

from relgraph.data.table import BoxTable
from relgraph.viz.overlay import CANVAS, NO_GROUP, Overlay, canvas_size, colour_of

A, B = [100, 100, 150, 230], [300, 100, 350, 230]


def draw(*arguments, **options):
    return Overlay((400, 300)).draw(None, *arguments, **options)


def share_of_left_side(picture, box, colour):
    return (picture[110:220, box[0]] == colour).all(axis=1).mean()


def test_a_seen_box_is_solid_and_a_predicted_one_dashed():
    picture = draw([1, 2], [A, B], [False, True])
    assert share_of_left_side(picture, A, colour_of(1)) == 1
    assert 0.3 < share_of_left_side(picture, B, colour_of(2)) < 0.8


def test_groups_take_over_the_colours():
    picture = draw([1, 2], [A, B], groups={1: 5})
    assert share_of_left_side(picture, A, colour_of(5)) == share_of_left_side(picture, B, NO_GROUP) == 1


def test_a_stronger_relation_is_brighter():
    none, weak, strong = (draw([1, 2], [A, B], edges=[(1, 2, s), (1, 99, 1)])[:, 225].sum() for s in (0, 0.2, 1))
    assert 300 * sum(CANVAS) == none < weak < strong


def test_trails_are_drawn_and_then_forgotten():
    overlay = Overlay((400, 300), frame_rate=2, trail_seconds=2)
    pictures = [overlay.draw(None, [1], [box]) for box in (A, B, B, B, B)]
    assert tuple(pictures[1][230, 225]) != CANVAS
    assert tuple(pictures[4][230, 225]) == CANVAS


def test_odd_boxes_do_no_harm_and_the_image_is_untouched():
    image = np.zeros((31, 45, 3), np.uint8)
    boxes = [[np.nan, 0, 5, 5], [9, 9, 3, 3], [-1e12, -1e12, 1e12, 1e12], [4, 4, 4.2, 4.2], [4, 4, 6.5, 29]]
    for predicted in (False, True):
        assert Overlay().draw(image, range(5), boxes, predicted, caption="simulated").shape == image.shape
    assert not Overlay().draw(image, [], []).any()


def test_the_canvas_holds_the_boxes():
    assert canvas_size(BoxTable.of(1, [[0, 0, 900.5, 500], [0, 0, np.nan, 9]])) == (901, 500)
