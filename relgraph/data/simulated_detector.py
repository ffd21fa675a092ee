"""Made-up detectors: each draw has its own misses, jitter, duplicates, clutter and scale of scores."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from relgraph.boxes import iou, to_centres, to_corners
from relgraph.data.simulated_embeddings import nearest_truth
from relgraph.data.table import BoxTable


class SimulatedDetector:
    """One random detector's view of a scene.

    Args:
        truth: The people, with their visibility.
        image_size: Width and height in pixels.
        frame_rate: Frames a second.
        rng: Draws the detector as well as its mistakes.
        skill: From 0 for a detector of the 2010s to 1 for a strong one; random by default.
    """

    def __init__(
        self,
        truth: BoxTable,
        image_size: tuple[float, float],
        frame_rate: float,
        rng: np.random.Generator,
        skill: float | None = None,
    ) -> None:
        self.truth, self.image_size, self.frame_rate, self.rng = truth, np.array(image_size), frame_rate, rng
        self.skill = rng.beta(1.4, 0.9) if skill is None else skill

    def detect(self) -> BoxTable:
        """Detections with scores in 0-1."""
        rng, truth = self.rng, self.truth
        if not len(truth):
            return truth
        quality = self.quality()
        people = replace(truth, boxes=self._misplace(quality), scores=quality)
        glimpsed = people[quality + self._noise(truth, 1, [0, 0.8, 0.6], 0.3)[:, 0] > rng.uniform(-2, 0)]
        found = BoxTable.concatenate([glimpsed, self._duplicates(people), self._lookalikes(people), self.clutter()])
        found = found[found.scores > rng.uniform(-4, 1)]
        if rng.random() < 0.3:
            found = replace(found, boxes=found.boxes.clip(0, np.tile(self.image_size, 2)))
        found = _suppress(found[(found.boxes[:, 2:] - found.boxes[:, :2]).min(1) > 1], self._by_skill(0.35, 0.75, 0.06))
        ceiling = rng.choice([1, rng.uniform(0.85, 0.98)])
        scores = ceiling * expit(found.scores * _log_uniform(rng, 0.7, 2.2) + rng.uniform(-0.5, 0.8))
        return BoxTable.of(found.frames, found.boxes, scores=scores)

    def trace(self, missed: np.ndarray | bool = False) -> BoxTable:
        """The true boxes with gaps, as labels or a made-up test would give them: little jitter, and no clutter."""
        rng, truth = self.rng, self.truth
        noise = self._noise(truth, 1, [0, 1, 0], 0.4)[:, 0] + max(rng.uniform(-2, 8), 0) * (truth.visibility - 1)
        boxes = _perturb(truth.boxes, rng.normal(0, max(0, rng.uniform(-0.025, 0.035)), truth.boxes.shape))
        own, now = self._noise(truth, 2, [1, 0, 0], 1), rng.normal(size=len(truth))
        scores = rng.uniform(0.6, 1) + max(0, rng.uniform(-0.1, 0.1)) * own[:, 0]
        scores = np.where(own[:, 1] > rng.uniform(0.2, 2), rng.uniform(0.25, 0.65), scores)  # real, though weak
        scores = (scores + max(0, rng.uniform(-0.05, 0.05)) * now).clip(0.16, 1)
        return BoxTable.of(truth.frames, boxes, scores=scores)[(noise > rng.uniform(-4, -1.5)) & np.logical_not(missed)]

    def flashes(self, found: BoxTable) -> BoxTable:
        """False boxes of one frame, some scored as high as the real ones."""
        rng, span = self.rng, np.ptp(found.frames) + 1
        models = found[rng.integers(len(found), size=rng.poisson(span * _log_uniform(rng, 0.05, 1)))]
        centres = to_centres(models.boxes) * np.exp(rng.normal(0, rng.uniform(0, 0.2), (len(models), 1)))
        centres[:, :2] = rng.uniform(0, self.image_size, (len(models), 2))
        frames, weakest = found.frames.min() + rng.integers(span, size=len(models)), rng.uniform(0.5, 1)
        return BoxTable.of(
            frames, to_corners(centres), scores=models.scores * weakest ** rng.uniform(rng.random(), 1, len(models))
        )

    def doubles(self, found: BoxTable) -> BoxTable:
        """A lasting second box on some or all objects, as from a detector without suppression."""
        rng = self.rng
        if rng.random() < 0.3:
            return found
        rows, overlaps = nearest_truth(found, self.truth)
        owners = self.truth.ids[rows[:, 0]]
        chosen = (overlaps[:, 0] > 0.5) & np.isin(owners, rng.choice(owners, rng.integers(1, 4)))
        copies = replace(found, ids=owners)[chosen]
        boxes = _perturb(copies.boxes, self._noise(copies, 4, [1, 0, rng.uniform(0, 0.4)], 1) * rng.uniform(0.01, 0.09))
        return BoxTable.of(copies.frames, boxes, scores=copies.scores * min(rng.uniform(0.5, 1.2), 1))

    def jostle(self, boxes: np.ndarray) -> np.ndarray:
        """Another detector's boxes, with a bias and a little jitter."""
        noise = self.rng.normal(0, 0.04, 4) * [0.3, 0.3, 1.5, 1] + self.rng.normal(
            0, self.rng.uniform(0, 0.02), boxes.shape
        )
        return _perturb(boxes, noise)

    def quality(self) -> np.ndarray:
        """The log-odds of each person's detection: lower when hidden or small, and slow to change."""
        rng, truth = self.rng, self.truth
        height = truth.boxes[:, 3] - truth.boxes[:, 1]
        hidden = (1 - truth.visibility) ** rng.uniform(1.2, 3)
        quality = self._by_skill(1.8, 4.2, 0.5) - self._by_skill(8.5, 4.5, 0.8) * hidden
        quality += rng.uniform(0, 2.5) * np.minimum(np.log(height / np.median(height)), 0.1)
        return quality + self._by_skill(1.5, 0.5, 0.1) * self._noise(truth, 1, [0.5, 0.7, 0.5], 0.5)[:, 0]

    def clutter(self) -> BoxTable:
        """False boxes, scored in log-odds: some flash up, and some stay on a lamp post for the whole scene."""
        rng, truth = self.rng, self.truth
        first, span = truth.frames.min(), np.ptp(truth.frames) + 1
        amount = len(truth) / span * _log_uniform(rng, 0.02, 0.6) * (1.3 - self.skill)
        lasting, brief = rng.poisson([amount * rng.uniform(0.3, 2), amount * span / 6])
        lengths = np.concatenate([rng.integers(span // 4, 2 * span + 1, lasting), rng.geometric(0.35, brief)])
        models = to_centres(truth.boxes[rng.integers(len(truth), size=len(lengths))])
        models[:, :2] += models[:, 3:] * rng.normal(0, [2, 0.4], (len(lengths), 2))
        models[:, 2:] *= np.exp(rng.normal(0, 0.3, (len(lengths), 1)) + rng.normal(0, 0.15, (len(lengths), 2)))

        ids = np.repeat(np.arange(len(lengths)), lengths)
        ticks = np.arange(len(ids)) - (lengths.cumsum() - lengths)[ids] + rng.integers(1 - lengths, span)[ids]
        inside = (ticks >= 0) & (ticks < span) & ((models[ids, :2] > 0) & (models[ids, :2] < self.image_size)).all(1)
        table = BoxTable.of(first + ticks[inside], to_corners(models)[ids[inside]], ids[inside])
        noise = self._noise(table, 5, [0.6, 0.6, 0.5], 0.6)
        boxes = _perturb(table.boxes, noise[:, 1:] * [1, 0.6, 1.3, 1] * _log_uniform(rng, 0.02, 0.1))
        return replace(table, boxes=boxes, scores=rng.uniform(-2.8, 0.2) + 1.2 * noise[:, 0])

    def _misplace(self, quality: np.ndarray) -> np.ndarray:
        """The true boxes, pulled towards an overlapping person and jittered, the more so when hard to see."""
        rng, truth = self.rng, self.truth
        boxes, hidden = truth.boxes.copy(), (1 - truth.visibility)[:, None]
        pull = (hidden * (rng.uniform(0, 0.25) + 0.2 * self._noise(truth, 1, [0, 0.9, 0.4], 0.25))).clip(0, 0.6)
        for rows in truth.rows_by_frame(np.unique(truth.frames)):
            overlap = iou(truth.boxes[rows, None], truth.boxes[rows]) - np.eye(len(rows))
            strength = pull[rows] * (2 * overlap.max(1, keepdims=True)).clip(0, 1)
            boxes[rows] += strength * (truth.boxes[rows[overlap.argmax(1)]] - truth.boxes[rows])
        size = np.exp(self._by_skill(np.log(0.1), np.log(0.022), 0.3)) * np.array([1, 0.45, 1.3, 0.75])
        size = size * (1 + rng.uniform(0.3, 2) * hidden + rng.uniform(0.5, 2.5) * expit(-quality)[:, None])
        noise = self._noise(truth, 4, [0.4, 0.7, rng.uniform(0.25, 0.7)], _log_uniform(rng, 0.08, 0.5))
        noise *= np.where(rng.random((len(truth), 1)) < 0.03, 2.5, 1)
        return _perturb(boxes, size * noise + rng.normal(0, 0.04 * (1.1 - self.skill), 4) * [0.3, 0.3, 2, 1])

    def _duplicates(self, people: BoxTable) -> BoxTable:
        """A second box on each person, such as the upper body, scored too low to be seen most of the time."""
        noise = self._noise(people, 5, [0.55, 0.65, 0.5], 0.3)
        boxes = _perturb(people.boxes, noise[:, 1:] * [0.25, 0.13, 0.25, 0.28])
        scores = np.minimum(self.rng.uniform(-5, -2.2) + 1.3 * noise[:, 0] + 1 - people.visibility, people.scores + 0.5)
        return replace(people, boxes=boxes, scores=scores)

    def _lookalikes(self, people: BoxTable) -> BoxTable:
        """Weak boxes that move as people do, like reflections and shadows: a smooth path is no proof of a person."""
        rng = self.rng
        ids = np.unique(people.ids)
        copies = people[np.isin(people.ids, ids[rng.random(len(ids)) < rng.uniform(-0.15, 0.5)])]
        place = self._noise(copies, 3, [1, 0, 0], 1)
        shift = place[:, :2] * [2, 0.4] * np.median(people.boxes[:, 3] - people.boxes[:, 1])
        noise = self._noise(copies, 5, [0.5, 0.7, 0.5], 0.4)
        boxes = _perturb(
            copies.boxes + np.tile(shift, 2), 0.05 * noise[:, 1:] + (place[:, 2:] / 4 - 0.3) * [0, 0, 1, 1]
        )
        copies = replace(copies, boxes=boxes, scores=rng.uniform(-3, -1) + 1.1 * noise[:, 0])
        return copies[np.all((boxes[:, 2:] > 0) & (boxes[:, :2] < self.image_size), axis=1)]

    def _noise(self, table: BoxTable, channels: int, mix: list[float], seconds: float) -> np.ndarray:
        """Noise for each row: a mix of a constant for its identity, a part that lasts for ``seconds``, and fresh."""
        if not len(table):
            return np.zeros((0, channels))
        ids, ticks = np.unique(table.ids, return_inverse=True)[1], table.frames - table.frames.min()
        memory = np.exp(-1 / (seconds * self.frame_rate))
        constant, start = self.rng.normal(size=(2, ids.max() + 1, channels))
        shocks = self.rng.normal(size=(ticks.max() + 1, *start.shape))
        lasting = lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0, zi=memory * start[None])[0]
        return (
            mix[0] * constant[ids] + mix[1] * lasting[ticks, ids] + mix[2] * self.rng.normal(size=(len(ids), channels))
        )

    def _by_skill(self, weak: float, strong: float, spread: float) -> float:
        return weak + (strong - weak) * self.skill + self.rng.normal(0, spread)


def _perturb(boxes: np.ndarray, noise: np.ndarray) -> np.ndarray:
    centres = to_centres(boxes)
    return to_corners(
        np.hstack([centres[:, :2] + centres[:, 2:] * noise[:, :2], centres[:, 2:] * np.exp(noise[:, 2:])])
    )


def _suppress(found: BoxTable, threshold: float) -> BoxTable:
    """Drop each box that overlaps a better one in its frame."""
    kept = np.ones(len(found), bool)
    for rows in found.rows_by_frame(np.unique(found.frames)):
        better = found.scores[rows] > found.scores[rows, None]
        kept[rows] = ~(better & (iou(found.boxes[rows, None], found.boxes[rows]) > threshold)).any(1)
    return found[kept]


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return np.exp(rng.uniform(np.log(low), np.log(high)))
