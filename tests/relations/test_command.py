from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from relgraph.cli.main import main
from relgraph.data.boxfile import read_tracks, write_detections, write_tracks
from relgraph.data.result_info import ResultInfo
from relgraph.data.video import VideoFile, video_writer
from relgraph.relations import RelationObserver
from relgraph.viz.overlay import Overlay


def relations(source, out, *options):
    return main(["relations", str(source), "--out", str(out), *map(str, options)])


def test_writes_relations_and_groups(film, street, tmp_path):
    source = tmp_path / "my tracks, é=1.txt"
    write_tracks(source, film(street, 4))
    assert relations(source, tmp_path / "out", "--fps", "4") == 0
    assert (tmp_path / "out/groups.csv").read_text() == "group,id,first_frame,last_frame\n1,1,1,41\n1,2,1,41\n"
    table = pd.read_csv(tmp_path / "out/relations.csv", index_col="frame")
    expected = dict(RelationObserver(4).replay(read_tracks(source)))[20].to_frame()
    assert list(table) == list(expected)
    assert table.loc[20].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-3)


def test_d_th_bounds_the_relations(film, street, tmp_path):
    write_tracks(tmp_path / "tracks.txt", film(street, 2))
    assert relations(tmp_path / "tracks.txt", tmp_path, "--fps", "2", "--d-th", "40") == 0
    assert 15 < pd.read_csv(tmp_path / "relations.csv")["distance"].max() <= 40


def test_a_sequence_states_its_own_frame_rate(film, street, tmp_path, capsys):
    write_tracks(tmp_path / "gt/gt.txt", film(street, 2))
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=2\n")
    assert relations(tmp_path, tmp_path / "out") == 0
    assert "assuming" not in capsys.readouterr().err


def test_an_empty_file_gives_empty_tables(tmp_path):
    (tmp_path / "none.txt").touch()
    assert relations(tmp_path / "none.txt", tmp_path) == 0
    assert pd.read_csv(tmp_path / "relations.csv").empty and pd.read_csv(tmp_path / "groups.csv").empty


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [("groups.csv", write_tracks, "is an input"), ("det.txt", write_detections, "detection file")],
)
def test_refusals_leave_no_file(film, street, tmp_path, capsys, name, write, message):
    write(tmp_path / name, film(street, 2))
    assert relations(tmp_path / name, tmp_path) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.fixture
def recording(film, street, tmp_path, monkeypatch):
    """The street in ``a.txt``, and 41 frames at 4 a second in ``a.mp4``, each brighter than the last."""
    monkeypatch.chdir(tmp_path)
    tracks = film(street, 4)
    write_tracks("a.txt", replace(tracks, boxes=tracks.boxes / 4))
    with video_writer("a.mp4", 4) as write:
        for frame in range(41):
            write(np.full((270, 480, 3), 5 * frame, np.uint8))
    return tmp_path


@pytest.fixture
def drawn(monkeypatch):
    """The image, the identities and the groups of each frame that is drawn."""
    frames, draw = [], Overlay.draw

    def spy(self, image, ids, boxes, predicted, edges, groups, *others):
        frames.append((image, ids.tolist(), groups))
        return draw(self, image, ids, boxes, predicted, edges, groups, *others)

    monkeypatch.setattr(Overlay, "draw", spy)
    return frames


def listed(table, frames):
    rows = pd.read_csv(table).to_numpy().tolist()
    return [
        {person: group for group, person, first, last in rows if first <= frame <= last and person in ids}
        for frame, (_, ids, _) in enumerate(frames, 1)
    ]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_groups_of_the_table_are_drawn_on_the_video_at_its_rate(recording, drawn, capsys):
    assert relations("a.txt", "out", "--video", "a.mp4", "--render") == 0
    assert "assuming" not in capsys.readouterr().err
    assert [groups for *_, groups in drawn] == listed("out/groups.csv", drawn) == [{1: 1, 2: 1}] * 41
    assert [round(image[0, 0, 0] / 5) for image, *_ in drawn] == list(range(41))
    overlay = VideoFile.open("out/relations.mp4")
    assert (overlay.length, overlay.frame_rate, overlay.size) == (41, 4, (480, 270))


def test_track_draws_the_groups_that_relations_finds_in_its_result(recording, drawn):
    write_detections("boxes.txt", read_tracks("a.txt"))
    assert main(["track", "a.mp4", "--out", "out", "--render", "detections=boxes.txt"]) == 0
    assert relations("out/a.txt", "out") == 0
    assert [groups for *_, groups in drawn] == listed("out/groups.csv", drawn)
    assert len(drawn[2][2]) == 2  # sooner than a live group can form


def test_a_rerun_removes_the_old_overlay_but_no_other_video(recording):
    assert relations("a.txt", ".", "--fps", 4, "--render") == relations("a.txt", ".", "--fps", 4) == 0
    assert not (recording / "relations.mp4").exists()
    (recording / "relations.mp4").write_text("mine")
    assert (relations("a.txt", ".", "--fps", 4, "--render"), relations("a.txt", ".", "--fps", 4)) == (1, 0)
    assert (recording / "relations.mp4").read_text() == "mine"
    (recording / "a.mp4").replace("relations.mp4")
    assert [relations("a.txt", ".", "--video", "relations.mp4", *more) for more in (["--render"], [])] == [1, 0]
    assert VideoFile.open("relations.mp4").length == 41


def test_a_folder_gives_a_folder_for_each_file_or_sequence(recording, film, street):
    write_tracks("b.txt", film({person: street[person] for person in (3, 4)}, 4))
    write_tracks("set/c/gt/gt.txt", film(street, 4))
    assert relations("a.txt", ".", "--fps", 4) == 0  # whose tables are not taken for tracks
    assert relations(".", "out", "--fps", 4) == relations("set", "out", "--fps", 4) == 0
    assert (recording / "out/a/relations.csv").read_text() == (recording / "relations.csv").read_text()
    found = {path.parent.name: pd.read_csv(path)["id"].tolist() for path in recording.glob("out/*/groups.csv")}
    assert found == {"a": [1, 2], "b": [], "c": [1, 2]}


def test_a_folder_of_videos_is_matched_by_name(recording):
    assert relations(".", "out", "--video", ".", "--render") == 0
    assert VideoFile.open("out/a/relations.mp4").size == (480, 270)


@pytest.mark.parametrize(
    ("source", "video", "message"),
    [
        ("a.txt", "absent.mp4", "absent.mp4 does not exist"),
        ("a.txt", "long.txt", "must name one video"),
        ("long.txt", "a.mp4", "runs from frame 1 to 101"),
        ("large.txt", "a.mp4", "lie outside its 480x270 picture"),
        ("small.txt", "a.mp4", "a picture of 240x135, but a.mp4 is 480x270"),
        (".", "a.mp4", "names a folder of their videos"),
        (".", ".", "one video named large, but holds none"),
        ("empty", "a.mp4", "no files of tracks"),
    ],
)
def test_a_video_that_does_not_fit_is_refused(recording, film, street, capsys, source, video, message):
    for name, frame_rate in (("long", 10), ("large", 4), ("small", 4)):
        write_tracks(f"{name}.txt", film(street, frame_rate))
    ResultInfo(4, range(1, 42), (240, 135)).write("small.txt")
    (recording / "empty").mkdir()
    before = contents(recording)
    assert relations(source, "out", "--video", video, "--render") == 1
    assert message in capsys.readouterr().err
    assert contents(recording) == before
