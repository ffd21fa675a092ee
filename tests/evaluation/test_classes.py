import json
from pathlib import Path

import pandas as pd
import pytest

from relgraph.cli.main import main
from relgraph.data.classes import class_number


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, classes, flags=None, header=True):
    """An object of each class, for four frames. The n-th is in the same place in every file; None leaves it out."""
    rows = [
        f"{frame},{n},{100 + 200 * n + 3 * frame},200,50,130,{flags[n] if flags else 1},{label},1"
        for frame in range(1, 5)
        for n, label in enumerate(classes)
        if label is not None
    ]
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n".join(["frame,id,x,y,w,h,conf,class,visibility"] * header + rows))
    return name


@pytest.fixture(params=[("HOTA", []), ("AP", ["--detections"])], ids=["tracks", "detections"])
def scores(request, capsys):
    """Each class's score and the combined one, and the notices."""

    def run(truth, results):
        column, options = request.param
        assert main(["eval", truth, results, "--json", *options]) == 0
        out, err = capsys.readouterr()
        return {name: row[column] for name, row in json.loads(out).items() if name not in ("truth", "cvat")}, err

    return run


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("classes", [[0, 1, 2], [1, 2, 7], ["car", "dog", "person"]])
def test_any_classes_score_100_against_themselves_with_a_row_each(scores, classes, header):
    truth = save("truth.csv", classes, header=header)
    assert scores(truth, truth)[0] == {f"class {label}": 100 for label in classes} | {"COMBINED": 100}


def test_classes_match_only_within_themselves(scores):
    rows, notices = scores(save("truth.csv", [0, 1, 2]), save("out.csv", [0, 2, 1, 5]))
    assert (rows["class 0"], rows["class 1"], rows["class 2"]) == (100, 0, 0)
    assert "4 of class 5" in notices
    assert "do both mean the same classes?" in notices


@pytest.mark.parametrize(
    "classes", [[1, 2, 3], ["Car", "pedestrian", "truck"], [class_number("car"), 1, class_number("truck")]]
)
def test_cvats_export_is_scored_by_its_labels(scores, classes):
    save("cvat/gt/gt.txt", [1, 2, 3], header=False)
    Path("cvat/gt/labels.txt").write_text("car\r\nperson\r\ntruck\r\n")
    rows, _ = scores("cvat", save("out.csv", classes))
    assert rows == dict.fromkeys(["class car", "class person", "class truck", "COMBINED"], 100)


@pytest.mark.parametrize(
    ("truth", "found", "notice"),
    [
        ([0, 1, 2], [-1, -1, -1], "no classes"),
        ([0, 0], [3, 3], "class 3 as the ground truth's class 0"),
        (["car", "car"], [2, 2, 0], "4 of class 0"),
        ([1, 1], [0, 0, 1, 2], "4 of class 1, 4 of class 2"),
        ([1, 1], [1, 1, 3], "4 of class 3"),
        ([1, 1], [-1, -1, 3], "4 of class 3"),
        ([1, 1], ["person", "person", "car"], "4 of class car"),
        ([1, 1], ["car", "car", "person"], "4 of class person"),
    ],
)
def test_results_of_other_classes_are_matched_up_or_counted(scores, truth, found, notice):
    rows, notices = scores(save("truth.csv", truth), save("out.csv", found))
    assert rows["COMBINED"] == 100
    assert notice in notices


@pytest.mark.parametrize(("classes", "flags"), [([1, 7], [1, 0]), ([1, 8], [1, 1]), ([0, 0], [1, 0])])
def test_distractors_and_ignored_boxes_are_counted(scores, classes, flags):
    rows, notices = scores(save("truth.txt", classes, flags, header=False), save("out.csv", [-1, -1]))
    assert rows["COMBINED"] == 100
    assert f": 4 of class {classes[1]}" in notices
    assert notices.rstrip().endswith(": 4")


@pytest.mark.parametrize("order", [1, -1])
def test_names_against_numbers_are_a_doubt(capsys, order):
    assert main(["eval", *[save("a.csv", ["person", "car"]), save("b.csv", [0, 2])][::order]]) == 1
    assert "nothing says which is which" in capsys.readouterr().err


def test_the_table_and_the_events_name_the_classes(capsys):
    assert main(["eval", save("truth.csv", ["=car", "dog"]), save("out.csv", ["=car", None]), "--events", "e.csv"]) == 0
    rows = [line.split("  ")[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == ["truth", "class =car", "class dog", "COMBINED"]
    assert pd.read_csv("e.csv").value_counts(["class", "event"]).to_dict() == {
        ("'=car", "MATCH"): 4,
        ("dog", "MISS"): 4,
    }
