import numpy as np
import pandas as pd
import pytest

from relgraph.data.boxfile import read_boxes, read_labelled, read_tracks, write_detections, write_tracks, write_truth
from relgraph.data.limits import MAX_BOXES_PER_FRAME
from relgraph.data.result_info import ResultInfo
from relgraph.data.table import BoxTable
from relgraph.errors import InputError

CLEAN = "1,7,100,100,50.5,130,0.9\n2,7,102.25,100,50,130,0.8\n"
CORNERS = [[100, 100, 150.5, 230], [102.25, 100, 152.25, 230]]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "caf\xe9 [a=1, b].txt"
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.replace(",", separator) for separator in (",", ";", "\t", " ", "   ", ", ", "|")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n", "\n,,,\n", ",1,1\n", ",-1,-1,-1\n")),
        *(CLEAN.replace(",", separator).replace(".", ",") for separator in ";\t"),
        *(above + CLEAN for above in ("\ufeff", "# by a tool\n", "2024 export,,,\n\n", "0,1,2,3,4,5,6\n")),
        "1,7,100,100,50.5,130\n2,7,102.25,100,50,130",
        '1,7,100,100,"50,5",130,"0,9"\n2,7,"102,25",100,50,130,"0,8"',
        "frame,x1,y1,x2,y2,score\n1,100,100,150.5,230,0.9\n2,102.25,100,152.25,230,0.8",
        "# frame x0 y0 x1 y1\n1e0 100 100 150.5 230\n2e0 102.25 100 152.25 230",
        'Note,H,W,Top,Left (px),Frame ID\n"a, b",130,50.5,100,100,1\n,130,50,100,102.25,2',
        "id,frame,x,y,w,h,tags\nd0,1,100,100,50.5,130,a;b;c\nd1,2,102.25,100,50,130,a|b|c",
        "# frame x1 y1 x2 y2\n1,100,100,150.5,230\n2,102.25,100,152.25,230",
        "frame;cx;cy;w;h\n1;125,25;165;50,5;130\n2;127,25;165;50;130",
    ],
)
def test_every_dialect_gives_the_same_boxes(saved, text):
    table = read_boxes(saved(text))
    assert table.frames.tolist() == [1, 2]
    assert table.boxes.tolist() == CORNERS


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_survive_pandas_and_numpy(tmp_path, seed):
    random, path = np.random.default_rng(seed), tmp_path / "boxes.csv"
    rows = np.column_stack([random.integers(0, 9, (30, 2)), random.uniform(1, 900, (30, 5))])
    table = pd.DataFrame(rows, columns=["Frame", "track_id", "bb_left", "bb_top", "bb_width", "bb_height", "conf"])
    separator, decimal = [",.", ";,", "\t,", ",,"][seed % 4]
    if seed < 4:
        table[random.permutation(table.columns)].to_csv(path, sep=separator, decimal=decimal)
    elif seed < 8:
        pd.DataFrame(rows).to_csv(path, sep=separator, decimal=decimal)
    else:
        np.savetxt(path, rows, delimiter=" ;\t,"[seed % 4])
    read = read_boxes(path)
    sizes = read.boxes[:, 2:] - read.boxes[:, :2]
    np.testing.assert_allclose(np.column_stack([read.frames, read.ids, read.boxes[:, :2], sizes, read.scores]), rows)


def test_identities_stay_distinct_integers(saved):
    ids = ["3.0", "4e0", "16777216", "16777217", "2000000000"]
    table = read_tracks(saved("".join(f"0,{identity},1,1,5,5\n" for identity in ids)))
    assert table.ids.tolist() == [3, 4, 16777216, 16777217, 2000000000]


def test_column_eight_is_a_class_in_mot17_and_a_coordinate_in_mot15(saved):
    mot17 = read_boxes(saved("1,1,100,100,50,130,1,7,0.25"))
    mot15 = read_boxes(saved("1,1,100,100,50,130,1,7,3,0"))
    assert (mot17.classes[0], mot17.visibility[0]) == (7, 0.25)
    assert (mot15.classes[0], mot15.visibility[0]) == (-1, -1)


