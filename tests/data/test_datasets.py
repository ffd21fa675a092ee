import numpy as np
import pytest

from relgraph.data.datasets import cut, split_dataset, write_sequence
from relgraph.data.sequence import Sequence, open_sequences
from relgraph.data.table import BoxTable
from relgraph.errors import InputError


def walk(footage=None):
    """Ten frames, in which the box's left edge is the frame number."""
    boxes = BoxTable.of(range(1, 11), [[frame, 0, 50, 50] for frame in range(1, 11)], 1)
    return Sequence("walk", 12.5, range(1, 11), (8, 8), footage, boxes, boxes)


def lay_out(root, *folders):
    for folder in folders:
        write_sequence(walk(), root / folder)
    return root


def test_every_copy_of_a_mot17_video_is_cut_at_the_same_frame(tmp_path):
    training, validation = split_dataset(lay_out(tmp_path, "train/MOT17-02-DPM", "train/MOT17-02-SDP", "test/MOT17-01"))
    assert [sequence.truth.boxes[:, 0].tolist() for sequence in training] == [[1, 2, 3, 4, 5, 6]] * 2
    assert [sequence.detections.boxes[:, 0].tolist() for sequence in validation] == [[7, 8, 9, 10]] * 2
    assert validation[0].truth.frames.tolist() == list(validation[0].frames) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "folders", [("train1/a", "train2/b", "val/c"), ("dataset/train/a", "dataset/train/b", "dataset/val/c")]
)
def test_official_splits_are_used_when_there(tmp_path, folders):
    lay_out(tmp_path, *folders)
    assert [[sequence.name for sequence in side] for side in split_dataset(tmp_path)] == [["a", "b"], ["c"]]
    assert [sequence.name for sequence in split_dataset(tmp_path, "half")[1]] == ["a", "b"]


def test_impossible_splits_are_refused(tmp_path):
    with pytest.raises(InputError, match="no official split"):
        split_dataset(lay_out(tmp_path / "plain", "a"), "official")
    with pytest.raises(InputError, match="MOT17-02 in both"):
        split_dataset(lay_out(tmp_path / "leaky", "train/MOT17-02-DPM", "val/MOT17-02-SDP"))


def test_footage_is_cut_and_saved_with_its_boxes(tmp_path):
    images = [np.full((8, 8, 3), 10 * frame, np.uint8) for frame in range(1, 11)]
    write_sequence(cut(walk(images), range(3, 9)), tmp_path / "part")
    part = cut(open_sequences(tmp_path / "part", truth=True)[0], range(2, 4))
    assert [image[0, 0, 0] / 10 for image in part.footage] == part.truth.boxes[:, 0].tolist() == [4, 5]
    assert (part.frame_rate, part.image_size) == (12.5, (8, 8))
