"""A soft rule on distance, relative velocity and shared time. It is a feature that the group model weighs."""

import numpy as np

DISTANCE, PARTING = 0.9, 0.2  # the most that companions keep on average, in body heights and body heights a second
SHARE, MOMENTS = 0.6, 4  # the least that they spend together, of their time in view and in all


def motion_margins(distance: np.ndarray, parting: np.ndarray, jitter: np.ndarray) -> np.ndarray:
    """Log-odds, ``(P, 2)``, that pairs are near enough, and move enough alike. ``jitter`` is the view's feature."""
    near = 10 * np.log(DISTANCE / (distance + 1e-3))
    alike = 8 * (np.log(PARTING / (parting + 1e-3)) + 0.1 * _roughness(jitter))
    return np.column_stack([near, alike])


def time_margins(share: np.ndarray, moments: np.ndarray, jitter: np.ndarray) -> np.ndarray:
    """Log-odds, ``(P, 2)``, that pairs spend enough of their time together, and enough time in all."""
    return np.column_stack([16 * (share - SHARE * np.exp(-_roughness(jitter))), 4 * np.log(moments / MOMENTS)])


def _roughness(jitter: np.ndarray) -> np.ndarray:
    """Jittery tracks seem to part faster. They also break, and so share less time."""
    return np.maximum(jitter + 0.5, 0)
