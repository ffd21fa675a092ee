"""What the tracked objects look like now and then, noted while a recording's frames pass."""

from typing import Any

import numpy as np

from relgraph.appearance.histograms import LENGTH
from relgraph.tracking.picture import glance
from relgraph.tracking.run import Frames

RATE = 3.0  # a second. An hour of 50 people then takes 0.4 GB.


class Glimpses:
    """The colour histograms of some rows of the table that the frames' tracks are joined to."""

    def __init__(self, frame_rate: float) -> None:
        self.every = max(round(frame_rate / RATE), 1)
        self.rows, self.embeddings = [np.zeros(0, np.int64)], [np.zeros((0, LENGTH), np.float16)]

    def watch(self, frames: Frames) -> Frames:
        """Pass the frames on."""
        count = 0
        for number, image, tracks in frames:
            seen = np.flatnonzero(tracks.visibility != 0)
            looks = None
            if image is not None and len(seen) and number % self.every == 0:
                looks = (getattr(image, "picture", None) or glance(image)).describe(tracks.boxes[seen])
            yield number, image, tracks
            if looks is not None:  # only now, since an interrupt may keep a frame from being joined
                self.rows.append(count + seen)
                self.embeddings.append(looks.astype(np.float16))
            count += len(tracks)

    def arguments(self) -> dict[str, Any]:
        """Those of :func:`~relgraph.tracking.linking.link_tracks`."""
        return {"embeddings": np.concatenate(self.embeddings), "embedded_rows": np.concatenate(self.rows)}
