import threading
from fractions import Fraction
from itertools import count

import av
import numpy as np
import pytest

from relgraph.data.sequence import open_sequences
from relgraph.data.video import VideoFile, prefetch, video_writer
from relgraph.errors import InputError


def encode(path, images, times=None, rotation=0, codec="libx264", pixels="yuv444p"):
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as output:
        output.metadata["title"] = "Cafe"
        height, width, _ = images[0].shape
        stream = output.add_stream(codec, 25, width=width, height=height, pix_fmt=pixels)
        if rotation:
            stream.set_display_rotation(rotation)
        for time, image in zip(times or count(), images, strict=False):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 25)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return path


@pytest.mark.parametrize(("rotation", "bright_corner"), [(0, (0, 0)), (90, (-1, 0)), (-90, (0, -1)), (180, (-1, -1))])
def test_a_phone_video_is_upright_and_in_order(tmp_path, caplog, rotation, bright_corner):
    images = [np.full((32, 49, 3), 20 * index, np.uint8) for index in range(6)]
    for image in images:
        image[:8, :8] = 255
    (sequence,) = open_sequences(encode(tmp_path / "a:b, [1].mp4", images, [0, 1, 5, 6, 20, 21], rotation))
    frames = list(sequence.footage)
    assert sequence.image_size == frames[0].shape[1::-1] == ((32, 49) if rotation % 180 else (49, 32))
    assert [round(frame[16, 16, 0] / 20) for frame in frames] == list(range(6))
    assert frames[0][bright_corner].min() > 230
    assert not caplog.text


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_a_truncated_video_keeps_what_decodes_and_says_so(tmp_path, caplog, name, codec):
    images = np.random.default_rng(0).integers(0, 256, (80, 48, 48, 3), np.uint8)
    path = encode(tmp_path / name, images, codec=codec, pixels="yuv420p")
    assert len(list(VideoFile.open(path))) == 80
    assert not caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 15 < len(list(VideoFile.open(path))) < 50
    assert "cut off" in caplog.text


def test_a_title_in_another_encoding_does_no_harm(tmp_path):
    path = encode(tmp_path / "a.avi", np.zeros((3, 16, 16, 3), np.uint8), codec="mpeg4", pixels="yuv420p")
    path.write_bytes(path.read_bytes().replace(b"Cafe", "Café".encode("latin-1")))
    assert len(list(VideoFile.open(path))) == 3


def test_a_file_that_is_no_video_is_refused(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(InputError, match="cannot be read as a video"):
        open_sequences(tmp_path / "a.mp4")


def test_the_writer_makes_what_browsers_play(tmp_path):
    path = tmp_path / "out.mp4"
    with video_writer(path, 30000 / 1001) as write:
        for _ in range(5):
            write(np.full((33, 49, 3), (200, 60, 20), np.uint8))
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 50, 34)
        assert stream.average_rate == Fraction(30000, 1001)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    np.testing.assert_allclose([frame[9, 9] for frame in VideoFile.open(path)], [(200, 60, 20)] * 5, atol=5)


def test_an_unfinished_video_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), video_writer(tmp_path / "out.mp4", 30) as write:
        write(np.zeros((16, 16, 3), np.uint8))
        raise KeyboardInterrupt
    with pytest.raises(InputError, match="no frames"), video_writer(tmp_path / "out.mp4", 30):
        pass
    assert not list(tmp_path.iterdir())


def test_prefetch_keeps_the_order_and_passes_errors_on():
    assert list(prefetch(range(20))) == list(range(20))
    items = prefetch(1 / number for number in (2, 1, 0))
    assert [next(items), next(items)] == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_prefetch_reads_a_bounded_way_ahead_and_ends_its_thread():
    source, threads = count(), threading.active_count()
    items = prefetch(source, depth=3)
    next(items)
    items.close()
    assert (next(source), threading.active_count()) == (4, threads)
