import numpy as np
import pytest

from relgraph.data.table import BoxTable
from relgraph.training.camera_simulation import Camera, Walks


@pytest.fixture(scope="session")
def film():
    """Films straight walks, each given as the times and ground points (t, x, y) of its corners."""

    def film(paths, frame_rate=10) -> BoxTable:
        walks = Walks({person: np.array(path, float) for person, path in paths.items()}, [])
        return walks.project(Camera(7, 22), frame_rate)

    return film


@pytest.fixture(scope="session")
def street():
    """1 and 2 walk side by side, 3 passes them the other way, and 4 crosses their path."""
    return {
        1: [(0, -6, 0), (10, 6, 0)],
        2: [(0, -6, 0.7), (10, 6, 0.7)],
        3: [(0, 6, -0.8), (10, -6, -0.8)],
        4: [(1, 3, -5), (10, 3, 6)],
    }
