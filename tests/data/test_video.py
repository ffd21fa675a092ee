import threading
from fractions import Fraction
from itertools import count, product

import av
import numpy as np
import pytest

from relgraph.data.sequence import open_sequences
from relgraph.data.video import VideoFile, prefetch, video_writer
from relgraph.errors import InputError


def encode(path, images, times=None, rotation=0, codec="libx264", pixels="yuv444p", rate=25, **extras):
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as output:
        output.metadata["title"] = "Cafe"
        height, width, _ = images[0].shape
        stream = output.add_stream(codec, rate, width=width, height=height, pix_fmt=pixels)
        stream.codec_context.time_base = tick = 1 / Fraction(rate)
        if rotation or "mirrors" in extras:
            stream.set_display_rotation(rotation, *extras.get("mirrors", ()))
        sound = output.add_stream("aac", 8000, layout="mono") if "sound" in extras else None
        for time, image in zip(times or count(), images, strict=False):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = time, tick
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * extras["sound"]), np.float32), "fltp", "mono")
            silence.pts, silence.sample_rate = 0, 8000
            output.mux(sound.encode(silence) + sound.encode())
    return path


def numbered(numbers):
    return [np.full((32, 48, 3), 10 * number, np.uint8) for number in numbers]


def numbers_in(path):
    return [round(image[4, 4, 0] / 10) for image in VideoFile.open(path)]


@pytest.mark.parametrize(("rotation", "across", "down"), list(product((0, 90, 180, 270), (False, True), (False, True))))
def test_every_display_matrix_is_obeyed(tmp_path, rotation, across, down):
    image = np.random.default_rng(0).integers(0, 256, (2, 3, 1), np.uint8).repeat(16, 0).repeat(16, 1).repeat(3, 2)
    video = VideoFile.open(encode(tmp_path / "a.mp4", [image], rotation=rotation, mirrors=(across, down)))
    shown = np.rot90(image, rotation // 90)[:: -1 if down else 1, :: -1 if across else 1]
    assert video.size == shown.shape[1::-1]
    np.testing.assert_allclose(next(iter(video)), shown, atol=8)


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "libvpx"), ("a.mp4", "libx264"), ("a.ts", "libx264")])
def test_uneven_frames_have_their_own_times(tmp_path, name, codec):
    stamps = np.random.default_rng(0).integers(20, 90, 20).cumsum()
    path = encode(tmp_path / name, numbered(range(20)), stamps.tolist(), 0, codec, "yuv420p", 1000)
    video, times = VideoFile.open(path), (stamps - stamps[0]) / 1000
    np.testing.assert_allclose(video.times, times, atol=1e-9)
    assert (video.length, video.frame_rate) == (20, pytest.approx(19 / times[-1]))
    assert numbers_in(path) == list(range(20))


@pytest.mark.parametrize("name", ["a.h264", "a.mkv", "a.mp4", "a.avi", "a.ts", "a.flv"])
@pytest.mark.parametrize("rate", [10, Fraction(30000, 1001)])
def test_even_frames_have_the_streams_own_rate(tmp_path, caplog, name, rate):
    path = encode(tmp_path / name, numbered(range(20)), rate=rate)
    video = VideoFile.open(path)
    assert (video.length, video.frame_rate, video.times) == (20, pytest.approx(float(rate), 1e-4), None)
    assert numbers_in(path) == list(range(20))
    assert not caplog.text


def test_a_raw_stream_without_a_rate_is_not_given_ffmpegs(tmp_path, caplog):
    (sequence,) = open_sequences(encode(tmp_path / "a.mjpeg", numbered(range(5)), codec="mjpeg", pixels="yuvj420p"))
    assert (sequence.frame_rate, len(sequence.frames)) == (30, 5)
    assert "assuming 30" in caplog.text


def test_raw_h264_without_timing_states_no_rate(tmp_path):
    data = encode(tmp_path / "a.h264", numbered(range(8)), rate=10, pixels="yuv420p").read_bytes()
    start = data.index(b"\0\0\1\x67") + 4  # the sequence parameter set, whose timing is a flag and 65 bits
    stop = data.index(b"\0\0\0\1", start)
    bits = "".join(f"{byte:08b}" for byte in data[start:stop].replace(b"\0\0\3", b"\0\0"))
    timing = bits.index(f"1{1:032b}{20:032b}")
    bits = f"{bits[:timing]}0{bits[timing + 66 :]}".rstrip("0")
    bits += "0" * (-len(bits) % 8)
    (tmp_path / "a.h264").write_bytes(data[:start] + int(bits, 2).to_bytes(len(bits) // 8) + data[stop:])
    assert (VideoFile.open(tmp_path / "a.h264").frame_rate, numbers_in(tmp_path / "a.h264")) == (None, list(range(8)))


def test_frames_that_an_edit_list_hides_are_not_counted(tmp_path, caplog):
    path = encode(tmp_path / "a.mp4", numbered(range(20)), range(-5, 15))
    assert (VideoFile.open(path).length, numbers_in(path), caplog.text) == (15, list(range(5, 20)), "")


def test_recordings_that_were_joined_play_one_after_the_other(tmp_path):
    part = encode(tmp_path / "a.ts", numbered(range(10))).read_bytes()
    (tmp_path / "a.ts").write_bytes(2 * part)
    video = VideoFile.open(tmp_path / "a.ts")
    assert (video.length, video.frame_rate, numbers_in(video.path)) == (20, 25, 2 * list(range(10)))


@pytest.mark.parametrize(("codec", "pixels"), [("mpeg4", "yuv420p"), ("libx264", "yuv420p"), ("mjpeg", "yuvj420p")])
def test_frames_after_a_hole_in_an_avi_keep_their_numbers(tmp_path, caplog, codec, pixels):
    kept = [*range(6), *range(11, 20)]
    path = encode(tmp_path / "a.avi", numbered(kept), kept, codec=codec, pixels=pixels)
    video = VideoFile.open(path)
    assert (video.length, video.frame_rate, video.times) == (20, 25, None)
    assert numbers_in(path) == [*range(6), *[5] * 5, *range(11, 20)]
    assert not caplog.text


@pytest.mark.parametrize("name", ["a.avi", "a.mov"])
def test_frames_after_damage_keep_their_numbers(tmp_path, caplog, name):
    path = encode(tmp_path / name, numbered(range(20)), codec="mjpeg", pixels="yuvj420p")
    with av.open(str(path)) as container:
        packets = list(container.demux())
    start, stop, data = packets[6].pos - 8 * (name == "a.avi"), packets[8].pos + packets[8].size, path.read_bytes()
    path.write_bytes(data[:start] + bytes(stop - start) + data[stop:])
    assert numbers_in(path) == [*range(6), 5, 5, 5, *range(9, 20)]
    assert "damaged" in caplog.text


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts", "a.flv"])
def test_longer_sound_is_no_damage(tmp_path, caplog, name):
    path = encode(tmp_path / name, numbered(range(20)), sound=5)
    assert (VideoFile.open(path).length, numbers_in(path)) == (20, list(range(20)))
    assert not caplog.text


def test_the_writer_keeps_uneven_times(tmp_path):
    times = [0, 0.03, 0.1, 0.5, 0.52, 1.7]
    with video_writer(tmp_path / "a.mp4", 3) as write:
        for image, seconds in zip(numbered(range(6)), times, strict=True):
            write(image, seconds)
    with av.open(str(tmp_path / "a.mp4")) as container:
        assert [frame.time for frame in container.decode()] == pytest.approx(times)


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
