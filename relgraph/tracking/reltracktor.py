"""The default RelTracktor: a Faster R-CNN that takes the engine's proposals."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch_geometric.data import Data

from relgraph.boxes import iou
from relgraph.detection.faster_rcnn import Detector, Features, suppress
from relgraph.detection.loading import require_faster_rcnn
from relgraph.tracking.base import OnlineTracker
from relgraph.tracking.detections import Detections
from relgraph.tracking.frame_features import extract
from relgraph.tracking.relation.engine import Engine, Observation, Passage, Prediction
from relgraph.tracking.relation.memory import Memory, load_memories, save_memories
from relgraph.tracking.relation.records import COLUMNS
from relgraph.tracking.result import Tracks
from relgraph.tracking.scores import MIN_SCORE
from relgraph.tracking.settings import check_range
from relgraph.tracking.stream import Frame

PROPOSING_SECONDS = 1.0  # for so long, a hidden track asks the detector to look where it is expected
SAME_PERSON = 0.5  # of boxes that overlap by more than this, one is kept
AGREEMENT = 0.65  # and those that overlap it by more than this vote on where it is


class RelTracktor(OnlineTracker):
    """Tracking by regression with any Faster R-CNN, in which the relation model proposes, bridges and relinks.

    Each track proposes the box where the model expects it, and the detector's head refines that box along with the
    detections. The model then matches, helped by appearance, and carries the tracks that the head cannot see. Boxes
    passed to ``update`` are public detections, and only they start tracks. Without them the detector finds its own.

    Args:
        detector: A Faster R-CNN. By default the compact one.
        frame_rate: Frames a second.
        image_size: Not needed, since the frames tell it.
        start_score: The head's score at which one of the detector's own boxes starts a track.
        public_start_score: The same for a public detection, which another detector has vouched for.
        keep_score: The head's score under which a box is left out.
        min_score: The floor of all trackers, here on the head's scores. It matters only above ``keep_score``.
        settings: Those of :class:`~relgraph.tracking.relation.RelationTracker`, such as ``model``.
    """

    needs_images = True

    def __init__(
        self,
        detector: Detector | None = None,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        start_score: float = 0.95,
        public_start_score: float = 0.6,
        keep_score: float = 0.5,
        min_score: float = MIN_SCORE,
        **settings: Any,
    ) -> None:
        check_range(0, 1, start_score=start_score, public_start_score=public_start_score, keep_score=keep_score)
        self.start_score, self.public_start_score, self.keep_score = start_score, public_start_score, keep_score
        self.detector, self.engine = require_faster_rcnn(detector), Engine(**settings)
        self.model = self.engine.model
        super().__init__(frame_rate, image_size, min_score)

    def reset(self) -> None:
        super().reset()
        self.memory = Memory(self.stream, self.model)

    @property
    def graph(self) -> Data:
        """The last frame's graph, as :attr:`RelationTracker.graph`."""
        return self.memory.graph()

    def save_state(self, path: str | Path) -> None:
        save_memories(path, type(self).__name__, self.model, {None: self.memory})

    def load_state(self, path: str | Path) -> None:
        (self.memory,) = load_memories(path, type(self).__name__, self.model, self.stream).values()
        self.stream = self.memory.stream

    def _columns(self) -> dict[str, Any]:
        return COLUMNS

    def _step(self, frame: Frame) -> Tracks:
        view = extract(frame.image, self.detector, self.memory.sketches)
        self.stream.image_size = view.features.image_size
        passage = Passage(frame.seconds, view.warp if frame.warp is None else frame.warp)
        prediction = self.engine.predict([self.memory], [passage])
        found, may_start = self._regress(view.features, frame.detections, self._propose(prediction))
        self.stream.scores.observe(found.scores)
        return self.engine.update(prediction, [Observation(found, view.describe(found.boxes), may_start)]).results[0]

    def _propose(self, prediction: Prediction) -> Detections:
        """The boxes where the model expects the people that it has lately seen."""
        tracks, boxes = prediction.tracks, self.engine.expected_boxes(prediction)
        proposals = Detections(boxes, np.zeros(len(tracks)), tracks["label"], np.full(len(tracks), -1))
        return proposals[tracks["alive"] & (tracks["id"] > 0) & (tracks["gap"] <= PROPOSING_SECONDS)]

    def _regress(
        self, features: Features, public: Detections | None, proposals: Detections
    ) -> tuple[Detections, np.ndarray]:
        """One box for each person whom the head sees, and whether that box may start a track."""
        given = Detections.unlabelled(self.detector.propose(features)) if public is None else public
        asked = Detections.concatenate(given, proposals)
        boxes, scores, _ = self.detector.regress(features, asked.boxes)
        is_given = np.arange(len(asked)) < len(given)
        if public is not None:  # two detectors agree on a person more precisely than either finds one
            boxes[is_given] = (public.boxes + boxes[is_given]) / 2
        seen = replace(asked, boxes=boxes, scores=scores)
        good = seen.usable() & (scores >= max(self.keep_score, self.min_score))
        seen, is_given = seen[good], is_given[good]

        best = suppress(seen.boxes, seen.scores + (seen.rows >= 0), SAME_PERSON)
        votes = (iou(seen.boxes[best, None], seen.boxes) > AGREEMENT) * seen.scores**2
        merged = replace(seen[best], boxes=votes @ seen.boxes / votes.sum(axis=1, keepdims=True))
        confident = merged.scores >= (self.start_score if public is None else self.public_start_score)
        return merged, confident & (votes[:, is_given] > 0).any(axis=1)
