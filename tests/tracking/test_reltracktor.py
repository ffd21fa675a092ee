import numpy as np
import pytest
import torch

from relgraph import InputError, RelTracktor
from relgraph.boxes import iou
from relgraph.data.crowd import simulate_crowd
from relgraph.detection.loading import load_detector
from relgraph.tracking.paper import PaperRelTracktor
from relgraph.tracking.run import track_sequence
from tests.painted import PaintDetector, paint, person


def test_one_public_detection_starts_a_track_that_regression_then_follows():
    detector = PaintDetector()
    tracker = RelTracktor(detector, frame_rate=10)
    for frame in range(15):
        people = {1: person(20 + 3 * frame), 2: person(200)}
        tracks = tracker.update([people[1]] if frame < 2 else [], image=paint(people))
        if frame == 1:
            assert tracks.rows.tolist() == [0]
    assert (tracks.ids.tolist(), tracks.rows.tolist(), tracks.predicted.tolist()) == ([1], [-1], [False])
    assert iou(tracks.boxes[0], people[1]) > 0.85
    assert detector.passes == {"features": 15, "regress": 15}


def test_an_occlusion_is_bridged_with_predicted_boxes():
    tracker, identities, bridged = RelTracktor(PaintDetector(), frame_rate=10), set(), []
    for frame in range(40):
        walker = person(40 + 4 * frame)
        tracks = tracker.update(image=paint({1: walker, 2: np.array([110.0, 30, 140, 105])}))
        identities |= set(tracks.ids.tolist())
        bridged += iou(tracks.boxes[tracks.predicted], walker).tolist()
    assert identities == {1, 2}
    assert len(bridged) >= 5
    assert np.mean(bridged) > 0.5


def test_appearance_relinks_two_who_changed_places_unseen():
    tracker = RelTracktor(PaintDetector(), frame_rate=10)
    scenes = [{1: person(100), 2: person(125)}] * 12 + [{}] * 10 + [{1: person(125), 2: person(100)}] * 4
    results = [tracker.update(image=paint(people)) for people in scenes]
    before, after = (tracks.ids[np.argsort(tracks.boxes[:, 0])].tolist() for tracks in (results[11], results[-1]))
    assert len(before) == 2
    assert after == before[::-1]


def test_a_saved_state_goes_on_exactly(tmp_path):
    images = [paint({1: person(20 + 3 * frame)}, pan=2 * frame) for frame in range(8)]
    first, second = RelTracktor(PaintDetector()), RelTracktor(PaintDetector())
    for image in images[:5]:
        first.update(image=image)
    first.save_state(tmp_path / "state")
    second.load_state(tmp_path / "state")
    for image in images[5:]:
        expected = first.update(image=image).boxes
        assert len(expected) == 1
        np.testing.assert_array_equal(second.update(image=image).boxes, expected)


def test_it_needs_the_image():
    with pytest.raises(InputError, match="image="):
        RelTracktor(PaintDetector()).update([person(20)])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", [RelTracktor, PaperRelTracktor])
def test_cuda_gives_the_cpus_tracks(kind, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    crowd = simulate_crowd(frames=6, parties=3).sequence
    cpu, cuda = (
        track_sequence(kind(load_detector(float32=True, device=device), crowd.frame_rate), crowd)
        for device in ("cpu", "cuda")
    )
    assert 0 < len(cuda) == len(cpu)
    same_frame = cpu.frames[:, None] == cuda.frames
    assert (iou(cpu.boxes[:, None], cuda.boxes) * same_frame).max(axis=1).min() > 0.95
