"""The commands' work from Python."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from relgraph.data.boxfile import read_tracks
from relgraph.data.crowd import simulate_crowd
from relgraph.data.datasets import write_sequence
from relgraph.data.sequence import open_truth
from relgraph.evaluation.tracking import evaluate
from relgraph.training.corpus import with_simulated_detections
from tests.cli.test_track import folder, run, write_boxes  # noqa: F401

MANUAL = Path(__file__).parents[2] / "docs" / "commands.md"


def score(path):
    return evaluate(open_truth("my_sequences"), {"crowd": read_tracks(path)})["COMBINED"]["HOTA"]


def test_the_manuals_example_does_what_the_commands_do():
    crowd = with_simulated_detections(simulate_crowd(frames=30).sequence)
    write_sequence(replace(crowd, footage=None), "my_sequences/crowd")
    example, names = re.search(r"## From Python.*?```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], {}
    exec(example, names)
    run("track my_sequences --out sort tracker=sort tracker.patience=1")
    run("track my_sequences --out flow tracker=flow")
    assert Path("out/crowd.txt").read_text() == Path("sort/crowd.txt").read_text()
    assert len(names["linked"]) == len(read_tracks("flow/crowd.txt")) > 0
    assert names["hota"] == pytest.approx(score("out/crowd.txt"), abs=0.01)


def test_a_job_tracks_boxes_with_their_frames_as_track_does():
    write_sequence(with_simulated_detections(simulate_crowd(frames=8, pan=60).sequence), "my_sequences/crowd")
    assert run("track my_sequences --out out") == 0
    assert run("run experiment=evaluate data.validation=my_sequences hydra.run.dir=job") == 0
    assert Path("job/tracks/crowd.txt").read_text() == Path("out/crowd.txt").read_text() != ""


def test_a_classic_tracker_needs_no_torch():
    write_boxes("a.txt", range(1, 9))
    script = "import sys; from relgraph.cli.main import main; main(); print('torch' in sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", script, "track", "a.txt", "--out", "o", "tracker=sort"])
    assert (said.split()[-1], len(read_tracks("o/a.txt"))) == (b"False", 8)


@pytest.mark.parametrize("tracker", ["relation", "sort", "flow"])
def test_boxes_under_the_floor_are_counted(tracker, capsys):
    write_boxes("a.txt", range(1, 21), "".join(f"{frame},-1,400,100,50,130,0.01\n" for frame in range(1, 6)))
    assert run(f"track a.txt --out o tracker={tracker}") == 0
    assert "5 of 25 detections ignored for a score under tracker.min_score" in capsys.readouterr().out
