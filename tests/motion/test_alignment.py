import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from relgraph.motion.alignment import camera_motion, sketch

SIZE = (480, 270)
CORNERS = np.array([[0, 0, 1], [480, 0, 1], [0, 270, 1], [480, 270, 1]]).T


def street(seed):
    noise = np.random.default_rng(seed).normal(size=(470, 680))
    texture = sum(sigma * gaussian_filter(noise, sigma) for sigma in (2, 6, 18))
    return Image.fromarray((128 + 60 * texture).clip(0, 255).astype(np.uint8)).convert("RGB")


def view(scene, warp):
    back = np.linalg.inv([*warp, [0, 0, 1]])[:2] + np.array([0, 0, 100])
    return np.array(scene.transform(SIZE, Image.Transform.AFFINE, tuple(back.ravel()), Image.Resampling.BICUBIC))


def similarity(x, y, degrees=0, zoom=1):
    turn = zoom * np.exp(1j * np.radians(degrees))
    return np.array([[turn.real, -turn.imag, x], [turn.imag, turn.real, y]])


def error(before, after, warp):
    return np.abs((camera_motion(sketch(before), sketch(after), SIZE) - warp) @ CORNERS).max()


@pytest.mark.parametrize("motion", [(0, 0), (0.6, -0.4), (35, 12), (4, -9, 2), (-5, -3, -1, 1.03)])
def test_a_known_motion_is_found_though_the_light_changes(motion):
    warp = similarity(*motion)
    after = (view(street(0), warp) * 0.8 + 10).astype(np.uint8)
    assert error(view(street(0), np.eye(2, 3)), after, warp) < 0.3


def test_people_on_a_third_of_the_picture_have_no_say():
    warp, people = similarity(3, 1), np.array(street(1))
    before, after = view(street(0), np.eye(2, 3)), view(street(0), warp)
    for left in (40, 200, 350):
        before[40:250, left : left + 70] = after[40:250, left - 6 : left + 64] = people[:210, left : left + 70]
    assert error(before, after, warp) < 0.3


def test_featureless_or_unrelated_frames_give_no_motion():
    scene, rng = view(street(0), np.eye(2, 3)), np.random.default_rng(0)
    black, white = np.zeros_like(scene), np.full_like(scene, 255)
    fog = rng.normal(128, 4, (2, *scene.shape)).astype(np.uint8)
    for pair in [(black, black), (scene, black), (black, scene), (white, scene), fog, (scene, scene[::-1].copy())]:
        assert error(*pair, np.eye(2, 3)) == 0
