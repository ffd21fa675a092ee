import errno
import subprocess
import sys
from pathlib import Path

import pytest

from relgraph.cli.main import main, parse_arguments


@pytest.mark.parametrize(
    "line",
    [
        "track in.mp4 --out o tracker=sort +a.b=[1,2]",
        "track tracker=sort in.mp4 --render +a.b=[1,2] --out o",
        "detect --out o tracker=sort +a.b=[1,2] in.mp4",
    ],
)
def test_overrides_may_stand_anywhere(line):
    args = parse_arguments(line.split())
    assert (args.source, args.out, args.overrides) == (Path("in.mp4"), Path("o"), ["tracker=sort", "+a.b=[1,2]"])


def test_a_source_may_look_like_an_override(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cam=1, b.txt").touch()
    args = parse_arguments(["track", "tracker=sort", "cam=1, b.txt", "--out", "x=y"])
    assert (args.source, args.out, args.overrides) == (Path("cam=1, b.txt"), Path("x=y"), ["tracker=sort"])


def test_run_keeps_its_arguments_untouched():
    assert parse_arguments(["run", "-m", "--help", "seed=0,1"]).arguments == ["-m", "--help", "seed=0,1"]


@pytest.mark.parametrize(
    ("line", "status"),
    [("--help", 0), ("track -h", 0), ("trak", 2), ("track a --out o --fps 0", 2), ("track a b --out o", 2)],
)
def test_help_and_mistakes_answer_without_torch(line, status):
    command = [sys.executable, "-X", "importtime", "-m", "relgraph", *line.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status
    assert "torch" not in result.stderr


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (KeyboardInterrupt(), 130, "relgraph: interrupted\n"),
        (OSError(errno.ENOSPC, "No space left", "a.zip"), 1, "relgraph: error: a.zip: No space left\n"),
    ],
)
def test_a_failure_is_one_line(monkeypatch, capsys, error, status, line):
    def fail(args):
        raise error

    monkeypatch.setattr("relgraph.cli.submit.main", fail)
    assert main(["submit", "a", "b", "--out", "a.zip"]) == status
    assert capsys.readouterr().err == line
