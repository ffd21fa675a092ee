import numpy as np
import pytest
import torch

from relgraph.data.crowd import simulate_crowd
from relgraph.detection.loading import load_detector
from relgraph.errors import InputError
from relgraph.nn.paper import SHIPPED, PaperModel
from relgraph.tracking.paper import PaperRelTracktor, untrained_model
from relgraph.tracking.run import track_sequence
from relgraph.tracking.sight_cache import cached
from relgraph.tracking.tracktor import Tracktor
from tests.painted import PaintDetector, paint, painted_sequence, person
from tests.second_device import DEVICE, SecondDevice

CROSSING = painted_sequence([{1: person(80 + 4 * step), 2: person(160 - 4 * step, 42)} for step in range(20)])


def assert_same_tracks(first, second):
    assert len(first)
    np.testing.assert_array_equal(first.ids, second.ids)
    np.testing.assert_allclose(first.boxes, second.boxes, atol=1e-3)


def random_model(detector, **settings):
    torch.manual_seed(0)
    model = untrained_model(detector, channels=8, **settings)
    model.regression.weight.data[:, 4:].normal_()
    return model


@pytest.mark.parametrize("settings", [{}, {"edges": False}, {"encoder": False}])
def test_an_untrained_reltracktor_equals_tracktor(settings):
    detector = PaintDetector(bias=0.5)
    tracker = PaperRelTracktor(detector, 10, model=untrained_model(detector, **settings), coast=1)
    tracks = track_sequence(tracker, CROSSING)
    assert (tracks.visibility == 0).any()
    assert_same_tracks(tracks, track_sequence(Tracktor(detector, 10, coast=1), CROSSING))


def test_with_another_detector_it_says_so_and_starts_from_that_head(caplog):
    detector = PaintDetector(bias=0.5)
    tracker = PaperRelTracktor(detector, 10, model=random_model(PaintDetector()))
    assert "another detector" in caplog.text
    assert_same_tracks(track_sequence(tracker, CROSSING), track_sequence(Tracktor(detector, 10), CROSSING))


@pytest.mark.parametrize(("edges", "d_th", "matters"), [(True, None, True), (True, 1, False), (False, None, False)])
def test_a_neighbour_matters_through_an_edge_and_a_frame_later(edges, d_th, matters):
    detector = PaintDetector()
    model, lefts = random_model(detector, edges=edges), []
    for others in ({}, {2: person(130)}):
        tracker = PaperRelTracktor(detector, 10, model=model, d_th=d_th, align=False)
        frames = [{1: person(100)}, {1: person(100)} | others, {1: person(100)} | others]
        lefts.append([tracker.update(image=paint(people)).boxes[0, 0] for people in frames])
    assert (np.abs(np.subtract(*lefts)) > 1e-4).tolist() == [False, False, matters]
    assert model.d_th == 15


def test_the_occlusion_head_carries_lost_tracks_only():
    detector = PaintDetector()
    model = untrained_model(detector, channels=8)
    model.occlusion[-1].bias.data[0] = 1  # a tenth of the width a frame
    tracker = PaperRelTracktor(detector, 10, model=model, coast=1, align=False)
    frames = [{1: person(100)}] * 2 + [{}] * 3 + [{1: person(100)}, {}]
    lefts = [tracker.update(image=paint(people)).boxes[0, 0] for people in frames]
    np.testing.assert_allclose(lefts, [100, 100, 102, 104, 106, 100, 102], atol=1e-3)


def test_a_saved_state_holds_the_embeddings(tmp_path):
    detector = PaintDetector()
    first, second = (PaperRelTracktor(detector, 10, model=random_model(detector)) for _ in range(2))
    for image in CROSSING.footage[:5]:
        first.update(image=image)
    first.save_state(tmp_path / "state"), second.load_state(tmp_path / "state")
    np.testing.assert_array_equal(*(each.update(image=CROSSING.footage[5]).boxes for each in (first, second)))


def test_a_state_of_another_model_is_refused(tmp_path):
    detector = PaintDetector()
    PaperRelTracktor(detector, model=random_model(detector)).save_state(tmp_path / "state")
    with pytest.raises(InputError, match="another model"):
        PaperRelTracktor(detector, model=untrained_model(detector, channels=8)).load_state(tmp_path / "state")


def test_a_negative_threshold_is_refused():
    with pytest.raises(InputError, match="d_th"):
        PaperRelTracktor(PaintDetector(), model=random_model(PaintDetector()), d_th=-1)


def test_the_shipped_models_belong_to_the_compact_detector(tmp_path):
    detector = load_detector()
    assert {PaperModel.load(name).detector for name in SHIPPED} == {detector.fingerprint}
    crowd = cached(simulate_crowd(frames=4).sequence, detector, tmp_path)
    untrained = PaperRelTracktor(detector, 15, model=untrained_model(detector))
    assert_same_tracks(track_sequence(untrained, crowd), track_sequence(Tracktor(detector, 15), crowd))
    assert len(track_sequence(PaperRelTracktor(detector, 15), crowd)) > len(crowd.truth) / 2


def track_on(device, **settings):
    detector = PaintDetector(bias=0.5)
    model = random_model(detector, **settings)
    tracks = track_sequence(PaperRelTracktor(detector, 10, model=model, device=device, coast=1), CROSSING)
    assert all(weight.is_cpu and weight.requires_grad for weight in model.parameters())
    return tracks


@pytest.mark.parametrize("settings", [{}, {"edges": False}, {"encoder": False}])
def test_on_another_device_no_tensors_mix_and_the_tracks_are_the_same(settings):
    with SecondDevice() as device:
        tracks = track_on(DEVICE, **settings)
    assert device.operations > len(CROSSING.frames)
    assert_same_tracks(tracks, track_on("cpu", **settings))


def test_the_model_runs_beside_the_detector_by_default():
    detector = PaintDetector()
    model, detector.device = random_model(detector), DEVICE
    assert PaperRelTracktor(detector, model=model).model.regression.weight.device == DEVICE


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_tracks_as_the_cpu_does():
    assert_same_tracks(track_on("cuda"), track_on("cpu"))
