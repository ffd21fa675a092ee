"""``relgraph link``, ``offline=true``, and the linker's training."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from relgraph import link_tracks
from relgraph.data.boxfile import read_labelled, read_tracks
from relgraph.data.crowd import simulate_crowd
from relgraph.data.datasets import write_sequence
from relgraph.data.result_info import ResultInfo
from relgraph.nn.link_model import LinkModel
from relgraph.tracking import linking
from relgraph.training.corpus import with_simulated_detections
from tests.cli.test_track import folder, run  # noqa: F401


def write_crowd(frames=60, **changes):
    crowd = with_simulated_detections(simulate_crowd(frames=frames).sequence)
    write_sequence(replace(crowd, **changes), "set/crowd")
    return crowd


@pytest.mark.parametrize("tracker", ["sort", "relation", "flow"])
def test_offline_is_tracking_and_then_linking_and_says_so(tracker, capsys):
    crowd = write_crowd(footage=None)
    assert run(f"track set --out online tracker={tracker}") == 0
    capsys.readouterr()
    assert run(f"track set --out offline tracker={tracker} offline=true") == run("link online --out linked") == 0
    assert capsys.readouterr().out.count("(offline)") == 2
    expected = link_tracks(read_tracks("online/crowd.txt"), crowd.frame_rate)
    for name in ("offline", "linked"):
        tracks = read_tracks(f"{name}/crowd.txt")
        assert not ResultInfo.read(f"{name}/crowd.txt").online and len(tracks) == pytest.approx(len(expected), abs=2)
        assert len(set(tracks.ids)) == len(set(expected.ids)) > 3
    assert ResultInfo.read("online/crowd.txt").online == (tracker != "flow")
    assert run("eval set linked") == 0 and "is an offline result" in capsys.readouterr().err


def test_a_job_is_marked_offline():
    write_crowd(footage=None)
    assert run("run experiment=evaluate data.validation=set tracker=sort offline=true hydra.run.dir=job") == 0
    assert json.loads(Path("job/job.json").read_text())["result"]["online"] is False


def test_frames_give_the_linker_the_colours_of_seen_boxes(monkeypatch):
    given = []
    monkeypatch.setattr(linking, "link_tracks", lambda *a, **k: given.append((a[0], k)) or link_tracks(*a, **k))
    every = round(write_crowd(20).frame_rate / 3)
    assert run("track set --out out offline=true --render") == 0 and Path("out/crowd.mp4").exists()
    tracks, arguments = given[-1]
    rows = arguments["embedded_rows"]
    assert rows.tolist() == np.flatnonzero((tracks.frames % every == 0) & (tracks.visibility != 0)).tolist() != []
    np.testing.assert_allclose(np.linalg.norm(arguments["embeddings"].astype(float), axis=1), 1, atol=0.01)


def test_another_trackers_file_keeps_its_class_names():
    rows = [f"{n},{1 + n // 40},{100 + 3 * n},200,{200 + 3 * n},260,0.9,car" for n in range(80) if not 35 <= n < 40]
    Path("theirs.csv").write_text("\n".join(["frame,id,x1,y1,x2,y2,score,class", *rows]))
    assert run("link theirs.csv --out out --fps 20") == 0
    tracks, info = read_labelled("out/theirs.txt")[0], ResultInfo.read("out/theirs.txt")
    assert tracks.frames.tolist() == list(range(80)) and set(tracks.ids) == {1}
    assert info.frame_rate == 20 and info.class_names == {tracks.classes[0]: "car"}


def test_a_folders_tables_of_relations_and_leftovers_are_no_tracks():
    write_crowd(20, footage=None)
    assert run("track set --out out tracker=sort") == run("relations out/crowd.txt --out out") == 0
    Path("out/crowd.partial.txt").write_text(Path("out/crowd.txt").read_text())
    assert run("link out --out linked") == 0
    assert sorted(path.name for path in Path("linked").iterdir()) == ["crowd.relgraph.json", "crowd.txt"]


def test_an_empty_file_gives_an_empty_one():
    Path("none.txt").touch()
    assert run("link none.txt --out out") == 0 and Path("out/none.txt").read_text() == ""


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("twice.txt --out out", "lines 1 and 2: id 7 appears twice in frame 1"),
        ("boxes.txt --out out", "this is a detection file"),
        ("twice.txt --out .", "is an input"),
        ("missing.txt --out out", "does not exist"),
        ("one.txt --out out tracker=sort", "no effect on relgraph link"),
        ("one.txt --out out linker.link_threshold=high", "linker.link_threshold must be a number"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(line, message, capsys):
    row = "1,{},100,100,40,90,0.9,-1,-1,-1\n".format
    files = {"twice.txt": row(7) * 2, "boxes.txt": row(-1), "one.txt": row(7)}
    for name, text in files.items():
        Path(name).write_text(text)
    assert run(f"link {line}") == 1 and message in capsys.readouterr().err
    assert {path.name: path.read_text() for path in Path().rglob("*.*")} == files


def test_a_wrong_linker_is_refused_before_any_tracking(capsys, monkeypatch):
    write_crowd(5, footage=None)
    monkeypatch.setattr("relgraph.pipeline.parts.track_sequence", None)
    assert run("track set --out out offline=true linker.model=missing.safetensors") == 1
    assert "missing.safetensors: no such checkpoint" in capsys.readouterr().err


@pytest.mark.parametrize("edges", [True, False])
def test_a_linker_trains_and_links(edges):
    write_crowd(40, footage=None)
    short = f"train.steps=2 train.batch_size=1 train.edges={edges} trainer.accelerator=cpu hydra.run.dir=job"
    assert (
        run(f"run experiment=relation job=train_linker data.root=set {short.replace('train.edges', '+train.edges')}")
        == 0
    )
    assert LinkModel.load("job/linker.safetensors").edges == edges
    assert run("track set --out out offline=true linker.model=job/linker.safetensors linker.report_threshold=0") == 0
    assert len(read_tracks("out/crowd.txt")) > 100
