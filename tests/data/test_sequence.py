import numpy as np
import pytest
from PIL import Image

from relgraph.data.datasets import cut
from relgraph.data.result_info import ResultInfo
from relgraph.data.sequence import open_sequences, open_truth
from relgraph.errors import InputError


def make_sequence(folder, detections="1,-1,1,1,5,5,1", info="frameRate=29.97\nseqLength=4"):
    for part in ("det", "gt"):
        (folder / part).mkdir(parents=True)
    (folder / "seqinfo.ini").write_text(f"[Sequence]\n{info}")
    (folder / "det/det.txt").write_text(detections)
    (folder / "gt/gt.txt").write_text("not to be read")
    return folder


def test_a_folder_of_sequences_opens_without_its_ground_truth(tmp_path):
    make_sequence(tmp_path / "b [1]")
    make_sequence(tmp_path / "a=\xe9")
    first, second = open_sequences(tmp_path)
    assert (first.name, second.name, first.frame_rate, first.frames) == ("a=\xe9", "b [1]", 29.97, range(1, 5))
    assert first.truth is None
    assert open_sequences(tmp_path / "b [1]", frame_rate=5)[0].frame_rate == 5


def test_numbering_from_zero_is_kept(tmp_path):
    folder = make_sequence(tmp_path / "a", "0,-1,1,1,5,5\n3,-1,1,1,5,5")
    assert open_sequences(folder)[0].frames == open_sequences(folder / "det/det.txt")[0].frames == range(4)


def test_a_bare_file_assumes_thirty_frames_a_second_and_says_so(tmp_path, caplog):
    (tmp_path / "walk.csv").write_text("505,-1,1,1,5,5\n1,-1,1,1,5,5")
    for source in (tmp_path / "walk.csv", tmp_path):
        (sequence,) = open_sequences(source)
        assert (sequence.name, sequence.frame_rate, sequence.frames) == ("walk", 30, range(1, 506))
    assert "assuming 30" in caplog.text


def test_a_result_keeps_what_is_known_of_its_video(tmp_path):
    (tmp_path / "walk.txt").write_text("2,1,1,1,5,5,1,-1,3,-1")
    ResultInfo(7.5, range(1, 5), (64, 48), {3: "car"}, np.array([0, 0.1, 0.3, 0.4])).write(tmp_path / "walk.txt")
    (source,), (truth,), (faster,) = open_sequences(tmp_path), open_truth(tmp_path), open_sequences(tmp_path, 50)
    for sequence in (source, truth):
        assert (sequence.frame_rate, sequence.frames, sequence.image_size) == (7.5, range(1, 5), (64, 48))
    assert source.class_names == truth.truth_names == {3: "car"}
    assert faster.seconds(3) == 0.04
    np.testing.assert_allclose(cut(source, range(2, 5)).times, [0, 0.2, 0.3])


@pytest.mark.parametrize(
    ("endings", "labels", "mot_rules", "scored"),
    [
        (["1,1,1", "0,7,1", "0,3,1"], None, True, [1]),
        (["1,1,1", "1,8,1"], None, True, [1]),
        (["1,1,1", "1,8,1"], "a b c d e f g h", False, [1, 8]),
        (["1,1", "1,8"], None, False, [1, 8]),
        (["1,1,1", "1,2,1", "0,2,1"], None, False, [1, 2]),
        (["1,0,1"], None, False, [0]),
    ],
)
def test_only_motchallenges_truth_gets_its_rules(tmp_path, endings, labels, mot_rules, scored):
    folder = make_sequence(tmp_path / "a")
    (folder / "gt/gt.txt").write_text("\n".join(f"1,{n},1,1,5,5,{ending}" for n, ending in enumerate(endings)))
    if labels:
        (folder / "gt/labels.txt").write_text(labels.replace(" ", "\n"))
    (sequence,) = open_sequences(folder, truth=True)
    assert (sequence.mot_rules, sequence.scored_truth().classes.tolist()) == (mot_rules, scored)


def test_images_of_any_mode_are_rgb_in_numeric_order(tmp_path):
    Image.new("L", (6, 4), 10).save(tmp_path / "1.JPG")
    Image.new("RGBA", (6, 4), (20, 20, 20, 255)).save(tmp_path / "2.png")
    Image.fromarray(np.full((4, 6), 30 * 257, np.uint16)).save(tmp_path / "10.png")
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (4, 6), (40, 40, 40)).save(tmp_path / "11.jpg", exif=turned)
    for stray in (".DS_Store", "._1.jpg", "notes.txt"):
        (tmp_path / stray).write_text("stray")
    (sequence,) = open_sequences(tmp_path)
    assert sequence.image_size == (6, 4)
    np.testing.assert_array_equal(list(sequence.footage), [np.full((4, 6, 3), grey) for grey in (10, 20, 30, 40)])


def test_a_broken_or_resized_image_is_named(tmp_path):
    Image.new("L", (6, 4)).save(tmp_path / "1.png")
    Image.new("L", (8, 4)).save(tmp_path / "2.png")
    with pytest.raises(InputError, match=r"2\.png is 8x4"):
        list(open_sequences(tmp_path)[0].footage)
    (tmp_path / "2.png").write_text("broken")
    with pytest.raises(InputError, match=r"2\.png cannot be read"):
        list(open_sequences(tmp_path)[0].footage)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"info": "frameRate=fast"}, "seqinfo.ini cannot be read"),
        ({"info": "frameRate=0"}, "positive number"),
        ({"info": "imWidth=90000\nimHeight=90000"}, "50,000,000 pixels"),
        ({"info": "seqLength=99999999999"}, "seqLength"),
        ({"detections": "9,-1,1,1,5,5"}, "has 4 frames, but its boxes run"),
    ],
)
def test_a_bad_sequence_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        open_sequences(make_sequence(tmp_path / "a", **options))


def test_a_wrong_path_is_explained(tmp_path):
    make_sequence(tmp_path / "train/a")
    with pytest.raises(InputError, match=r"try .*train"):
        open_sequences(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        open_sequences(tmp_path / "none.mp4")
    with pytest.raises(InputError, match="holds no ground truth"):
        open_truth(tmp_path)
