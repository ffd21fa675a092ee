"""What a person looks like, whichever detector found them: colour histograms of a few stripes of the box."""

import numpy as np

from relgraph.appearance.embeddings import unit

STRIPES = 4
BRIGHTNESS_BINS, HUE_BINS = 6, 4
LENGTH = STRIPES * BRIGHTNESS_BINS * HUE_BINS**2

# Where a box is sampled, as shares of its height and width. The middle columns hold the least background.
_DOWN, _ACROSS = np.linspace(0.1, 0.93, 6 * STRIPES), np.linspace(0.15, 0.85, 8)
_COLUMN_WEIGHTS = np.exp(-0.5 * ((_ACROSS - 0.5) / 0.22) ** 2).astype(np.float32)
_LOGARITHM = np.log1p(np.arange(256, dtype=np.float32) / 16)  # in which a change of light leaves hues alone


def describe(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Descriptors ``(N, LENGTH)`` of corners in an RGB ``uint8`` image's own pixels.

    They have unit length, so a dot product is a similarity from 0 to 1. A box outside the image gets zeros.
    """
    height, width = image.shape[:2]
    left, top, right, bottom = boxes.T[..., None]
    y, x = (top + _DOWN * (bottom - top))[:, :, None], (left + _ACROSS * (right - left))[:, None]
    weights = ((y >= 0) & (y < height) & (x >= 0) & (x < width)) * _COLUMN_WEIGHTS
    pixels = image[y.clip(0, height - 1).astype(int), x.clip(0, width - 1).astype(int)]

    shape = (len(boxes), STRIPES, _DOWN.size * _ACROSS.size // STRIPES)
    red, green, blue = np.moveaxis(_LOGARITHM[pixels], -1, 0).reshape(3, *shape)
    brightness = _soft_bins((red + green + blue) / (3 * _LOGARITHM[-1]), BRIGHTNESS_BINS) * weights.reshape(*shape, 1)
    redness, yellowness = (
        _soft_bins(0.5 + 0.5 * np.tanh(contrast / 0.4), HUE_BINS)
        for contrast in (red - green, (red + green) / 2 - blue)
    )
    hue = (redness[..., None] * yellowness[..., None, :]).reshape(*shape, HUE_BINS**2)
    return unit(np.sqrt(brightness.swapaxes(2, 3) @ hue).reshape(len(boxes), LENGTH))


def _soft_bins(values: np.ndarray, count: int) -> np.ndarray:
    """Share each value from 0 to 1 between its two nearest bins."""
    return np.maximum(0, 1 - np.abs(values[..., None] * (count - 1) - np.arange(count, dtype=np.float32)))
