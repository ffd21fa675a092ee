import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from relgraph.cli.main import main
from relgraph.data.crowd import simulate_crowd
from relgraph.data.datasets import write_sequence
from relgraph.data.table import BoxTable
from relgraph.detection.faster_rcnn import Detector
from relgraph.nn.relation_model import RelationModel
from relgraph.pipeline.scoring import mean_degree
from relgraph.record import Record
from relgraph.training.corpus import with_simulated_detections

SHORT = "train.steps=3 train.batch_size=2 model.channels=8 trainer.accelerator=cpu"
POINT = f"experiment=d_th data.root=set {SHORT}"


def run(line, *words):
    return main(["run", *line.split(), *words])


def records(folder="runs"):
    return {path.parent: Record.read(path.parent) for path in sorted(Path(folder).rglob("job.json"))}


def weights(folder):
    return {record.config["seed"]: Path(record.result["weights"]).read_bytes() for record in records(folder).values()}


def write_crowd(folder, seed=0):
    write_sequence(replace(with_simulated_detections(simulate_crowd(seed, 40).sequence), footage=None), folder)


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_crowd("set/still")
    write_crowd("set/MOT17-05-moving", 1)


def test_one_bad_value_fails_the_sweep_but_no_other_job_and_a_repeat_skips(capsys):
    assert run(f"-m {POINT} model.d_th=-1,5") == 1
    said = capsys.readouterr().err
    assert said.index("d_th must be") < said.index("#1")
    assert "Traceback" not in said
    bad, good = records().values()
    assert (bad.status, good.status) == ("failed", "finished")
    assert (good.config["seed"], good.versions["torch"][:3]) == (0, torch.__version__[:3])
    assert [sequence["frames"] for side in ("training", "validation") for sequence in good.inputs[side]] == [
        21,
        21,
        19,
        19,
    ]

    written = os.stat(good.result["weights"]).st_mtime_ns
    assert run(f"-m {POINT} model.d_th=5,-1") == 1
    assert os.stat(good.result["weights"]).st_mtime_ns == written
    capsys.readouterr()
    assert main(["report", "runs/d_th"]) == 0
    assert "failed: " in capsys.readouterr().out
    table = pd.read_csv("runs/d_th/report.csv")
    assert table[["d_th", "seeds", "failed"]].to_numpy().tolist() == [[5, 1, 0], [-1, 0, 1]]
    assert table.HOTA[0] == pytest.approx(good.result["scores"]["COMBINED"]["HOTA"])
    assert table.HOTA_moving[0] == pytest.approx(good.result["scores"]["MOT17-05-moving"]["HOTA"])
    assert Path("runs/d_th/report.png").read_bytes().startswith(b"\x89PNG")


def test_a_seed_gives_the_same_weights_alone_in_a_sweep_and_under_joblib():
    assert run(f"{POINT} seed=2 hydra.run.dir=alone") == 0
    assert run(f"-m {POINT} seed=0,1,2 hydra.sweep.dir=sweep hydra.job.chdir=true") == 0
    assert run(f"-m {POINT} seed=1,2 hydra.sweep.dir=joblib hydra/launcher=joblib hydra.launcher.n_jobs=2") == 0
    alone, sweep, joblib = map(weights, ("alone", "sweep", "joblib"))
    assert alone[2] == sweep[2] == joblib[2] != joblib[1] == sweep[1]
    assert sorted(os.listdir()) == ["alone", "joblib", "set", "sweep"]
    assert all(Path(record.result["weights"]).parent == path.resolve() for path, record in records("sweep").items())


def test_submitit_runs_a_job_in_its_local_executor():
    assert run(f"-m {POINT} hydra/launcher=submitit_local") == 0
    assert [record.status for record in records().values()] == ["finished"]


