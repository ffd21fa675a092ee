"""Every named feature against its plain formula, in the last frame of a scene whose matches are given."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy import arcsinh, log, log1p

from relgraph import RelationTracker
from relgraph.boxes import area, intersection, iou
from relgraph.motion.kalman import KalmanFilter, decode, encode
from relgraph.nn.features import CAMERA, EDGE, NODE, PAIR, by_name
from relgraph.tracking.relation import motion
from relgraph.tracking.relation.engine import Observation, Passage

RATE, SIZE, FRAMES = 10, (640, 480), 9
STARTS = np.array(
    [[20.0, 100, 70, 230], [45, 110, 105, 250], [130, 100, 180, 220], [150, 90, 190, 200], [500, 300, 560, 470]]
)
PACES = np.tile([[3, 0], [2, 1], [-2, 0], [1, 1], [0, 0]], 2)
FILTERS = KalmanFilter(motion.ACCELERATION, motion.DIFFUSION, motion.DAMPING, motion.INITIAL_SPEED)


def shown(frame):
    """Object 2 is hidden in the last two frames, 3 in the one before last, and 4 comes in the last."""
    return [0, 1] + [2] * (frame < 7) + [3] * (frame != 7) + [4] * (frame == 8)


def play(camera=0):
    rng, tracker, frames = (
        np.random.default_rng(0),
        RelationTracker(RATE, SIZE, debut_threshold=0, report_threshold=0),
        [],
    )
    engine, memory, looks = tracker.engine, tracker.memory, rng.normal(size=(5, 8))
    if not camera:
        tracker.model.camera[-1].bias.data[:] = -1e3
    for number in range(FRAMES):
        objects = np.array(shown(number))
        boxes = (STARTS + number * PACES + rng.normal(0, 1, (5, 4)))[objects] + camera * (number == 8) * np.array(
            [1, 0, 1, 0]
        )
        classes = np.where((objects == 3) | ((objects == 1) & (number >= 7)), 2, 1)
        embeddings = looks[objects] + rng.normal(0, 0.4, (len(objects), 8))
        frame = memory.stream.accept(
            memory.stream.check(boxes, rng.uniform(0.2, 0.95, len(boxes)), classes, embeddings=embeddings)
        )
        before = SimpleNamespace(tracks=memory.stream.tracks.records.copy(), scene=memory.scene.records[0].copy())
        before.looks, before.statistics = memory.appearance.embedding.copy(), memory.appearance.statistics.copy()

        def told(candidates, objects=objects):
            return np.array(
                [objects.tolist().index(row) if row in objects else -1 for row in range(len(candidates.tracks))], int
            )

        found = frame.detections
        step = engine.update(
            engine.predict([memory], [Passage(1 / RATE)]), [Observation(found, found.embeddings)], told
        )
        beliefs = np.append(before.tracks["belief"], 0)[step.origins]  # which the features of this frame saw
        frames.append(SimpleNamespace(objects=objects, found=found, step=step, before=before, beliefs=beliefs))
    return frames


@pytest.fixture(scope="module")
def frames():
    return play()


def score_features(frames, number):
    """The ``score`` and ``score_context`` of a frame's detections."""
    scores, classes = (
        np.concatenate([getattr(each.found, name) for each in frames[: number + 1]]) for name in ("scores", "classes")
    )

    def odds(level):
        return log((level + 0.01) / (1.005 - level)) / 3

    rows = []
    for score, label in zip(frames[number].found.scores, frames[number].found.classes, strict=True):
        known = np.sort(scores[classes == label])
        best, usual = max(known[-1], 0.5), known[len(known) * 4 // 5]
        rank = (known < score).mean() + (known <= score).mean() - 1
        rows.append([rank, 2 * score / best - 1, odds(score / best), 2 * known.mean() / best - 1, 1])
        rows[-1] += [2 * score - 1, odds(score), odds(usual / best), 4 * (known < usual / 2).mean(), len(known) ** -0.5]
    return np.array(rows)


def follow(frames, own, stop=FRAMES):
    """One object's filters and running means, by a plain loop."""
    track = SimpleNamespace(
        state=None, jitter=np.zeros(4), strain=np.zeros(2), mean_seen=0.0, scores=[], gap=0.0, age=0.0
    )
    for number, frame in enumerate(frames[:stop]):
        row = np.flatnonzero(frame.objects == own)
        if track.state is not None:
            FILTERS.predict(track.state, 1 / RATE)
            track.gap, track.age, track.innovation = track.gap + 1 / RATE, track.age + 1 / RATE, np.zeros(4)
            track.mean_seen += 0.2 * (2 * len(row) - 1 - track.mean_seen)
        if len(row):
            track.last, track.gap = encode(frame.found.boxes[row[0]]), 0.0
            track.scores.append(score_features(frames, number)[row[0]])
            if track.state is None:
                track.state, track.innovation = FILTERS.start(np.tile(track.last, (1, 3, 1))), np.zeros(4)
                continue
            origin = track.state[0, 0, 2]
            track.innovation = (track.last - origin) / [*np.exp(origin[2:]), 1, 1]
            track.jitter += (np.abs(track.innovation) - track.jitter) / len(track.scores)
            away = np.abs(track.last - track.state[0, 0, 0])[:2] / np.exp(origin[2:])
            track.strain += (away - track.strain) / len(track.scores)
            FILTERS.correct(track.state, np.array([0]), track.last[None, None])
    return track


def standing(frames, own):
    track = follow(frames, own)
    return round(track.age, 6), np.mean(track.scores, axis=0)[1]


def unrest(frames):
    """From each pair of settled tracks in each frame."""
    own, shared = np.zeros((2, 3))
    for frame in frames:
        tracks, scale = frame.step.tracks, frame.step.scenes["scale"][0] / 100
        settled = (tracks["streak"] >= 3) & (tracks["age"] > 0.5)
        tracks = tracks[settled]
        swerves = scale * (tracks["filters"][:, 1, 1, :2] - tracks["filters"][:, 1, 0, :2])
        terms = frame.beliefs[settled, None] * np.column_stack([swerves, np.ones(len(tracks))])
        own += (sum(term**2 for term in terms) - own) / (4 * RATE)
        shared += (sum(a * b for a, b in permutations(terms, 2)) - shared) / (4 * RATE)
    variance = (own[:2] + 1e-3) / (own[2] + 0.01)
    in_common = shared[:2] / (shared[2] + 0.1) / variance
    return [*(arcsinh(15 * np.sqrt(variance)) - 1), *in_common.clip(-1, 1), arcsinh(own[2]) / 2]


def stature(frames, own):
    """From a ridge regression of the heights of all boxes so far on where their feet are."""
    feet, heights, weights = [], [], []
    for age, frame in enumerate(reversed(frames)):
        for track, belief in zip(frame.step.tracks, frame.beliefs, strict=True):
            _, top, _, foot = decode(track["filters"][0, 2])
            feet.append(foot)
            heights.append(foot - top)
            weights.append((track["streak"] > 0) * (1 - 1 / (1.5 * RATE)) ** age * (belief / (foot - top)) ** 2)
    means = np.average([feet, heights], axis=1, weights=weights)
    (spread, covariance), (_, height_spread) = np.cov([feet, heights], aweights=weights, ddof=0)
    slope = covariance / (spread + (0.05 * means[1]) ** 2)
    usual = np.hypot(np.sqrt((height_spread - slope * covariance) / (height_spread + means[1] ** 2)), 0.03)
    box = decode(frames[-1].step.tracks["filters"][own, 0, 2])
    excess = 1 - (means[1] + slope * (box[3] - means[0])) / (box[3] - box[1])
    return [arcsinh(3 * excess), arcsinh(excess / usual), 4 * usual]


def doubt(frames, own):
    step = frames[-1].step
    (tracks, rows), log_odds, row = step.candidates.pair_index, step.candidates.log_odds, step.matches[own]
    taken = log_odds[(tracks == own) & (rows == row)].sum()
    rivals = (tracks == own) & (rows != row), (tracks != own) & (rows == row)
    others = [0 if own not in (2, 4) else -30, *(log_odds[each].max(initial=-30) for each in rivals)]
    return (1 + (np.array(others) - taken) / 5).clip(0, 2)


def node(frames, own):
    track, step = follow(frames, own), frames[-1].step
    (positions, velocities), hits = track.state[0, :2], len(track.scores)
    unit, boxes = np.array([*np.exp(positions[2, 2:]), 1, 1]), decode(step.tracks["anchor"])
    heights = np.sort(np.concatenate([each.found.boxes[:, 3] - each.found.boxes[:, 1] for each in frames]))
    seen = np.isin(np.arange(5), shown(8)) & (np.arange(5) != own)
    overlaps, drift = arcsinh(3 * iou(boxes, boxes[own])) ** 2 / 2 * seen, step.tracks["drift"][own]
    covers = arcsinh(3 * intersection(boxes, boxes[own]) / area(boxes[own])) * seen
    seniors = [standing(frames, other) > standing(frames, own) for other in range(5)]
    return {
        "innovation": arcsinh(10 * track.innovation),
        "jitter": arcsinh(30 * track.jitter),
        "hypotheses": arcsinh(10 * (np.vstack([positions[:2], track.last]) - positions[2]) / unit),
        "drifts": arcsinh(10 * (drift[:, 0] + drift[:, 2]) / unit[:2]),
        "velocities": arcsinh(velocities / unit),
        "seen": own != 2,
        "gap": log1p(10 * 0.2 * (own == 2)) / 2,
        "age": log1p(10 * track.age) / 2,
        "novelty": hits**-0.5,
        "interval": log(30 / RATE),
        "stream_novelty": 1 / FRAMES,
        "height": log(unit[1] / heights[len(heights) // 2]),
        "aspect": log(2.5 * unit[0] / unit[1]),
        "returned": own in (3, 4),
        "size_known": 1,
        "borders": 1 - (np.append(boxes[own, :2], SIZE - boxes[own, 2:]) / np.tile(unit[:2], 2)).clip(-2, 1),
        "score": track.scores[-1][:5],
        "mean_score": np.mean(track.scores, axis=0)[:3],
        "mean_seen": track.mean_seen,
        "score_context": track.scores[-1][5:],
        "turnover": [0, arcsinh(20 * 0.1 / 5)],  # no new track has been judged yet, and one of four boxes is new
        "upheaval": [0, 3 / 5],
        "lost_with": 3 * 2 / 5 * (own == 2),  # two of four were lost at once
        "jolt": 0,
        "duplicate": [overlaps[seniors].max(initial=0), overlaps.max()],
        "hidden_behind": covers[boxes[:, 3] > boxes[own, 3]].max(initial=0),
        "class_doubt": 2 * 2 / 9 * (own == 1),
        "lifetime": log1p([track.age, step.tracks["credit"][own]]),
        "named": own != 4,
        "strain": arcsinh([20, 40] * track.strain),
        "unrest": unrest(frames),
        "stature": stature(frames, own),
        "doubt": doubt(frames, own),
    }


def edge(frames, sender, receiver):
    tracks, (theirs, own) = frames[-1].step.tracks, (follow(frames, row) for row in (sender, receiver))
    points, scale = tracks["anchor"][[sender, receiver]], frames[-1].step.scenes["scale"][0]
    (their_box, box), unit = decode(points), np.array([*np.exp(points[1, 2:]), 1, 1])
    distance = np.sqrt(scale * ((points[0, :2] - points[1, :2]) ** 2 / np.exp(points[:, 2:].min(0))).sum())
    return {
        "offset": arcsinh((points[0] - points[1]) / unit),
        "in_front": arcsinh(10 * (their_box[3] - box[3]) / unit[1]),
        "relative_velocity": arcsinh((theirs.state - own.state)[0, 1, 1, :2] / unit[:2]),
        "distance": arcsinh(distance / 10),
        "covers": arcsinh(3 * intersection(their_box, box) / area(box)),
        "covered": arcsinh(3 * intersection(their_box, box) / area(their_box)),
        "overlap": arcsinh(3 * iou(their_box, box)),
        "seniority": [
            1 if standing(frames, sender) > standing(frames, receiver) else -1,
            log(len(theirs.scores) / len(own.scores)) / 3,
        ],
        "other_class": (sender == 3) != (receiver == 3),
        "pace_apart": arcsinh(10 * np.abs(theirs.state - own.state)[0, 1, 0, :2].sum() / unit[1]),
        "succession": [theirs.age < own.gap, own.age < theirs.gap],
    }


def pair(frames, own, row):
    track, last, scores = follow(frames, own, FRAMES - 1), frames[-1], score_features(frames, FRAMES - 1)[row]
    FILTERS.predict(track.state, 1 / RATE)
    positions, (tracks, rows), box = track.state[0, 0], last.step.candidates.pair_index, last.found.boxes[row]
    unit, other_class = np.array([*np.exp(positions[2, 2:]), 1, 1]), last.found.classes[row] != (2 if own == 3 else 1)
    similarities = last.before.looks @ last.found.embeddings.T
    (matched, mean, variance), (unmatched, other_mean, other_variance) = last.before.statistics
    apart, above = mean - other_mean, similarities[own, row] - mean
    spread = np.sqrt(variance + (0.05 * apart) ** 2 + 1e-5)
    both = np.sqrt((spread**2 + other_variance) / 2)
    best = np.array([similarities[own, rows[tracks == own]].max(), similarities[tracks[rows == row], row].max()])
    return {
        "step": arcsinh(10 * np.abs(encode(box) - track.last) / unit),
        "overlaps": 2 * iou(decode(np.vstack([last.step.candidates.anchors[own], track.last, positions[:2]])), box),
        "score": scores[:3],
        "score_change": arcsinh(5 * np.abs(scores - track.scores[-1]))[:3],
        "score_deviation": (scores - np.mean(track.scores, axis=0))[:2],
        "gap": log1p(10 * track.gap + 1) / 2,
        "interval": log1p(1) / 2,
        "place": log1p(rows[tracks == own].tolist().index(row)),
        "probability": 2 * last.found.scores[row] - 1,
        "jolt": 0,
        "other_class": np.multiply(other_class, [1, log(2) * (own == 1)]),
        "appearance_known": 1 - (1 + np.array([matched, unmatched])) ** -0.5,
        "separation": log1p(apart / both),
        "similarity": [
            arcsinh(above / spread) / 2,
            arcsinh((above + apart / 2) * apart / both**2) / 2,
            above / (apart + both),
        ],
        "similarity_behind": arcsinh((best - similarities[own, row]) * apart / both**2) / 2,
        "track_hits": log1p(10 * len(track.scores) / RATE) / 2,
    } | incumbent(frames, own, row)


def incumbent(frames, own, row):
    """Objects 0 and 1 were seen in the frame before, and 2 and 3 were not."""
    candidates = frames[-1].step.candidates
    overlaps = iou(decode(candidates.anchors[:2]), frames[-1].found.boxes[row])
    if own < 2 or overlaps.max() < 0.2:
        return {"incumbent": np.zeros(4), "incumbent_apart": np.zeros(6)}
    lost, holder = (follow(frames, each, FRAMES - 1) for each in (own, overlaps.argmax()))
    for track in (lost, holder):
        FILTERS.predict(track.state, 1 / RATE)
    (position, velocity), (_, height) = holder.state[0, :2, 1], np.exp(holder.state[0, 0, 2, 2:])
    heading = (position - lost.last)[:2] / (lost.gap + 1 / RATE)
    paces = [5 * (velocity[:2] - other) / height for other in (lost.state[0, 1, 0, :2], heading)]
    return {
        "incumbent": [2 * overlaps.max(), 2 / np.sqrt(len(holder.scores)), 1, 0],
        "incumbent_apart": arcsinh(np.abs([*paces[0], *(10 * (position - lost.state[0, 0, 0])[2:]), *paces[1]])),
    }


def assert_columns(found, expected, name):
    assert len(found) > 3
    np.testing.assert_allclose(found, np.reshape([each[name] for each in expected], found.shape), atol=1e-4)


@pytest.mark.parametrize("name", NODE)
def test_node(frames, name):
    assert_columns(by_name(frames[-1].step.graph.x, NODE)[name], [node(frames, own) for own in range(5)], name)


@pytest.mark.parametrize("name", EDGE)
def test_edge(frames, name):
    graph = frames[-1].step.graph
    assert_columns(
        by_name(graph.edge_attr, EDGE)[name], [edge(frames, *ends) for ends in graph.edge_index.T.tolist()], name
    )


@pytest.mark.parametrize("name", PAIR)
def test_pair(frames, name):
    inputs = frames[-1].step.candidates.inputs
    assert_columns(
        by_name(torch.from_numpy(inputs.pair_attr), PAIR)[name],
        [pair(frames, *ends) for ends in inputs.pair_index.T.tolist()],
        name,
    )


def test_the_appearance_statistics_are_those_of_the_pairs_so_far(frames):
    sides = ([], [])
    for frame in frames[1:-1]:
        for own, row in frame.step.candidates.pair_index.T:
            sides[int(frame.objects[row] != own)].append(frame.before.looks[own] @ frame.found.embeddings[row])
    np.testing.assert_allclose(
        frames[-1].before.statistics, [[len(side), np.mean(side), np.var(side)] for side in sides], atol=1e-5
    )


def test_a_hidden_track_sums_the_corrections_of_the_scene(frames):
    expected = 0
    for frame in frames[-2:]:
        tracks = frame.step.tracks
        weights = (tracks["streak"] >= 3) * np.minimum(3 * tracks["credit"], 1) / np.exp(tracks["filters"][:, 0, 2, 3])
        expected = expected + weights @ tracks["correction"][:, 1] / weights.sum()
    np.testing.assert_allclose(tracks["drift"][2, motion.SCENE, 1], expected, atol=1e-3)


def test_matching_takes_the_edges_of_the_last_frame(frames):
    graph, inputs = frames[-2].step.graph, frames[-1].step.candidates.inputs
    assert np.array_equal(inputs.edge_index, graph.edge_index) and np.array_equal(inputs.edge_attr, graph.edge_attr)


@pytest.fixture(scope="module")
def jolted():
    return play(camera=-60)[-1]


@pytest.mark.parametrize("name", CAMERA)
def test_camera(jolted, name):
    proposals, scene = jolted.step.candidates.camera, jolted.before.scene
    (own,), (moved,), tracks = proposals.features, proposals.motions, jolted.before.tracks[:2]
    anchors, found, weights = (
        proposals.anchors[:2],
        encode(jolted.found.boxes),
        tracks["belief"] * (1 - 0.5 / tracks["hits"]),
    )

    def fit(zoom, x, y):
        errors = (found - (anchors * [zoom, zoom, 1, 1] + [x, y, 0, log(zoom)])[:, None]) / [0.3, 0.15, np.inf, 0.15]
        errors[..., :2] /= zoom * np.exp(anchors[:, None, 2:])
        return weights @ (1 / (1 + (errors**2).sum(2).min(1) ** 2)) / weights.sum()

    before, after = fit(1, 0, 0), fit(*moved)
    shift = np.abs((moved[0] - 1) * anchors[:, :2].mean(0) + moved[1:]) / np.exp(anchors[:, 3]).mean()
    expected = {
        "fit": [4 * before - 2, 4 * after - 2],
        "usual_fit": 4 * scene["usual_fit"] - 2,
        "usual_gain": 8 * scene["usual_gain"],
        "evidence": (after - before) * np.sqrt(weights.sum()),
        "support": log(weights.sum()),
        "density": log(4 / 2),
        "interval": 0,
        "novelty": 2 / 8,
        "jitter": log(0.1 + 10 * tracks["jitter"][:, 0].mean()),
        "shift": log1p(10 * shift),
        "zoom": log1p(30 * abs(moved[0] - 1)),
    }
    np.testing.assert_allclose(own[name], expected[name], atol=1e-4)
    assert shift[0] == pytest.approx(60 / 135, abs=0.03)
