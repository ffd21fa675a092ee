import errno
import sys
from pathlib import Path

import numpy as np
import pytest

from relgraph.cli import demo
from relgraph.cli.main import main
from relgraph.data.boxfile import read_boxes, read_tracks
from relgraph.data.crowd import simulate_crowd
from relgraph.data.datasets import write_sequence
from relgraph.data.result_info import ResultInfo
from relgraph.data.video import VideoFile, video_writer

DETECTOR = """
import signal
import numpy as np

class Bright:
    def __init__(self, stop_at=-1, terminate=False):
        self.left, self.terminate = stop_at, terminate

    def __call__(self, image):
        self.left -= 1
        if self.left == -1 and self.terminate:
            signal.raise_signal(signal.SIGTERM)
        elif self.left == -1:
            raise KeyboardInterrupt
        rows, columns = np.nonzero(image[..., 0] > 128)
        return [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], [0.9]
"""
BRIGHT = "detector=callable detector.target=my_detector.Bright"


def run(line, *paths):
    return main([*line.split(), *map(str, paths)])


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def write_boxes(path, frames, extra=""):
    Path(path).write_text("".join(f"{frame},-1,100,100,50,130,0.9\n" for frame in frames) + extra)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])


@pytest.fixture
def video():
    Path("my_detector.py").write_text(DETECTOR)
    with video_writer("walk.mp4", 10) as write:
        for step in range(12):
            image = np.zeros((96, 128, 3), np.uint8)
            image[20:80, 10 + 2 * step : 40 + 2 * step] = 255
            write(image)


def test_boxes_alone_go_to_the_relation_tracker_and_bad_ones_are_counted(capsys):
    write_boxes("caméra [1], a=b.txt", range(20), "5,-1,1,1,9,0,0.9\n")
    assert run("track --fps 10 --out", "o, [é]", "caméra [1], a=b.txt") == 0
    tracks, said = read_tracks("o, [é]/caméra [1], a=b.txt"), capsys.readouterr()
    assert (set(tracks.ids), tracks.frames.max()) == ({1}, 19)
    assert "tracker relation" in said.err
    assert "20 frames, 1 identities" in said.out
    assert "1 of 21 detections dropped" in said.out


@pytest.mark.parametrize("tracker", ["sort", "flow"])
def test_interpolation_is_off_by_default_and_marked_as_offline(tracker, capsys):
    write_boxes("a.txt", [*range(1, 16), *range(19, 30)])
    run(f"track a.txt --out plain tracker={tracker}")
    assert ("(offline)" in capsys.readouterr().out) == (tracker == "flow")
    run(f"track a.txt --out filled tracker={tracker} interpolate=1 --render")
    assert "(offline)" in capsys.readouterr().out
    filled = read_tracks("filled/a.txt")
    assert (len(read_tracks("plain/a.txt")), filled.frames[filled.visibility == 0].tolist()) == (26, [16, 17, 18])
    assert len(list(VideoFile.open("filled/a.mp4"))) == 29


@pytest.mark.parametrize(("rows", "reason"), [("", "no detections"), ("1,-1,50,50,0,0,1\n", "an area")])
def test_an_empty_result_has_a_reason(rows, reason, capsys):
    Path("a.txt").write_text(rows)
    assert run("track a.txt --out o tracker=sort --render") == 0
    assert reason in capsys.readouterr().err
    assert Path("o/a.txt").read_text() == ""


@pytest.mark.parametrize("tracker", ["", "tracker=hungarian", "tracker=flow"])
def test_saved_detections_track_as_the_detector_does(video, tracker):
    assert run(f"detect walk.mp4 --out saved {BRIGHT}") == 0
    np.testing.assert_array_equal(read_boxes("saved/walk.txt").boxes[:, 0], range(10, 34, 2))
    assert run(f"track walk.mp4 --out live --render {BRIGHT} {tracker}") == 0
    assert run(f"track walk.mp4 --out later detections=saved {tracker}") == 0
    assert Path("live/walk.txt").read_text() == Path("later/walk.txt").read_text() != ""
    assert len(list(VideoFile.open("live/walk.mp4"))) == 12


def test_a_render_detects_once_and_decodes_once_more(video, monkeypatch):
    passes, decode = [], VideoFile.__iter__
    monkeypatch.setattr(VideoFile, "__iter__", lambda self: passes.append(1) or decode(self))
    assert run(f"track walk.mp4 --out o --render tracker=sort {BRIGHT} +detector.arguments.stop_at=12") == 0
    assert len(passes) == 2