def test_class_names_become_numbers(saved):
    table = read_boxes(saved("frame,x,y,w,h,label\n1,1,1,5,5,Person\n1,1,1,5,5,car\n2,1,1,5,5,car\n2,1,1,5,5,"))
    car = read_boxes(saved("frame,x,y,w,h,class\n1,1,1,5,5,bus\n1,1,1,5,5,Car")).classes[1]
    assert car > 1
    assert table.classes.tolist() == [1, car, car, -1]


def test_a_missing_coordinate_is_left_for_the_tracker_to_drop(saved):
    table = read_boxes(saved(CLEAN + "3,7,,100,50,130,1\n4,7,nan,100,50,130,1"))
    assert np.isnan(table.boxes).any(axis=1).tolist() == [False, False, True, True]


@pytest.mark.parametrize("text", ["", "\n\n", "frame,id,x,y,w,h\n"])
def test_an_empty_file_is_an_empty_table(saved, text):
    assert read_tracks(saved(text)).boxes.shape == (0, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\n3,7,100,10", r"b\]\.txt, line 4, field 5: the row is cut off"),
        (CLEAN + "3,7,100,abc,50,130,1", r"line 3, field 4 \(top\): 'abc' is not a number"),
        (CLEAN + "3,7,1,1,5,5,14,7,1,1,5,5,1", "line 3, field 8: the row has 13 fields"),
        (CLEAN + "1,7,1,1,5,5,1", "lines 1 and 3: id 7 appears twice in frame 1"),
        (CLEAN + "3,7,nan,1,5,5,1", "line 3: a coordinate"),
        (CLEAN.replace(",7,", ",-1,"), "this is a detection file"),
        ("frame,x1,y1,x2\n1,1,1,5", "no bottom column; the names accepted are y2, ymax"),
        ("a,b,c,d,e,f,g\n" + CLEAN, "no frame column"),
        ("1;1;1.234;1;5,5;5", r"field 3 \(left\).*decimal commas"),
        ("1,100.5,100,150,230,0.9", "name them in a header"),
        ("0,1,-1,1,1,5,5,1\n1,1,-1,1,1,5,5,1", "numbers the rows"),
        ("x,7,1,1,5,5,1\n" + CLEAN, r"line 1, field 1 \(frame\)"),
        ("1,100,100,150,230,0.9", "field 6 looks like a score"),
        ("0,1,5,5,9,9,1\n1,2,5,5,9,9,1\n2,3,5,5,9,9,1", "numbers the rows"),
        ("video,frame,id,x,y,w,h\na,1,1,1,1,5,5\nb,1,2,1,1,5,5", "holds 2 videos"),
        ("1,1,1,5,5", "a row needs frame, id"),
        ("1.5,1,1,1,5,5", "not a whole number"),
        ("1700000000,1,1,1,5,5", "from 0 to 10,000,000"),
        pytest.param("1,1,1,1,5,5\n" * (MAX_BOXES_PER_FRAME + 1), "the limit is 5,000", id="crowded"),
        ('{"boxes": []}', "not a table of boxes"),
    ],
)
def test_a_fault_is_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_tracks(saved(text))


def test_utf16_is_refused_with_the_remedy(saved):
    with pytest.raises(InputError, match="save it as CSV in UTF-8"):
        read_boxes(saved(CLEAN, "utf-16"))


def test_corners_without_a_header_are_refused_but_a_close_up_is_not(saved):
    with pytest.raises(InputError, match="look like a corner"):
        read_boxes(saved("".join(f"{n},-1,{9 * n},{n},{9 * n + 50},{n + 130}\n" for n in range(9))))
    assert len(read_boxes(saved("".join(f"{n},-1,{20 * n},9,{300 + n},400\n" for n in range(9))))) == 9


def walkers(row, step=3, frames=4):
    """Three boxes of 50 by 130 in each frame, written by a format."""
    places = [(n, k, 100 + 300 * k + step * n, 200 + 20 * k) for n in range(1, frames + 1) for k in range(3)]
    fields = ({"n": n, "k": k, "x": x, "y": y, "x2": x + 50, "y2": y + 130} for n, k, x, y in places)
    return "".join(row.format(**own) + "\n" for own in fields)


