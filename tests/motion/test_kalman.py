import numpy as np
import pytest

from relgraph.motion.kalman import POSITION, VELOCITY, KalmanFilter, decode, encode, warp_points, warp_states

BOXES = np.array([[100.0, 100, 150, 230], [-20, 5, 10, 45]])


class TextbookFilter:
    """One box, with 8x8 matrices."""

    def __init__(self, model, point):
        self.model, self.x = model, np.r_[point, np.zeros(4)]
        self.P = np.diag(np.r_[np.ones(4), np.full(4, model.initial_speed)])

    def predict(self, t):
        model, one = self.model, np.eye(4)
        F = np.block([[one, t * one], [0 * one, np.exp(-t * model.damping) * one]])
        Q = np.kron([[t**3 / 3, t**2 / 2], [t**2 / 2, t]], model.acceleration * one)
        Q += np.kron([[t, 0], [0, 0]], model.diffusion * one)
        self.x, self.P = F @ self.x, F @ self.P @ F.T + Q

    def correct(self, z):
        H = np.eye(4, 8)
        K = self.P @ H.T @ np.linalg.inv(H @ self.P @ H.T + np.eye(4))
        self.x, self.P = self.x + K @ (z - H @ self.x), (np.eye(8) - K @ H) @ self.P

    def state(self):
        return [self.x[:4], self.x[4:], np.diag(self.P)[:4], np.diag(self.P, 4), np.diag(self.P)[4:]]


@pytest.mark.parametrize("model", [KalmanFilter(), KalmanFilter(*np.random.default_rng(0).uniform(0.1, 9, (4, 4)))])
def test_equals_the_matrix_form_with_uneven_steps_and_misses(model):
    random = np.random.default_rng(1)
    points = random.normal(size=(3, 4))
    states, oracles = model.start(points), [TextbookFilter(model, point) for point in points]
    for seconds in random.uniform(0.01, 0.5, 30):
        rows = np.flatnonzero(random.random(3) < 0.6)
        measured = random.normal(size=(len(rows), 4))
        model.predict(states, seconds)
        model.correct(states, rows, measured)
        for oracle in oracles:
            oracle.predict(seconds)
        for row, point in zip(rows, measured, strict=True):
            oracles[row].correct(point)
        np.testing.assert_allclose(states, [oracle.state() for oracle in oracles], atol=1e-9)


def test_each_row_may_have_its_own_time_and_two_steps_equal_one():
    model = KalmanFilter()
    at_once = model.start(encode(BOXES))
    at_once[:, VELOCITY] = 3
    stepwise = at_once.copy()
    model.predict(at_once, np.array([[0.2], [0.7]]))
    model.predict(stepwise, 0.2)
    model.predict(stepwise[1:], 0.5)
    np.testing.assert_allclose(at_once, stepwise)


def test_encoding_and_its_inverse():
    np.testing.assert_allclose(encode(BOXES)[0], [125, 165, np.log(50), np.log(130)])
    np.testing.assert_allclose(decode(encode(BOXES)), BOXES)


def test_a_warp_zooms_and_shifts_boxes_and_turns_velocities():
    zoomed = warp_points(encode(BOXES), np.array([[2.0, 0, 10], [0, 2, -5]]))
    np.testing.assert_allclose(decode(zoomed), 2 * BOXES + [10, -5, 10, -5])
    states = KalmanFilter().start(encode(BOXES))
    states[:, VELOCITY] = [3, 0, 1, 1]
    warp_states(states, np.array([[0.0, -1, 7], [1, 0, 0]]))
    np.testing.assert_allclose(states[0, POSITION, :2], [-158, 125])
    np.testing.assert_allclose(states[0, VELOCITY], [0, 3, 1, 1])