def test_two_ddp_processes_train_a_job_of_a_sweep(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    assert run(f"-m {POINT} trainer.devices=1,2") == 0
    trained = {record.config["trainer"]["devices"]: path for path, record in records().items()}
    one, two = (RelationModel.load(trained[devices] / "model.safetensors").state_dict() for devices in (1, 2))
    saved = torch.load(trained[2] / "resume.ckpt")
    torch.testing.assert_close(two, {name: saved["state_dict"][f"objective.model.{name}"] for name in two})
    assert [bool(optimizer["state"]) for optimizer in saved["optimizer_states"]] == [True, True]
    assert any(not one[name].equal(two[name]) for name in one)


def test_a_folder_keeps_its_job_and_new_data_redoes_it(capsys):
    line, paths = "experiment=evaluate tracker=sort", ("data.root=sét, [a=b]", "hydra.run.dir=oüt, [a=b]")
    os.rename("set", "sét, [a=b]")
    assert run(line, *paths) == 0
    first = records("oüt, [a=b]")
    assert run(f"{line} tracker.patience=1", *paths) == 1
    assert "holds a run with another tracker.patience" in capsys.readouterr().err.splitlines()[-1]
    assert records("oüt, [a=b]") == first
    write_crowd("sét, [a=b]/still", 2)
    assert run(line, *paths) == 0
    assert [record.result for record in records("oüt, [a=b]").values()] != [record.result for record in first.values()]


@pytest.mark.parametrize(("status", "message"), [("finished", "already finished"), ("started", "going on from step 4")])
def test_a_stored_job_is_skipped_or_resumed(status, message, capsys):
    shutil.copytree(Path(__file__).parents[1] / "stored/format_1/run", "old")
    replace(Record.read(Path("old")), status=status).write(Path("old"))
    settings = "model.d_th=7 model.channels=4 train.steps=4 train.batch_size=2"
    small = "data.simulated={training:1,validation:1,frames:40}"
    assert run(f"experiment=d_th {settings} {small} hydra.run.dir=old") == 0
    assert message in capsys.readouterr().err
    assert Record.read(Path("old")).status == "finished"


def test_offline_figures_get_rows_of_their_own_and_simulated_ones_say_so(capsys):
    small = "data.simulated={training:1,validation:1,frames:30}"
    assert run(f"-m experiment=evaluate tracker=sort,flow interpolate=0,1 {small}") == 0
    assert "simulated crowd" in capsys.readouterr().err
    main(["report", "runs"])
    assert "simulated data" in capsys.readouterr().out
    table = pd.read_csv("runs/report.csv")
    assert table[table["mode"] == "online"][["tracker", "interpolate"]].to_numpy().tolist() == [["sort", 0]]
    assert len(table) == 4


def test_the_shipped_recipe_mixes_folders_and_does_not_score(capsys):
    others = "dpm", "sdp", "yolox", "compact", "groups", "cars", "sports"
    left_out = " ".join(f"data.mix.{name}.share=0" for name in others)
    line = f"experiment=shipped data.root=. model=no_edges {left_out} {SHORT}"
    os.renames("set/still", "fit/mot17-frcnn/still")
    assert run(f"{line} hydra.run.dir=out") == 1
    assert "data.mix.dance.share=0" in capsys.readouterr().err
    os.renames("set", "DanceTrack/train")
    assert run(f"{line} hydra.run.dir=out") == 0
    model = RelationModel.load("out/model.safetensors")
    assert (model.edges, model.scene, model.channels) == (False, False, 8)
    assert "scores" not in Record.read(Path("out")).result


def test_a_sweep_of_the_papers_model_computes_features_once(monkeypatch):
    passes, features = [], Detector.features
    monkeypatch.setattr(Detector, "features", lambda *arguments: passes.append(1) or features(*arguments))
    write_sequence(simulate_crowd(frames=8).sequence, "frames/crowd")
    assert run(f"experiment=table2 data.root=frames row=base,rel_5,rel_40 seed=0 {SHORT}") == 0
    assert len(passes) == 8
    degrees = {record.result["d_th"]: record.result["mean_degree"] for record in records().values()}
    assert degrees[None] == 0 <= degrees[5] < degrees[40]


def test_the_feature_cache_can_be_turned_off():
    write_sequence(simulate_crowd(frames=8).sequence, "frames/crowd")
    assert run(f"experiment=relation model=paper data.root=frames cache=false {SHORT}") == 0
    assert [path.name for path in Path().rglob("*.safetensors")] == ["paper.safetensors"]


def test_the_detector_trains_on_all_frames_not_held_out(monkeypatch):
    def train_detector(sequences, folder, photos, backbone, steps, batch_size, learning_rate, seed, trainer):
        calls.append(([len(sequence.frames) for sequence in sequences], folder, photos, steps))
        return folder

    calls = []
    monkeypatch.setattr("relgraph.training.detector.train_detector", train_detector)
    for name, frames in (("a", 3), ("b", 2)):
        write_sequence(simulate_crowd(frames=frames).sequence, f"frames/{name}")
    assert run("experiment=detector data.root=frames train.photos=set data.hold_out=[b]") == 0
    assert calls == [([3], Path("runs/detector").absolute(), os.path.abspath("set"), 9000)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seed=1", "name what to run"),
        ("-m experiment=d_th model.dth=5,10", "did you mean model.d_th?"),
        ("experiment=d_th model.d_th=5,10", "use relgraph run -m"),
        ("experiment=d_th -m model.dth=5,10", "did you mean model.d_th?"),
        ("experiment=shipped", "needs data.root"),
        (f"{POINT} data.validation=set", "in both"),
        (f"{POINT} data.hold_out=[stil]", "names stil"),
        (f"{POINT} seed=-1", "seed must be"),
        (f"{POINT} train.learning_rate=fast", "train.learning_rate must be a number"),
    ],
)
def test_a_mistake_fails_with_one_line(line, message, capsys):
    assert run(line) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_mean_degree_counts_neighbours_within_a_frame():
    boxes = np.add([0, 0, 100, 400], np.array([0, 100, 300, 0])[:, None] * [1, 0, 1, 0])  # 10, 20 and 30 apart
    tracks = [BoxTable.of([1, 1, 1, 2], boxes)]
    assert [mean_degree(tracks, 15, rescaled) for rescaled in (False, True)] == [2 / 4, 6 / 4]