@pytest.mark.parametrize("step", [0, 3])
@pytest.mark.parametrize(
    "row",
    [
        "{n},{x},{y},{x2},{y2},9{k}",
        "{n},{x},{y},50,130,9{k}",
        "{n},{x},{y},50,130,0.9",
        "{n},{x},{y},{x2},{y2},88,{k}",
        "{n},{x},{y},{x2},{y2}",
        "{n},{k},{x},{y},{x2},{y2}",
        "{n},-1,{x},{y},{x2},{y2},0.9,-1,-1,-1",
        "1,-1,100,100,150,230,0.9",
        "{n},{k},{x},{y},50,130,0.9,-1,-1,{k}",
        "{n},{k},{x},{y},50,130,0.9,{k},0,0",
        "{n},{k},{x},{y},50,130,0.9,{k},0.5,0",
    ],
)
def test_other_columns_than_motchallenges_get_a_request_for_a_header(saved, row, step):
    with pytest.raises(InputError, match="header, such as frame,x1,y1,x2,y2,score"):
        read_boxes(saved(walkers(row, step)))


def test_a_class_in_place_of_the_id_gets_a_request_for_a_header(saved):
    with pytest.raises(InputError, match="looks like a class"):
        read_boxes(saved(walkers("{n},0,{x},{y},50,130,0.9") + "1,2,900,90,50,130,0.9"))


def test_our_own_result_is_never_taken_for_corners(tmp_path):
    path, growing = tmp_path / "out.txt", [[10, 10, 70, 150], [50, 50, 150, 230]]
    write_tracks(path, BoxTable.of([1, 2], growing, 1))
    ResultInfo(30, range(1, 3)).write(path)
    assert read_tracks(path).boxes.tolist() == growing


def test_small_boxes_with_high_ids_are_still_tracks(saved):
    assert set(read_tracks(saved(walkers("{n},{k}57,{x},{y},20,40"))).ids) == {57, 157, 257}


@pytest.mark.parametrize("ending", ["-1,{k},-1", "{k},-1,-1", "{k},0.5,-1", "-1,{k},0", "{k},0.5", "{k}"])
def test_the_class_is_found_among_the_last_fields(saved, ending):
    assert read_tracks(saved(walkers("{n},{k},{x},{y},50,130,0.9," + ending))).classes.tolist() == [0, 1, 2] * 4


def test_rows_without_an_identity_are_left_out_of_tracks_and_counted(saved, caplog):
    path = saved(CLEAN + "1,-1,300,100,50,130,1\n1,-1,600,100,50,130,1")
    assert read_tracks(path).boxes.tolist() == CORNERS
    assert "left out 2 of 4 rows" in caplog.text
    assert len(read_boxes(path)) == 4


@pytest.mark.parametrize(
    ("header", "values", "number"),
    [
        ("det_confidence,name", "0.25,Car", None),
        ("yolo_conf,object_type", "0.25,Car", None),
        ("score,what", "0.25,Car", None),
        ("score,class_id,class_name", "0.25,2,Car", 2),
        ("confidence,class,name", "0.25,2,Car", 2),
        ("score,conf,label,name", "0.25,0.25,Car,0001.jpg", None),
    ],
)
def test_the_score_and_the_class_are_found_under_other_names(saved, header, values, number):
    table, names = read_labelled(saved(f"frame,x,y,w,h,{header}\n1,1,1,5,5,{values}"))
    assert (table.scores[0], names) == (0.25, {number or table.classes[0]: "Car"})


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("score,confidence", "'score' and 'confidence' differ"),
        ("score,score", "either could be the score"),
        ("box_conf,cls_conf", "either could be the score"),
        ("frame_id,score", "either could be the frame"),
        ("width,score", "either could be the width"),
        ("quality,time", "'quality' looks like one"),
    ],
)
def test_a_doubt_about_a_header_is_an_error_that_shows_one(saved, header, message):
    with pytest.raises(InputError, match=f"{message}.*frame,id,x1,y1,x2,y2,score,class"):
        read_boxes(saved(f"frame,x,y,w,h,{header}\n1,1,1,5,5,0.5,0.7\n2,1,1,5,5,0.6,0.8"))


