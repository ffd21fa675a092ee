import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from relgraph.data.sequence import open_sequences
from relgraph.detection.compact import compact_faster_rcnn
from relgraph.detection.faster_rcnn import Detector
from relgraph.errors import InputError
from relgraph.tracking.frame_features import extract
from relgraph.tracking.picture import sketches
from relgraph.tracking.run import track_sequence
from relgraph.tracking.sight_cache import cached
from relgraph.tracking.tracktor import Tracktor
from tests.painted import PaintDetector, paint, person


@pytest.fixture
def sequence(tmp_path):
    (tmp_path / "pan").mkdir()
    for step in range(4):
        Image.fromarray(paint({1: person(100 - 5 * step)}, 8 * step)).save(tmp_path / "pan" / f"{step}.png")
    return open_sequences(tmp_path / "pan", 10)[0]


def test_cached_sights_track_exactly_as_images_do(sequence, tmp_path):
    torch.manual_seed(0)
    model = compact_faster_rcnn()
    model.transform.min_size, model.rpn._post_nms_top_n["testing"] = (64,), 20
    detector = Detector(model)
    direct, stored = (
        track_sequence(Tracktor(detector, start_score=0.1, keep_score=0.1), each)
        for each in (sequence, cached(sequence, detector, tmp_path / "cache"))
    )
    assert len(direct) > 4
    np.testing.assert_array_equal(direct.ids, stored.ids)
    np.testing.assert_array_equal(direct.boxes, stored.boxes)


def test_parallel_jobs_compute_each_frame_once(sequence, tmp_path):
    detector = PaintDetector()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: cached(sequence, detector, tmp_path / "cache"), range(3)))
    assert detector.passes["features"] == 4
    assert [len(list(result.footage)) for result in results] == [4, 4, 4]


def test_a_stopped_job_is_finished_by_the_next(sequence, tmp_path):
    detector, last_frame = PaintDetector(), sketches()
    paths = cached(sequence, detector, tmp_path / "cache").footage.paths
    paths[3].unlink(), paths[3].with_name("complete").unlink()
    sights = list(cached(sequence, detector, tmp_path / "cache").footage)
    assert detector.passes["features"] == 4 + 2
    np.testing.assert_array_equal(
        [each.warp for each in sights], [extract(im, detector, last_frame).warp for im in sequence.footage]
    )
    assert sights[3].warp[0, 2] == pytest.approx(-8, abs=0.2)


def test_other_footage_or_weights_are_never_mistaken(sequence, tmp_path):
    detector, other, folder = PaintDetector(), PaintDetector(bias=1), tmp_path / "cache"
    first = cached(sequence, detector, folder)
    assert cached(sequence, other, folder).footage.paths != first.footage.paths
    with pytest.raises(InputError, match="another detector"):
        track_sequence(Tracktor(other), first)
    Image.fromarray(paint({})).save(sequence.footage.paths[2])
    assert len(cached(sequence, detector, folder).footage[2].features.proposals) == 0
    for people in ({}, {1: person(5)}):
        (sight,) = cached(replace(sequence, footage=[paint(people)]), detector, folder).footage
        assert len(sight.features.proposals) == len(people)


@pytest.mark.parametrize(("room", "files"), [(1.9, 0), (2.1, 4)])
def test_a_sequence_is_written_only_if_it_leaves_half_of_the_free_space(sequence, tmp_path, monkeypatch, room, files):
    size = sum(path.stat().st_size for path in cached(sequence, PaintDetector(), tmp_path / "first").footage.paths)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=room * size))
    result = cached(sequence, PaintDetector(), tmp_path / "cache")
    assert len(list((tmp_path / "cache").rglob("*.safetensors"))) == files
    assert track_sequence(Tracktor(PaintDetector()), result).ids.tolist() == [1] * 4


def test_a_disk_that_fills_up_gets_its_space_back(sequence, tmp_path, monkeypatch, caplog):
    def write(path, content, really=Path.write_bytes):
        if "00000002" in path.name:
            raise OSError(errno.EDQUOT, "Disk quota exceeded")
        really(path, content)

    monkeypatch.setattr(Path, "write_bytes", write)
    assert cached(sequence, PaintDetector(), tmp_path / "cache") is sequence
    assert not list((tmp_path / "cache").rglob("*.safetensors"))
    assert "without the feature cache" in caplog.text
