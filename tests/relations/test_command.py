import pandas as pd
import pytest

from relgraph.cli.main import main
from relgraph.data.boxfile import read_tracks, write_detections, write_tracks
from relgraph.relations import RelationObserver


def relations(source, out, *options):
    return main(["relations", str(source), "--out", str(out), *options])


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