def test_every_choice_of_a_column_is_told(saved, caplog):
    caplog.set_level("INFO")
    assert read_tracks(saved("id,frame,track_id,x,y,w,h,my_conf,speed\n0,1,7,1,1,5,5,0.5,12")).ids.tolist() == [7]
    assert all(words in caplog.text for words in ("'track_id' as the id", "'my_conf' as the score", "ignored 'speed'"))


def test_our_own_csv_is_read_whole(saved):
    rows = "1,0,7,100,100,150.5,230,0.9,car,0\n2,0.04,7,102.25,100,152.25,230,0.8,5,1"
    table, names = read_labelled(saved("frame,time,id,x1,y1,x2,y2,score,class,predicted\n" + rows), needs_ids=True)
    assert (table.boxes.tolist(), table.visibility.tolist(), table.classes[1]) == (CORNERS, [-1, 0], 5)
    assert names == {table.classes[0]: "car"}


def test_a_class_number_has_one_name_however_it_is_typed(saved):
    text = "frame,x,y,w,h,class_id,class_name\n1,1,1,5,5,9,traffic light \n2,1,1,5,5,9,Traffic\xa0light\n"
    assert read_labelled(saved(text))[1] == {9: "traffic light"}
    with pytest.raises(InputError, match=r"line 4, field 7 .* second name for class 9"):
        read_labelled(saved(text + "3,1,1,5,5,9,bus"))


def test_a_late_decimal_comma_is_found_beside_text_with_points(saved):
    text = "frame;x;y;w;h;file\n" + "".join(f"{n};1;1;5;5;{n}.jpg\n" for n in range(999)) + "999;1,5;1;5;5;z.jpg"
    assert read_boxes(saved(text)).boxes[-1, 0] == 1.5


def test_a_first_row_of_nans_is_no_header(saved):
    assert read_boxes(saved("1,-1,nan,nan,nan,nan,0.9\n2,-1,5,5,9,9,0.9")).frames.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("write", "ids"), [(write_tracks, [4, 9]), (write_truth, [4, 9]), (write_detections, [-1, -1])]
)
def test_what_is_written_is_read_back(tmp_path, write, ids):
    table = BoxTable.of([1, 2], CORNERS, [4, 9], [0.5, 1], [3, 1], [0, -1])
    write(tmp_path / "out.txt", table)
    for name, column in vars(read_boxes(tmp_path / "out.txt")).items():
        np.testing.assert_array_equal(column, ids if name == "ids" else getattr(table, name))


def test_a_failed_write_leaves_the_earlier_file_whole(saved):
    path, table = saved(CLEAN), BoxTable.of([1, 2], CORNERS, 1)
    with pytest.raises(TypeError):
        write_tracks(path, BoxTable(**vars(table) | {"scores": np.array([1, None])}))
    assert [file.read_text() for file in path.parent.iterdir()] == [CLEAN]


@pytest.mark.parametrize("dialect", [",.", ";,", " ."])
def test_a_file_of_many_blocks_reads_as_one(saved, dialect, monkeypatch):
    monkeypatch.setattr("relgraph.data.sheet.BLOCK", 200)
    rows = [f"{n}|7|{n + 0.5 * (n > 40):g}|100|50|130|{'car' if n > 150 else 2}" for n in range(200)]
    text = "\n".join(["frame|id|x|y|w|h|class", *rows[:90], "", "# a note", *rows[90:]])
    text = text.replace(".", dialect[1]).replace("|", dialect[0])
    table, names = read_labelled(saved(text))
    assert table.boxes[:, 0].tolist() == [n + 0.5 * (n > 40) for n in range(200)]
    assert table.classes.tolist() == [2] * 151 + [*names] * 49
    with pytest.raises(InputError, match=r"line 184, field 3 \(left\): '1x0"):
        read_boxes(saved(text.replace(f"180{dialect[1]}5", f"1x0{dialect[1]}5")))
