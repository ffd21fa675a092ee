import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from relgraph.cli.main import main
from relgraph.data.boxfile import write_tracks
from relgraph.data.datasets import write_sequence
from relgraph.data.result_info import ResultInfo
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable

TRACKS = BoxTable.of([1, 2], [[100, 100, 150, 230]] * 2, 1, 1, 1, 0)


@pytest.fixture(autouse=True)
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("=a", "b"):
        write_sequence(Sequence(name, 30, range(1, 3), detections=TRACKS[:1], truth=TRACKS), Path("suite", name))
        write_tracks(f"out/{name}.txt", TRACKS)


def test_eval_needs_neither_opencv_nor_torch():
    script = "import sys; sys.modules.update(cv2=None, torch=None); from relgraph.cli.main import main; exit(main())"
    command = [sys.executable, "-c", script, "eval", "suite", "out", "--json", "--events", "events.csv"]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert {name: row["HOTA"] for name, row in rows.items()} == {"=a": 100, "b": 100, "COMBINED": 100}
    assert Path("events.csv").read_text().splitlines()[1] == "'=a,1,MATCH,1,1,1"


@pytest.mark.parametrize("paths", [("suite/b", "out"), ("suite/b/gt/gt.txt", "out/b.txt"), ("out/b.txt", "out")])
def test_one_sequence_can_be_named_in_several_ways(capsys, paths):
    assert main(["eval", *paths, "--thresholds"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split()[:2] == ["b", "100.000"]
    assert lines[-1].startswith("IoU 0.95")


def test_eval_scores_public_detections(capsys):
    assert main(["eval", "suite", "suite", "--detections", "--json", "--curve", "curve.csv"]) == 0
    assert json.loads(capsys.readouterr().out)["COMBINED"]["Recall"] == 50
    assert Path("curve.csv").read_text().split() == ["class,score,precision,recall", "1,1,1,0.5"]


@pytest.mark.parametrize("path", ["out/b.txt", "suite/b/gt/gt.txt"])
def test_an_input_is_never_overwritten(capsys, path):
    assert main(["eval", "suite", "out", "--events", path]) == 1
    assert "is an input" in capsys.readouterr().err


@pytest.mark.parametrize("command", [["eval"], ["eval", "--detections"], ["submit", "--out", "upload.zip"]])
def test_a_partial_result_is_refused_by_name(capsys, command):
    ResultInfo(30, range(1, 3), complete=False).write("out/b.txt")
    assert main([*command, "suite", "out"]) == 1
    assert "b.txt is a partial result" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("classes", "names"),
    [([0, 1, 2], {}), ([1, 2, 3], {}), ([-1, 2, 3], {}), ([5, 0, 1], {5: "Person", 0: "car", 1: "bus"})],
)
def test_a_benchmark_is_packed_whole_with_its_people_alone(capsys, classes, names):
    for part, name in (("train", "b"), ("test", "c")):
        write_sequence(Sequence(name, 30, range(1, 3)), Path("MOT17", part, name))
        write_tracks(f"out/{name}.txt", BoxTable.of(1, [[100, 100, 150, 230]] * 3, [7, 8, 9], 1, classes))
        ResultInfo(30, range(1, 3), class_names=names).write(f"out/{name}.txt")
    assert main(["submit", "MOT17", "out", "--out", "upload.zip"]) == 0
    with ZipFile("upload.zip") as archive:
        assert archive.namelist() == ["b.txt", "c.txt"]
        assert archive.read("c.txt").split() == [b"1,7,100.000,100.000,50.000,130.000,1,-1,-1,-1"]
    assert "left out 2 of class" in capsys.readouterr().err


def test_cars_are_not_sent_as_people(capsys):
    write_tracks("out/b.txt", BoxTable.of(1, [[100, 100, 150, 230]], 1, 1, 2))
    assert main(["submit", "suite/b", "out", "--out", "upload.zip"]) == 1
    assert "holds no people" in capsys.readouterr().err


def test_the_archive_holds_plain_files_at_its_root():
    assert main(["submit", "suite", "out", "--out", "upload.zip"]) == 0
    with ZipFile("upload.zip") as archive:
        assert archive.namelist() == ["=a.txt", "b.txt"]
        assert archive.read("b.txt").split()[0] == b"1,1,100.000,100.000,50.000,130.000,1,-1,-1,-1"


@pytest.mark.parametrize("command", [["eval", "suite", "out"], ["submit", "suite", "out", "--out", "upload.zip"]])
@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "missing 1 of 2 results: b.txt"), ("1,1,1,1,5,5\n" * 2, "twice"), ("0,1,1,1,5,5", "from 0")],
)
def test_bad_results_get_one_line(capsys, command, text, message):
    Path("out/b.txt").unlink()
    if text:
        Path("out/b.txt").write_text(text)
    assert main(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(Path().glob("*.zip"))
