import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trackeval

from relgraph.data.boxfile import read_tracks, write_tracks
from relgraph.data.datasets import write_sequence
from relgraph.data.sequence import Sequence, open_truth
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.evaluation.events import event_log
from relgraph.evaluation.hota import VectorisedHOTA
from relgraph.evaluation.tracking import COUNTS, SHARES, evaluate

A = [100, 100, 150, 230]


def standing(frames, ids=1, box=A, **columns):
    return BoxTable.of(frames, [box] * len(frames), ids, **columns)


def score(truth, tracks, name="a", frames=range(1, 5)):
    return evaluate([Sequence(name, 30, frames, truth=truth)], {name: tracks})[name]


@pytest.mark.parametrize("benchmark", ["MOT17", "MOT20"])
def test_every_column_equals_trackeval_reading_our_files(tmp_path, benchmark):
    random, name = np.random.default_rng(0), f"{benchmark}-01"
    frames, ids = np.repeat(np.arange(1, 41), 12), np.tile(np.arange(12), 40)
    origins = random.uniform(0, 150, (12, 2))[ids] + random.normal(0, 1, (12, 2))[ids] * frames[:, None]
    boxes, classes = np.hstack([origins, origins + 60]), np.array([1] * 6 + [2, 3, 6, 7, 8, 12])[ids]
    truth = BoxTable.of(frames, boxes, ids, (classes == 1) & (ids > 0), classes)
    tracks = BoxTable.of(frames, boxes + random.normal(0, 5, boxes.shape), (ids + frames // 15) % 13, 1, 3, 0)
    write_sequence(Sequence(name, 30, range(1, 43), truth=truth[frames % 9 > 0]), tmp_path / "gt" / name)
    write_tracks(tmp_path / "ours" / f"{name}.txt", tracks[(random.random(480) < 0.8) & (frames % 6 > 0)])
    dataset = trackeval.datasets.MotChallenge2DBox(
        {"GT_FOLDER": str(tmp_path / "gt"), "TRACKERS_FOLDER": str(tmp_path), "TRACKERS_TO_EVAL": ["ours"]}
        | {"TRACKER_SUB_FOLDER": "", "SKIP_SPLIT_FOL": True, "BENCHMARK": benchmark, "SEQ_INFO": {name: 42}}
    )
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", name), "pedestrian")
    expected = {}
    for metric in (trackeval.metrics.HOTA, trackeval.metrics.CLEAR, trackeval.metrics.Identity):
        expected |= metric().eval_sequence(data)

    results = {name: read_tracks(tmp_path / "ours" / f"{name}.txt")}
    row = evaluate(open_truth(tmp_path / "gt"), results, per_threshold=True)[name]
    assert [row[column] for column in COUNTS] == [expected[column] for column in COUNTS]
    assert [row[column] for column in SHARES] == [round(100 * np.mean(expected[column]), 3) for column in SHARES]
    assert row["AssA@0.50"] == round(100 * expected["AssA"][9], 3)


@pytest.mark.parametrize("seed", range(20))
def test_hota_equals_trackevals_with_ties_empty_frames_and_overlaps_on_a_threshold(seed):
    random = np.random.default_rng(seed)
    ids = {side: [random.permutation(5)[: random.integers(4)] for _ in range(seed + 1)] for side in ("gt", "tracker")}
    data = {
        "similarity_scores": [random.integers(5, size=(len(a), len(b))) / 4 for a, b in zip(*ids.values(), strict=True)]
    }
    for side, frames in ids.items():
        distinct = np.unique(np.concatenate(frames))
        data[f"{side}_ids"] = [distinct.searchsorted(frame) for frame in frames]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(distinct), sum(map(len, frames))
    ours = VectorisedHOTA().eval_sequence(data)
    for field, expected in trackeval.metrics.HOTA().eval_sequence(data).items():
        np.testing.assert_allclose(ours[field], expected, err_msg=field)


@pytest.mark.parametrize(("name", "label", "false"), [("a", 7, 0), ("a", 3, 1), ("a", 6, 1), ("MOT20-01", 6, 0)])
def test_a_prediction_on_a_distractor_is_removed(name, label, false):
    truth = BoxTable.of(1, [A, [0, 0, 9, 9]], [1, 2], [0, 1], [label, 1])
    assert score(truth, standing([1]), name)["CLR_FP"] == false


def test_ground_truth_with_scores_is_not_emptied():
    assert score(standing([1, 2], scores=0.6), standing([1, 2], 2_000_000_000))["HOTA"] == 100


def test_an_empty_result_is_all_misses():
    row = score(standing([1, 2, 3]), standing([]))
    assert (row["CLR_FN"], row["HOTA"], row["MOTA"]) == (3, 0, 0)


def test_motp_is_the_mean_overlap():
    assert score(standing([1]), standing([1], box=[100, 100, 140, 230]))["MOTP"] == 80


@pytest.mark.parametrize(
    ("truth", "tracks", "frames", "message"),
    [
        (standing([1, 2]), standing([0, 1]), range(1, 3), "from 0, but the ground truth from 1"),
        (standing([0, 1]), standing([1, 2]), range(99), "from 1, but the ground truth from 0"),
        (standing([1, 2]), standing([3]), range(1, 3), "reach frame 3"),
        (standing([1, 2]), standing([1, 1]), range(1, 3), "appears twice"),
        (standing([1]), standing([1], box=[0.1, 0.1, 0.2, 0.4]), range(1, 3), "lie in 0-1"),
        (standing([1], scores=0), standing([1]), range(1, 3), "no box to score"),
        (standing([1]), standing([1] * 20_000, range(20_000)), range(1, 3), "20,001 identities"),
    ],
)
def test_what_cannot_be_scored_is_refused(truth, tracks, frames, message):
    with pytest.raises(InputError, match=message):
        score(truth, tracks, frames=frames)


def walking(frames, late=0, noise=0.0):
    boxes = np.add(A, 4.0 * np.array(frames)[:, None] * [1, 0, 1, 0])
    return BoxTable.of(np.add(frames, late), boxes + np.random.default_rng(0).normal(0, noise, boxes.shape), 1)


@pytest.mark.parametrize("late", [-1, 1, 300])
@pytest.mark.parametrize(("seen", "noise"), [(range(10, 90), 0), (range(13, 90), 1)])
def test_another_first_frame_is_found_by_the_boxes(late, seen, noise):
    with pytest.raises(InputError, match=f"different first frames; add {-late} to"):
        score(walking(range(10, 90)), walking(seen, late, noise), frames=range(1, 999))


def test_another_first_frame_is_found_in_boxes_that_stand_still_and_in_a_track_that_ends_early():
    for truth, tracks in (standing([5, 6, 7]), standing([4, 5, 6])), (walking(range(9, 50)), walking(range(12, 40), 1)):
        with pytest.raises(InputError, match="different first frames"):
            score(truth, tracks, frames=range(1, 99))


def test_tracks_that_start_late_end_early_or_lag_are_scored():
    truth = walking(range(10, 90))
    assert score(truth, walking(range(11, 89), noise=2), frames=range(1, 99))["CLR_FN"] == 2
    assert score(truth, walking(range(9, 89), late=1), frames=range(1, 99))["MOTA"] == 100


def test_the_event_log_says_who_was_switched_when():
    sequence = Sequence("a", 30, range(1, 6), truth=standing([1, 2, 3, 4]))
    log = event_log([sequence], {"a": standing([1, 3, 4, 5], [16777216, 16777217, 16777217, 9])})
    log = log[log["event"] != "ASCEND"]
    assert log["event"].tolist() == ["MATCH", "MISS", "SWITCH", "MATCH", "FP"]
    assert log.iloc[2].tolist() == ["a", 3, "SWITCH", 1, 16777217, 1]


@pytest.mark.skipif("RELGRAPH_DATA" not in os.environ, reason="needs MOT17 and MPNTrack's results")
def test_mpntrack_gets_its_published_scores():
    root = Path(os.environ["RELGRAPH_DATA"])
    results = {file.stem: read_tracks(file) for file in (root / "golden/MPNTrack").iterdir()}
    rows = evaluate(open_truth(root / "MOT17/train"), results, processes=2)
    for name, published in pd.read_csv(root / "golden/MPNTrack-scores.csv", index_col="seq").iterrows():
        expected = [*(100 * published[["HOTA___AUC", "IDF1", "MOTA"]]), published["IDSW"]]
        assert [rows[name][column] for column in ("HOTA", "IDF1", "MOTA", "IDSW")] == pytest.approx(expected, abs=1e-3)
