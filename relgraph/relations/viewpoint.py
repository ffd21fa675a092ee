"""What a stream's boxes give away about the camera's angle and their own noise, so that neither needs a setting."""

from typing import NamedTuple

import numpy as np

from relgraph.relations.moments import MOMENT

MEMORY = 30.0  # seconds
USUAL_DISTANCE = 12  # from a camera to the people it watches, in body heights
USUAL_GROWTH = 0.25  # assumed until people have been seen at several depths


class View(NamedTuple):
    """How much more ground a pixel covers up the image than across it, how unsteady the boxes are, and how tall."""

    depth: float
    jitter: float
    height: float

    @property
    def features(self) -> np.ndarray:
        """The first two, on the network's scale."""
        return np.log([self.depth / 2.5, 7 * self.jitter + 0.1])


class Viewpoint:
    """Boxes grow down the image by a person's height over the camera's, and a low camera foreshortens the ground."""

    def __init__(self) -> None:
        self.sums = np.zeros(7)

    def update(self, feet: np.ndarray, height: np.ndarray, jerk: np.ndarray) -> View:
        """Take in the bottom, the height and the change of velocity (NaN if unknown) of one moment's boxes."""
        self.sums *= 1 - MOMENT / MEMORY
        self.sums[:5] += np.sum([np.ones_like(feet), feet, height, feet**2, feet * height], axis=1)
        known = ~np.isnan(jerk[:, 0])
        if known.sum() > 1:
            own = jerk[known] - np.median(jerk[known], axis=0)  # what everyone shares is the camera's
            self.sums[5:] += (np.abs(own) / height[known, None]).sum(), known.sum() - 1
        mean_feet, mean_height, square, product = self.sums[1:5] / self.sums[0]
        prior = 0.01 * mean_height**2
        growth = (product - mean_feet * mean_height + prior * USUAL_GROWTH) / (square - mean_feet**2 + prior)
        return View(min(max(USUAL_DISTANCE * growth, 1), 7), (self.sums[5] + 0.5) / (self.sums[6] + 3), mean_height)
