"""Offline tracking as a min-cost flow (Zhang, Li and Nevatia 2008)."""

import logging
from dataclasses import replace

import numpy as np
from scipy.special import logit

from relgraph.data.table import BoxTable
from relgraph.tracking.cadence import detector_runs
from relgraph.tracking.detections import Detections
from relgraph.tracking.flow.fragments import Ends, find_fragments, last_ends, transitions, without_camera_motion
from relgraph.tracking.flow.paths import Links, cheapest_paths
from relgraph.tracking.scores import MIN_SCORE, ScoreStatistics
from relgraph.tracking.settings import check_range
from relgraph.tracking.smoothing import smooth_boxes
from relgraph.tracking.stream import Counters, check_source, floor_notice

log = logging.getLogger(__name__)

DOUBT = 0.05  # no detection is more certain than this to be right or wrong, so all costs are finite


class FlowTracker:
    """Finds the most probable set of tracks for a whole sequence at once. It is offline: it looks ahead.

    Costs are negative log-probabilities. Detections that plainly follow each other are one node of the network.

    Args:
        frame_rate: Frames a second.
        image_size: Width and height in pixels. Not used.
        min_confidence: Boxes below this are ignored.
        even_confidence: The confidence at which a box is as likely a false alarm as not.
        entry_cost: For starting a track after the first frame.
        exit_cost: For ending one before the last frame.
        miss_cost: For each second that a track is missed.
        longest_gap: For how many seconds a track may be missed.
        smoothing: Over how many seconds each way a track's boxes are averaged. 0 keeps the detector's boxes.
        min_score: Boxes whose score, as a probability, is under this are ignored.

    Attributes:
        counters: Of the last sequence's boxes, those that were ``accepted``, ``dropped`` and ``ignored``.
    """

    def __init__(
        self,
        frame_rate: float = 30.0,
        image_size: tuple[int, int] | None = None,
        min_confidence: float = 0.3,
        even_confidence: float = 0.35,
        entry_cost: float = 7.0,
        exit_cost: float = 7.0,
        miss_cost: float = 1.0,
        longest_gap: float = 3.0,
        smoothing: float = 0.15,
        min_score: float = MIN_SCORE,
    ) -> None:
        check_source(frame_rate, image_size)
        check_range(0, 1, min_confidence=min_confidence, min_score=min_score)
        check_range(DOUBT, 1 - DOUBT, even_confidence=even_confidence)
        check_range(0, entry_cost=entry_cost, exit_cost=exit_cost, miss_cost=miss_cost)
        check_range(0, longest_gap=longest_gap, smoothing=smoothing)
        self.frame_rate, self.image_size = frame_rate, image_size
        self.min_confidence, self.even_confidence = min_confidence, even_confidence
        self.entry_cost, self.exit_cost, self.miss_cost = entry_cost, exit_cost, miss_cost
        self.longest_gap, self.smoothing = longest_gap, smoothing
        self.min_score, self.counters = min_score, Counters()

    def track(self, detections: BoxTable) -> BoxTable:
        """The detections that belong to a track, in order of frames, with identities from 1 and confidences."""
        boxes, frames = self._accept(detections), np.unique(detections.frames)
        runs, rate = detector_runs(frames, self.frame_rate)
        by_run = replace(boxes, frames=runs[frames.searchsorted(boxes.frames)])
        paths = self._paths(by_run, rate) if len(boxes) else np.zeros(0, np.int64)
        tracks, paths = boxes[paths >= 0], paths[paths >= 0]
        if len(detections) and not len(tracks):
            log.warning("no tracks: all %d boxes are unusable, or too weak or isolated to start one", len(detections))
        _, first_rows, numbers = np.unique(paths, return_index=True, return_inverse=True)
        ids = first_rows.argsort().argsort()[numbers] + 1
        tracks = BoxTable.of(tracks.frames, tracks.boxes, ids, tracks.scores, tracks.classes)
        return smooth_boxes(tracks, self.smoothing * self.frame_rate) if self.smoothing else tracks

    def _accept(self, table: BoxTable) -> BoxTable:
        """The boxes worth tracking, in order of frames, with confidences for scores."""
        detections = Detections(table.boxes, table.scores, table.classes, np.arange(len(table)))
        detections.check_format(accepted=0, dropped=0)
        rows = np.flatnonzero(detections.usable())
        rows = rows[np.argsort(table.frames[rows], kind="stable")]
        usable, statistics = table[rows], ScoreStatistics()
        statistics.observe(usable.scores)
        above = statistics.scale.probabilities(usable.scores) >= self.min_score
        self.counters = Counters(accepted=len(rows), dropped=len(table) - len(rows), ignored=int((~above).sum()))
        if 2 * self.counters.ignored > len(usable):
            log.warning(floor_notice(self.min_score))
        usable.scores[:] = statistics.confidences(usable.scores)
        return usable[above & (usable.scores >= self.min_confidence)]

    def _paths(self, boxes: BoxTable, rate: float) -> np.ndarray:
        """Each box's path through the network, or -1 for a false alarm. Frames count the detector's runs."""
        fragments = find_fragments(boxes)
        steady = without_camera_motion(boxes, fragments)
        tails = last_ends(steady, fragments, rate)
        heads = last_ends(steady[::-1], fragments[::-1], rate)
        false_alarm_odds = logit(self.even_confidence) - logit(boxes.scores.clip(DOUBT, 1 - DOUBT))
        entries = self.entry_cost * (heads.frames > boxes.frames[0])
        exits = self.exit_cost * (tails.frames < boxes.frames[-1])
        visits = np.bincount(fragments, false_alarm_odds)
        return cheapest_paths(entries, visits, exits, self._links(tails, heads, rate))[fragments]

    def _links(self, tails: Ends, heads: Ends, rate: float) -> Links:
        """The transitions that are cheaper than ending one track and starting another. No other can be in the flow."""
        blocks = []
        for earlier, later, motion_costs in transitions(tails, heads, rate, self.longest_gap):
            costs = motion_costs + self.miss_cost * (heads.frames[later] - tails.frames[earlier] - 1) / rate
            useful = costs < self.entry_cost + self.exit_cost
            blocks.append((earlier[useful], later[useful], costs[useful]))
        return Links(*map(np.concatenate, zip(*blocks, strict=True)))