def test_interrupted_tracks_are_kept_before_they_are_drawn(video, monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("relgraph.pipeline.rendering.render", fill)
    assert run(f"track walk.mp4 --out o --render tracker=sort {BRIGHT} +detector.arguments.stop_at=5") == 1
    assert (listing("o"), len(read_tracks("o/walk.txt"))) == (["walk.relgraph.json", "walk.txt"], 5)


def test_ctrl_c_and_sigterm_keep_the_finished_frames_and_any_earlier_result(video, capsys):
    line = f"track walk.mp4 --out o --render tracker=sort {BRIGHT}"
    assert run(f"{line} +detector.arguments.stop_at=5") == 130
    assert "stopped after 5 frames" in capsys.readouterr().err
    assert len(read_tracks("o/walk.txt")) == len(list(VideoFile.open("o/walk.mp4"))) == 5
    assert (ResultInfo.read("o/walk.txt").complete, ResultInfo.read("o/walk.txt").frames) == (False, range(1, 6))
    assert run(line) == 0
    assert run(f"{line} +detector.arguments.stop_at=3 +detector.arguments.terminate=true") == 130
    assert (len(read_tracks("o/walk.txt")), len(read_tracks("o/walk.partial.txt"))) == (12, 3)
    assert [ResultInfo.read(f"o/walk{mark}.txt").complete for mark in ("", ".partial")] == [True, False]
    assert len(listing("o")) == 6
    assert run(line.replace("--render", "")) == 0
    assert listing("o") == ["walk.relgraph.json", "walk.txt"]


def test_a_full_disk_leaves_the_earlier_files_whole(video, monkeypatch):
    def fill(path, tracks):
        path.write_text("1,1")
        raise OSError(errno.ENOSPC, "No space left on device")

    line = f"track walk.mp4 --out o --render tracker=sort {BRIGHT}"
    run(line)
    before = {path: path.read_bytes() for path in Path("o").iterdir()}
    monkeypatch.setattr("relgraph.pipeline.tracking.write_tracks", fill)
    assert run(line) == 1
    assert {path: path.read_bytes() for path in Path("o").iterdir()} == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("track saved/walk.txt --out saved", "is an input"),
        ("track saved --out link", "is an input"),
        ("track walk.mp4 --out . --render tracker=sort", "is an input"),
        ("track walk.mp4 --out saved detections=saved tracker=sort", "is an input"),
        ("track saved --out walk.mp4", "is a file"),
        ("track saved --out o tracker=tracktor", "no images"),
        ("track walk.mp4 --out o tracker=sort detections=public", "no public detections"),
        ("track walk.mp4 --out o tracker=sort detections=privat", "is neither"),
        ("track walk.mp4 --out o detector=callable detector.target=absent.f", "cannot import absent.f"),
        (f"track walk.mp4 --out o tracker=tracktor {BRIGHT}", "needs a Faster R-CNN"),
        ("track saved --out o seed=1", "seed has no effect"),
        ("detect saved --out o", "no images"),
        (f"track walk.mp4 --out saved {BRIGHT}", "holds saved detections"),
        (f"detect walk.mp4 --out tracks {BRIGHT}", "holds tracks"),
        ("track walk.mp4 --out o tracker=sort detections=late.txt", "runs from frame 900"),
        ("track walk.mp4 --out o detector.device=cuda:99", "cannot be used"),
        ("track saved --out o tracker=null", "not removed"),
        ("track saved --out o ~interpolate", "not removed"),
        ("track saved --out o +tracker.frame_rate=5", "does not apply"),
        ("track saved --out o fps=25", "did you mean --fps?"),
        ("track saved --out o tracker=sort --fps 1e-300", "frame rate"),
    ],
)
def test_refusals_touch_nothing(video, line, message, capsys):
    Path("saved").mkdir()
    Path("link").symlink_to("saved")
    Path("tracks").mkdir()
    Path("saved/walk.txt").write_text("1,-1,100.000,100.000,50.000,130.000,0.9,-1,-1,-1\n")
    Path("tracks/walk.txt").write_text("1,1,100.000,100.000,50.000,130.000,0.9,-1,-1,-1\n")
    write_boxes("late.txt", [900])
    before = {path: path.read_bytes() for path in Path().rglob("*.[tm][xp]*")}
    assert run(line) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().rglob("*.[tm][xp]*")} == before


def test_frames_go_to_reltracktor_which_never_reads_the_truth(capsys):
    write_sequence(simulate_crowd(frames=4).sequence, "set/crowd")
    Path("set/crowd/gt/gt.txt").write_text("not boxes")
    assert run("track set --out o") == 0
    assert "tracker reltracktor, model default, detector compact" in capsys.readouterr().err
    assert len(read_tracks("o/crowd.txt"))


def test_the_demo_scores_as_eval_does_and_says_that_it_is_simulated(monkeypatch, capsys):
    monkeypatch.setattr(demo, "FRAMES", 15)
    assert run("demo --out d") == 0
    scores = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("simulated "))
    run("eval d/truth d")
    hota = float(capsys.readouterr().out.splitlines()[-1].split()[1])
    assert float(scores.split()[1]) == pytest.approx(hota, abs=0.1)
    assert hota >= 60
    assert VideoFile.open("d/simulated.mp4").length == 15
