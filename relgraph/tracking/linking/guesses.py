"""The boxes that a tracker predicted while it saw nothing. They are a hypothesis for the linker, and no evidence."""

from typing import NamedTuple

import numpy as np

from relgraph.motion.kalman import encode
from relgraph.tracking.linking.recording import Recording


class Guessed(NamedTuple):
    """Which of some places have a guess, and those guesses' points and levels."""

    rows: np.ndarray
    points: np.ndarray
    levels: np.ndarray


class Guesses:
    """Some predicted rows of a recording's table, by their identity and step."""

    def __init__(self, recording: Recording, rows: np.ndarray) -> None:
        table, self.stride = recording.table, 2 * recording.span.stop
        steps = np.rint(np.interp(table.frames[rows], *recording.clock[::-1])).astype(np.int64)
        on_time = recording.frames_of(steps) == table.frames[rows]
        self.table, self.scale, self.ids = table, recording.scale, np.unique(table.ids[rows])
        keys = self._keys(rows[on_time], steps[on_time])
        self.keys, self.rows = np.sort(keys), rows[on_time][keys.argsort()]

    def after(self, rows: np.ndarray, steps: np.ndarray, most: int) -> np.ndarray:
        """How many of the ``most`` steps after some seen boxes have a guess under their identities."""
        keys = self._keys(rows, steps)
        return self.keys.searchsorted(keys + min(most, self.stride // 2), "right") - self.keys.searchsorted(keys)

    def at(self, rows: np.ndarray, steps: np.ndarray) -> Guessed:
        """The guesses for these steps, under the identities of these seen boxes."""
        keys = self._keys(rows, steps)
        places = self.keys.searchsorted(keys)
        known = np.flatnonzero(places < self.keys.searchsorted(keys, "right"))
        found = self.rows[places[known]]
        scores = np.nan_to_num(self.table.scores[found], nan=self.scale.highest)
        return Guessed(known, encode(self.table.boxes[found]), self.scale.probabilities(scores))

    def _keys(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        ids = self.table.ids[rows]  # one that has no guess gets a number between the others'
        return (self.ids.searchsorted(ids) + self.ids.searchsorted(ids, "right")) * self.stride + steps
