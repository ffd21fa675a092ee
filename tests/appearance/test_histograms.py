import numpy as np

from relgraph.appearance.histograms import LENGTH, describe

RED, BLUE = (200, 40, 40), (40, 40, 200)


def person(top, bottom, light=1.0, zoom=1):
    image = np.full((100 * zoom, 80 * zoom, 3), 120.0)
    image[: 50 * zoom, 20 * zoom : 60 * zoom], image[50 * zoom :, 20 * zoom : 60 * zoom] = top, bottom
    return describe((image * light).astype(np.uint8), zoom * np.array([[20.0, 0, 60, 100]]))[0]


def test_clothes_matter_and_size_and_light_hardly():
    look = person(RED, BLUE)
    assert abs(look @ look - 1) < 1e-5
    assert look @ person(RED, BLUE, zoom=3) > 0.999
    assert look @ person(RED, BLUE, light=0.9) > 0.85
    assert 0.4 < look @ person(RED, RED) < 0.6
    assert look @ person(BLUE, RED) < 0.2


def test_only_what_lies_inside_the_image_counts():
    image = np.full((50, 50, 3), RED, np.uint8)
    inside, astride, outside = describe(image, np.array([[5.0, 5, 20, 45], [-10, 5, 10, 45], [60, 5, 80, 45]]))
    np.testing.assert_allclose(astride, inside, atol=1e-5)
    assert not outside.any()
    assert describe(image, np.empty((0, 4))).shape == (0, LENGTH)
