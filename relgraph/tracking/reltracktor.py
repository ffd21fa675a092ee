"""The default RelTracktor: the relation tracker with eyes."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from relgraph.boxes import iou
from relgraph.detection.faster_rcnn import Detector, suppress
from relgraph.detection.loading import require_faster_rcnn
from relgraph.motion.kalman import decode
from relgraph.tracking import motion
from relgraph.tracking.detections import Detections
from relgraph.tracking.frame_features import FeatureExtractor, FrameFeatures
from relgraph.tracking.relation import RelationTracker
from relgraph.tracking.result import Tracks
from relgraph.tracking.settings import check_range
from relgraph.tracking.stream import Frame

PROPOSING_SECONDS = 1.0  # for so long, a hidden track asks the detector to look where it is expected
SAME_PERSON = 0.5  # of boxes that overlap by more than this, one is kept
AGREEMENT = 0.65  # and those that overlap it by more than this vote on where it is


class RelTracktor(RelationTracker):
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
        keep_score: The head's score under which a box is ignored.
        settings: Those of :class:`~relgraph.tracking.relation.RelationTracker`, such as ``model``.
    """

    needs_images = True
    appearance_weight, appearance_limits = 40, (-10, 5)

    def __init__(
        self,
        detector: Detector | None = None,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        start_score: float = 0.95,
        public_start_score: float = 0.6,
        keep_score: float = 0.5,
        **settings: Any,
    ) -> None:
        check_range(0, 1, start_score=start_score, public_start_score=public_start_score, keep_score=keep_score)
        self.start_score, self.public_start_score, self.keep_score = start_score, public_start_score, keep_score
        self.detector = require_faster_rcnn(detector)
        super().__init__(frame_rate, image_size, **settings)

    def reset(self) -> None:
        super().reset()
        self.extractor = FeatureExtractor()

    @torch.inference_mode()
    def _step(self, frame: Frame) -> Tracks:
        sight = self.extractor.extract(frame.image, self.detector)
        self.stream.image_size = sight.features.image_size
        self._predict(frame.seconds, sight.warp if frame.warp is None else frame.warp)
        candidates, self.may_start = self._regress(sight, frame.detections)
        self.stream.scores.observe(candidates.scores)
        self.looks = sight.describe(candidates.boxes)
        self._associate(candidates, frame.seconds)
        return self._conclude(frame.seconds)

    def _propose(self) -> Detections:
        """The boxes where the model expects the people that it has lately seen."""
        tracks, unit = self.tracks, motion.units(self.tracks)
        hypotheses = torch.from_numpy(motion.hypotheses(tracks, unit)).float()
        offsets, _ = self.model.expect(torch.from_numpy(tracks.outlook), hypotheses)
        boxes = decode(motion.origins(tracks) + unit * offsets.numpy())
        proposals = Detections(boxes, np.zeros(len(tracks)), tracks.label, np.full(len(tracks), -1))
        return proposals[(tracks.id > 0) & (tracks.gap <= PROPOSING_SECONDS)]

    def _regress(self, sight: FrameFeatures, public: Detections | None) -> tuple[Detections, np.ndarray]:
        """One box for each person whom the head sees, and whether that box may start a track."""
        given = Detections.unlabelled(self.detector.propose(sight.features)) if public is None else public
        asked = Detections.concatenate(given, self._propose())
        boxes, scores, _ = self.detector.regress(sight.features, asked.boxes)
        is_given = np.arange(len(asked)) < len(given)
        if public is not None:  # two detectors agree on a person more precisely than either finds one
            boxes[is_given] = (public.boxes + boxes[is_given]) / 2
        seen = replace(asked, boxes=boxes, scores=scores)
        good = seen.usable() & (scores >= self.keep_score)
        seen, is_given = seen[good], is_given[good]

        best = suppress(seen.boxes, seen.scores + (seen.rows >= 0), SAME_PERSON)
        votes = (iou(seen.boxes[best, None], seen.boxes) > AGREEMENT) * seen.scores**2
        merged = replace(seen[best], boxes=votes @ seen.boxes / votes.sum(axis=1, keepdims=True))
        confident = merged.scores >= (self.start_score if public is None else self.public_start_score)
        return merged, confident & (votes[:, is_given] > 0).any(axis=1)

    def _newcomers(self, detections: Detections, matched: np.ndarray) -> np.ndarray:
        left = super()._newcomers(detections, matched)
        return left[self.may_start[left]]
