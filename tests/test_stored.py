"""What users stored with a release opens in every later one. The samples in stored/ are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from relgraph import InputError, MultiStreamTracker, RelationTracker, RelTracktor, Tracktor, checkpoint
from relgraph.cli.main import main
from relgraph.data.crowd import simulate_crowd
from relgraph.formats import FORMAT_VERSION
from relgraph.nn.paper import PaperModel
from relgraph.nn.relation_model import RelationModel
from relgraph.tracking.paper import PaperRelTracktor
from relgraph.tracking.sort import SortTracker
from relgraph.training.relation import train_relation
from tests.painted import PaintDetector, paint, person

ANYTHING = {"report_threshold": 0, "debut_threshold": 0, "match_threshold": -5}  # the sample model is hardly trained
TRACKERS = {
    "tracktor": lambda stored: Tracktor(PaintDetector(), 10),
    "paper": lambda stored: PaperRelTracktor(PaintDetector(), 10, model=PaperModel.load(stored / "paper.safetensors")),
    "sort": lambda stored: SortTracker(10),
    "relation": lambda stored: RelationTracker(10, model=stored / "run/model.safetensors", **ANYTHING),
    "reltracktor": lambda stored: RelTracktor(PaintDetector(), 10, model=stored / "run/model.safetensors", **ANYTHING),
}


def show(tracker, frame):
    people = {1: person(20 + 3 * frame)}
    return tracker.update([people[1]], image=paint(people))


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request):
    return Path(__file__).parent / "stored" / f"format_{request.param}"


@pytest.fixture
def run(stored, tmp_path):
    return shutil.copytree(stored / "run", tmp_path / "run")


@pytest.mark.parametrize("name", TRACKERS)
def test_a_state_saved_after_five_frames_goes_on(name, stored):
    restored, unbroken = TRACKERS[name](stored), TRACKERS[name](stored)
    restored.load_state(stored / f"{name}_state.safetensors")
    expected = [show(unbroken, frame) for frame in range(6)][-1]
    tracks = show(restored, 5)
    assert (tracks.ids.tolist(), restored.counters.frames) == ([1], 6)
    np.testing.assert_allclose(tracks.boxes, expected.boxes, atol=0.05)


def test_a_state_under_an_earlier_shipped_model_keeps_its_identities(stored):
    """In the sample, the first of three people was gone after five frames, and the others walked on for fifteen."""
    tracker = RelationTracker(10)
    tracker.load_state(stored / "shipped_state.safetensors")
    for frame in range(20, 25):
        tracks = tracker.update([person(start + 3 * frame) for start in (200, 400)], [0.9, 0.8])
        assert tracks.ids[~tracks.predicted].tolist() == [2, 3]
    assert tracks.ids.tolist() == [2, 3]


def test_the_state_of_several_streams_goes_on():
    tracker = MultiStreamTracker()
    tracker.load_state(Path(__file__).parent / "stored" / "format_2" / "multi_state.safetensors")
    results = tracker.update({"door": [person(35)], 7: [person(35)]})
    assert [tracks.ids.tolist() for tracks in results.values()] == [[1], [1]]
    assert [(stream.frame_rate, stream.counters.frames) for stream in tracker.streams.values()] == [(10, 6), (30, 6)]


def test_checkpoints_keep_their_settings(stored):
    models = RelationModel.load(stored / "run" / "model.safetensors"), PaperModel.load(stored / "paper.safetensors")
    assert [(model.channels, model.d_th) for model in models] == [(4, 7), (4, 7)]


def test_a_run_folder_is_reported(run):
    assert main(["report", str(run)]) == 0
    score = json.loads((run / "job.json").read_text())["result"]["scores"]["COMBINED"]["HOTA"]
    assert pd.read_csv(run / "report.csv")[["d_th", "HOTA"]].values.tolist() == [[7, score]]


def test_a_run_folder_resumes(run, caplog):
    caplog.set_level("INFO", "relgraph")
    crowd = simulate_crowd(frames=40).sequence
    train_relation([crowd], run, RelationModel(4, 7), steps=5, batch_size=2, trainer={"accelerator": "cpu"})
    assert "going on from step 4 of 5" in caplog.text


def test_a_newer_run_folder_is_refused_and_left_alone(run, capsys):
    newer = json.dumps({"format": FORMAT_VERSION + 1, "unknown": 1})
    (run / "job.json").write_text(newer)
    for command in (["report", str(run)], ["run", "experiment=d_th", f"hydra.run.dir={run}"]):
        assert main(command) == 1
        assert "upgrade relgraph" in capsys.readouterr().err
    assert (run / "job.json").read_text() == newer


def test_a_newer_checkpoint_or_state_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", FORMAT_VERSION + 1)
    for save, load in (
        (RelationModel(4).save, RelationModel.load),
        (SortTracker().save_state, SortTracker().load_state),
    ):
        save(tmp_path / "file")
        with pytest.raises(InputError, match="upgrade relgraph"):
            load(tmp_path / "file")
