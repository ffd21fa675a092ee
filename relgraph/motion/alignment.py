"""The camera's motion between two frames: a shift, a turn and a zoom.

As in ECC, Gauss-Newton steps from coarse to fine fit one picture to the other, whatever their gain and brightness.
Unlike in ECC, each small cell of the picture counts by how well it fits, so people who walk through have no say.
"""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import gaussian_filter, map_coordinates

SKETCH_SHAPE = (96, 128)  # rows and columns, whatever the frame's own shape
CELL = 4  # pixels along a cell's side
STRIDES = (8, 4, 2, 1)
MAX_STEPS = 6  # at each stride
NOISE = 0.5  # in grey levels: no cell is trusted beyond this
LEAST_CORRELATION = 0.5  # below it, the two frames do not show the same things


def sketch(image: np.ndarray) -> np.ndarray:
    """The small grey picture by which an RGB ``uint8`` image is aligned."""
    pixels = torch.tensor(image).permute(2, 0, 1)[None]
    return F.interpolate(pixels, SKETCH_SHAPE, mode="bilinear", antialias=True)[0].float().mean(0).numpy()


def camera_motion(before: np.ndarray, after: np.ndarray, image_size: tuple[int, int]) -> np.ndarray:
    """The 2x3 matrix that takes one frame's pixels to the next one's, from their sketches.

    It is the identity when the frames are featureless or unrelated.
    """
    extent = complex(*image_size) / max(image_size)
    turn, shift, correlation = 1 + 0j, 0j, 0.0
    for stride in STRIDES:
        turn, shift, correlation = _refine(_shrink(before, stride), _shrink(after, stride), extent, turn, shift)
    if not (correlation >= LEAST_CORRELATION and abs(turn - 1) < 0.3):
        return np.eye(2, 3)
    middle = complex(*image_size) / 2
    offset = middle - turn * middle + shift * max(image_size)
    return np.array([[turn.real, -turn.imag, offset.real], [turn.imag, turn.real, offset.imag]])


def _shrink(picture: np.ndarray, stride: int) -> np.ndarray:
    rows, columns = picture.shape
    return gaussian_filter(picture.reshape(rows // stride, stride, columns // stride, stride).mean(axis=(1, 3)), 0.7)


def _cells(picture: np.ndarray) -> np.ndarray:
    """A picture's pixels with one cell in each column."""
    rows, columns = picture.shape
    return picture.reshape(rows // CELL, CELL, columns // CELL, CELL).transpose(1, 3, 0, 2).reshape(CELL**2, -1)


def _refine(
    before: np.ndarray, after: np.ndarray, extent: complex, turn: complex, shift: complex
) -> tuple[complex, complex, float]:
    """Improve the motion ``turn * point + shift``, and say how well the pictures then correlate.

    Points are complex numbers, counted from the middle of a picture whose width and height are those of ``extent``.
    """
    rows, columns = before.shape
    pixel_width, pixel_height = extent.real / columns, extent.imag / rows
    y, x = np.indices(before.shape) + 0.5
    points = _cells(x * pixel_width + 1j * y * pixel_height - extent / 2)
    down, across = map(_cells, np.gradient(before, pixel_height, pixel_width))
    spin = (across + 1j * down) * points.conj()
    effects = np.stack([across, down, spin.real, spin.imag, _cells(before)])  # of shift, zoom, turn and gain
    effects -= effects.mean(axis=1, keepdims=True)
    template, products = effects[-1], np.einsum("ipc,jpc->ijc", effects, effects)

    gain = 1.0
    for _ in range(MAX_STEPS):
        moved = turn * points + shift + extent / 2
        seen = map_coordinates(
            after, [moved.imag / pixel_height - 0.5, moved.real / pixel_width - 0.5], order=1, cval=np.nan
        )
        inside = ~np.isnan(seen).any(axis=0)
        seen = np.where(inside, seen - seen.mean(axis=0), 0)
        error = seen - gain * template
        weights = inside / (NOISE**2 + (error**2).mean(axis=0))
        step = np.linalg.solve(products @ weights + np.eye(5), np.einsum("ipc,pc->i", effects, error * weights))
        gain += step[4]
        turn /= 1 + complex(step[2], step[3])
        shift -= turn * complex(step[0], step[1])
        if np.abs(step[:4]).max() < 0.03 * pixel_width:
            break
    energy = (weights * seen**2).sum() * (weights * template**2).sum()
    return turn, shift, float((weights * seen * template).sum() / np.sqrt(energy + 1))
