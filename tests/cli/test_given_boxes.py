"""Boxes that come with frames are trusted, and what is known of the video reaches the result and the overlay."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from relgraph.data.boxfile import read_tracks, write_tracks
from relgraph.data.crowd import simulate_crowd
from relgraph.data.datasets import write_sequence
from relgraph.data.result_info import ResultInfo
from relgraph.data.table import BoxTable
from relgraph.data.video import VideoFile, video_writer
from relgraph.nn.relation_model import RelationModel
from relgraph.tracking.base import OnlineTracker
from relgraph.viz import overlay
from tests.cli.test_track import folder, run  # noqa: F401


def film(times=(None,) * 20):
    """A video whose frames are as bright as ten times their index."""
    with video_writer("v.mp4", 10) as write:
        for index, seconds in enumerate(times):
            write(np.full((240, 320, 3), 10 * index, np.uint8), seconds)


def write_csv(frames, classes=("person", "car"), scale=1):
    rows = [
        (frame, *scale * np.array([130 + 80 * i + frame, 60, 170 + 80 * i + frame, 160]), 0.9 - i / 10, name)
        for frame in frames
        for i, name in enumerate(classes)
    ]
    pd.DataFrame(rows, columns=["frame", "x1", "y1", "x2", "y2", "score", "class"]).to_csv("b.csv", index=False)


def spy(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda self, *a, **k: calls.append((a, k)) or method(self, *a, **k))
    return calls


def test_all_classes_are_tracked_and_named(monkeypatch, capsys):
    film()
    write_csv(range(1, 21))
    labels = spy(monkeypatch, overlay._Pen, "label")
    assert run("track v.mp4 --out o --render detections=b.csv") == 0
    assert "tracker relation, model default, on the given" in capsys.readouterr().err
    tracks, info = read_tracks("o/v.txt"), ResultInfo.read("o/v.txt")
    last = tracks[tracks.frames == 20]
    assert [info.class_names[each] for each in last.classes] == ["person", "car"]
    np.testing.assert_allclose(
        last.boxes, [[150, 60, 190, 160], [230, 60, 270, 160]], atol=5
    )  # as the model refines them
    assert (info.frame_rate, info.image_size, info.frames, info.complete) == (10, (320, 240), range(1, 21), True)
    assert {arguments[1] for arguments, _ in labels[-3:]} == {"1 person", "2 car", "frame 20"}


def test_one_class_is_not_written_on_every_box(monkeypatch):
    write_csv(range(1, 9), ["car"])
    labels = spy(monkeypatch, overlay._Pen, "label")
    run("track b.csv --out o --render tracker=sort")
    assert labels[-2][0][1] == "1"


@pytest.mark.parametrize("first", [0, 1])
def test_boxes_meet_their_own_images_however_frames_are_numbered(monkeypatch, first):
    film()
    write_csv(range(first, first + 20), ["person"])
    frames = spy(monkeypatch, overlay.Overlay, "draw")
    assert run("track v.mp4 --out o --render detections=b.csv") == 0
    image, _, boxes = frames[10][0][:3]
    assert (round(image[0, 0, 0] / 10), boxes[0, 0]) == (10, pytest.approx(140 + first, abs=0.4))
    assert ResultInfo.read("o/v.txt").frames == range(first, first + 20)


def test_boxes_for_a_larger_copy_are_refused(capsys):
    film()
    write_csv(range(1, 21), scale=1.5)
    assert run("track v.mp4 --out o detections=b.csv") == 1
    assert "lie outside its 320x240 picture: if they were found in a larger" in capsys.readouterr().err


def test_a_mixed_folder_gets_the_right_tracker_for_each(capsys):
    crowd = simulate_crowd(frames=4).sequence
    car = BoxTable.of(range(1, 5), [[5, 5, 85, 45]] * 4, scores=0.9)
    write_sequence(replace(crowd, detections=car), "set/given")
    write_sequence(replace(crowd, detections=None), "set/own")
    assert run("track set --out o tracker.patience=2") == 0
    said = capsys.readouterr().err
    assert "tracker relation, model default, on the given" in said
    assert "tracker reltracktor, model default, detector compact, on its own" in said
    np.testing.assert_allclose(read_tracks("o/given.txt").boxes[-1], [5, 5, 85, 45], atol=1)
    assert len(set(read_tracks("o/own.txt").ids)) > 1


def test_uneven_times_reach_the_tracker_the_result_and_the_overlay(monkeypatch):
    times = np.cumsum([0, *[0.04, 0.2] * 5])
    film(times)
    write_csv(range(1, 12))
    updates = spy(monkeypatch, OnlineTracker, "update")
    assert run("track v.mp4 --out o detections=b.csv tracker=sort") == 0
    np.testing.assert_allclose([keywords["timestamp"] for _, keywords in updates], times)
    np.testing.assert_allclose(ResultInfo.read("o/v.txt").times, times)
    for tracker in ("sort", "flow"):
        assert run(f"track v.mp4 --out o --render detections=b.csv tracker={tracker}") == 0
        np.testing.assert_allclose(VideoFile.open("o/v.mp4").times, times)


@pytest.mark.parametrize("tracker", ["relation", "sort"])
def test_the_overlays_edges_come_from_the_chosen_model(monkeypatch, tracker):
    write_csv(range(1, 9), ["person", "person"])  # 80 px apart, which is a scaled distance of 12.6
    RelationModel.load("default").save("same.safetensors")
    short = RelationModel.load("default")
    short.d_th = 10
    short.save("short.safetensors")
    frames, edges = spy(monkeypatch, overlay.Overlay, "draw"), []
    for setting in ("model.weights=same.safetensors", "model.weights=short.safetensors", "model.d_th=10"):
        assert run(f"track b.csv --out o --render tracker={tracker} {setting}") == 0
        edges.append(len(list(frames[-1][0][4])))
    assert edges[0] > edges[1] == edges[2] == 0


def walkers(seconds):
    """Two people side by side, at a walking pace."""
    rows = [(frame, i, 50 + 70 * time, 100 + 12 * i) for frame, time in enumerate(seconds, 1) for i in (1, 2)]
    frames, ids, x, y = np.array(rows).T
    return BoxTable.of(frames, np.column_stack([x + 25 * ids, y, x + 25 * ids + 40, y + 100]), ids)


def test_relations_takes_the_rate_and_size_of_a_result(capsys):
    write_tracks("b.txt", walkers(np.arange(30) / 3))
    run("track b.txt --out o --fps 3")
    capsys.readouterr()
    assert run("relations o/b.txt --out kept") == 0
    assert "assuming" not in capsys.readouterr().err
    run("relations o/b.txt --out told --fps 3")
    for name in ("relations.csv", "groups.csv"):
        assert Path("kept", name).read_text() == Path("told", name).read_text()
    assert pd.read_csv("kept/groups.csv")["id"].tolist() == [1, 2]


def test_relations_takes_the_times_of_a_result():
    seconds = np.arange(40) / 4
    write_tracks("b.txt", walkers(seconds))
    run("relations b.txt --out told --fps 4")
    ResultInfo(1000, range(1, 41), times=seconds).write("b.txt")
    assert run("relations b.txt --out kept") == 0
    assert Path("kept/groups.csv").read_text() == Path("told/groups.csv").read_text()
    assert pd.read_csv("kept/groups.csv").to_numpy().tolist() == [[1, 1, 1, 40], [1, 2, 1, 40]]
