"""Only relgraph's own results are replaced, and nothing stale is left."""

import json
from pathlib import Path

import numpy as np
import pytest

from relgraph.data.result_info import ResultInfo
from relgraph.data.video import VideoFile
from relgraph.errors import InputError
from relgraph.files import scratch_folder
from tests.cli.test_track import BRIGHT, folder, listing, run, video, write_boxes  # noqa: F401
from tests.data.test_video import encode, numbered

TRACK = "track a.txt --out o --fps 10 tracker=sort"


@pytest.fixture(autouse=True)
def boxes(folder):  # noqa: F811
    write_boxes("a.txt", range(1, 9))
    Path("o").mkdir()


def contents():
    return {path.name: path.read_bytes() for path in Path("o").iterdir()}


@pytest.mark.parametrize(
    "text",
    [
        b"my notes\n",
        b"\xff\xfe\x00",
        b"1,1,100,100,50,130,1,-1,-1,-1\n",
        b"1,1,100.00,100.00,50.00,130.00,0.9,-1,-1,-1\n",
        b"1,1,100.000,100.000,50.000,130.000,0.900,-1,-1,-1\n",
        b"1,1,100.000,100.000,50.000,130.000,0.9,-1,-1,-1\nchecked by me\n",
    ],
)
def test_the_users_text_is_not_overwritten(text, capsys):
    Path("o/a.txt").write_bytes(text)
    assert run(TRACK) == 1
    assert "a.txt is not as relgraph wrote it" in capsys.readouterr().err
    assert contents() == {"a.txt": text}


def test_a_result_that_the_user_has_corrected_is_theirs():
    run(TRACK)
    Path("o/a.txt").write_text(Path("o/a.txt").read_text().replace("8,1,", "8,2,"))
    before = contents()
    assert ResultInfo.read("o/a.txt") is None
    assert (run(TRACK), contents()) == (1, before)


@pytest.mark.parametrize("side_file", [True, False])
def test_the_users_video_and_partial_file_stay(side_file):
    run(f"{TRACK} --render")
    if not side_file:
        Path("o/a.relgraph.json").unlink()
    mine = encode(Path("o/a.mp4"), numbered(range(3)), pixels="yuv420p").read_bytes()
    Path("o/a.partial.txt").write_text("mine")
    assert (run(f"{TRACK} --render"), run(TRACK)) == (1, 0)
    assert (contents()["a.mp4"], contents()["a.partial.txt"]) == (mine, b"mine")


def test_results_without_a_side_file_are_known_by_their_form():
    run(f"{TRACK} --render")
    Path("o/a.relgraph.json").unlink()
    for suffix in ("txt", "mp4"):
        Path(f"o/a.partial.{suffix}").write_bytes(contents()[f"a.{suffix}"])
    write_boxes("a.txt", range(1, 5))
    assert run(f"{TRACK} --render") == 0
    assert (listing("o"), VideoFile.open("o/a.mp4").length) == (["a.mp4", "a.relgraph.json", "a.txt"], 4)
    Path("o/a.relgraph.json").unlink()
    assert (run(TRACK), listing("o")) == (0, ["a.relgraph.json", "a.txt"])


def test_the_source_video_may_lie_beside_its_result(video):  # noqa: F811
    line = f"track walk.mp4 --out . tracker=sort {BRIGHT}"
    run(line)
    Path("walk.relgraph.json").unlink()
    assert (run(line), VideoFile.open("walk.mp4").length) == (0, 12)


def test_an_interrupted_run_steps_round_the_users_partial_file(video):  # noqa: F811
    line = f"track walk.mp4 --out o tracker=sort {BRIGHT}"
    run(line)
    Path("o/walk.partial.txt").write_text("mine")
    assert run(f"{line} +detector.arguments.stop_at=3") == 130
    assert ResultInfo.read("o/walk.partial.partial.txt").frames == range(1, 4)
    assert (run(line), listing("o")) == (0, ["walk.partial.txt", "walk.relgraph.json", "walk.txt"])


@pytest.mark.parametrize("source", ["saved", "walk.mp4 detections=saved"])
def test_tracks_of_partial_detections_are_partial(video, source):  # noqa: F811
    assert run(f"detect walk.mp4 --out saved {BRIGHT} +detector.arguments.stop_at=6") == 130
    assert run(f"track {source} --out o tracker=sort") == 0
    assert not ResultInfo.read("o/walk.txt").complete


def test_scratch_folders_go_unless_their_run_is_alive():
    for name in (".relgraph-0123abcd", ".relgraph-x_9zq1pp", ".relgraph-notes"):
        Path("o", name).mkdir()
        Path("o", name, "a.txt").touch()
    Path("o/.relgraph-0123abcd.lock").touch()
    with scratch_folder(Path("o")) as alive:
        assert run(TRACK) == 0
        assert alive.is_dir()
    assert listing("o") == [".relgraph-notes", "a.relgraph.json", "a.txt"]


@pytest.mark.parametrize(
    ("name", "text"), [("relations.csv", "who,whom\n"), ("groups.csv", "group,id,first_frame,last_frame\n1,1,1,9\n")]
)
def test_the_users_tables_are_not_overwritten(name, text):
    Path("two.txt").write_text("".join(f"{f},{i},{60 * i + f},100,50,130\n" for f in range(1, 40) for i in (1, 2)))
    Path("o", name).write_text(text)
    assert (run("relations two.txt --out o"), contents()) == (1, {name: text.encode()})
    Path("o", name).unlink()
    assert run("relations two.txt --out o") == run("relations two.txt --out o") == 0
    assert listing("o") == ["groups.csv", "relations.csv"]


def test_a_side_file_keeps_its_values_and_refuses_a_later_format():
    ResultInfo(12.5, range(3), (64, 48), {7: "car"}, np.array([0, 0.1, 0.16])).write("a.txt")
    info = ResultInfo.read("a.txt")
    assert (info.frame_rate, info.frames, info.image_size, info.class_names) == (12.5, range(3), (64, 48), {7: "car"})
    assert info.times.tolist() == [0, 0.1, 0.16]
    Path("a.relgraph.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="upgrade relgraph"):
        ResultInfo.read("a.txt")
