import json

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from relgraph.data.sequence import open_sequences
from relgraph.errors import InputError
from relgraph.training.crops import footage_pictures
from relgraph.training.photographs import photographs


def white_box(image):
    return image.convert("L").point(lambda value: 255 * (value > 128)).getbbox()


def shoot(path, turn):
    """A photograph of a white person: as it is stored, and as it is shown."""
    stored, exif = Image.new("RGB", (80, 48)), Image.Exif()
    stored.paste("white", (8, 8, 24, 16))
    exif[ExifTags.Base.Orientation] = turn
    path.parent.mkdir(parents=True, exist_ok=True)
    stored.save(path, exif=exif)
    return stored, ImageOps.exif_transpose(Image.open(path))


def album(folder, turns, obeys, **stated):
    coco = {"images": [], "annotations": []}
    for number, (turn, upright) in enumerate(zip(turns, obeys, strict=True)):
        seen = shoot(folder / "images" / f"{number}.jpg", turn)[upright]
        left, top, right, bottom = white_box(seen)
        entry = {"id": number, "file_name": f"{number}.jpg", "width": seen.width, "height": seen.height}
        coco["images"].append(entry | stated)
        coco["annotations"].append(
            {"image_id": number, "category_id": 1, "bbox": [left, top, right - left, bottom - top]}
        )
    (folder / "annotations.json").write_text(json.dumps(coco))
    return photographs(folder)


@pytest.mark.parametrize(
    ("turns", "obeys"), [(range(9), [True] * 9), (range(9), [False] * 9), ([1, 6, 6, 8], [True, True, False, False])]
)
def test_labels_lie_on_the_upright_pixels(tmp_path, turns, obeys):
    for turn, picture in zip(turns, album(tmp_path, turns, obeys), strict=True):
        assert picture.open().size == ((48, 80) if turn > 4 else (80, 48))
        np.testing.assert_array_equal(picture.boxes, [white_box(picture.open())])


def test_a_photograph_in_doubt_is_left_out(tmp_path, caplog):
    assert len(album(tmp_path, [1, 3], [True, True])) == 1
    assert "1.jpg: nothing tells" in caplog.text


def test_labels_for_another_size_are_refused(tmp_path):
    with pytest.raises(InputError, match="is 80x48, but its labels are for 160x96"):
        album(tmp_path, [1], [True], width=160, height=96)


def test_a_sequence_is_read_upright(tmp_path):
    left, top, right, bottom = white_box(shoot(tmp_path / "img1" / "000001.jpg", 6)[1])
    (tmp_path / "gt").mkdir()
    (tmp_path / "gt" / "gt.txt").write_text(f"1,1,{left},{top},{right - left},{bottom - top},1,1,1\n")
    (picture,) = footage_pictures(open_sequences(tmp_path, 10, truth=True)[0])
    np.testing.assert_allclose(picture.boxes, [white_box(picture.open())], atol=1)
