import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch

from relgraph import InputError, MultiStreamTracker, RelationTracker
from relgraph.cli.main import main
from relgraph.data.boxfile import read_tracks
from relgraph.data.crowd import simulate_crowd
from relgraph.data.datasets import write_sequence
from relgraph.graph import relation_edges
from relgraph.nn import RelationConv
from relgraph.nn.features import EDGE, NODE, width
from relgraph.nn.relation_model import RelationModel
from relgraph.tracking.relation import network
from relgraph.tracking.relation.engine import Engine, Observation, Passage
from relgraph.training.corpus import with_simulated_detections
from tests.second_device import DEVICE, SecondDevice

A = np.array([100.0, 100, 150, 230])
RATES = {"door": 15, "hall": 5, 7: 30}


@pytest.fixture(scope="module")
def crowds():
    scenes = {name: simulate_crowd(seed, 30, rate, pan=30).sequence for seed, (name, rate) in enumerate(RATES.items())}
    return {name: replace(with_simulated_detections(scene), footage=None) for name, scene in scenes.items()}


@pytest.fixture(scope="module")
def feeds(crowds):
    frames = {name: crowd.detections.by_frame(crowd.frames) for name, crowd in crowds.items()}
    feeds = {name: [(frame.boxes, frame.scores) for frame in own] for name, own in frames.items()}
    feeds[7] = [([], []) if index % 4 else frame for index, frame in enumerate(feeds[7])]
    return feeds


def cameras(**settings):
    tracker = MultiStreamTracker(**settings)
    for name, rate in RATES.items():
        tracker.add(name, rate, (960, 540))
    return tracker


def run(tracker, feeds, frames):
    return [tracker.update({name: feed[index] for name, feed in feeds.items()}) for index in frames]


def assert_same(first, second):
    for name, column in vars(first).items():
        np.testing.assert_allclose(column, getattr(second, name), atol=0.01, err_msg=name)


@pytest.mark.parametrize("seed", range(3))
def test_a_batch_equals_separate_runs_as_streams_join_pause_and_leave(feeds, seed):
    rng, together, apart, places = np.random.default_rng(seed), MultiStreamTracker(15), {}, dict.fromkeys(feeds, 0)
    for _ in range(30):
        frames = {
            name: feeds[name][places[name]]
            for name in rng.permutation(np.array(list(feeds), object))[: rng.integers(4)]
        }
        for name, tracks in together.update(frames).items():
            apart[name] = apart.get(name) or RelationTracker(15, model=together.engine.model)
            assert_same(tracks, apart[name].update(*frames[name]))
            torch.testing.assert_close(together.graph(name).to_dict(), apart[name].graph.to_dict(), atol=0.01, rtol=0)
            places[name] += 1
            if rng.random() < 0.05:
                together.remove(name), apart.pop(name)
    assert set(together.streams) == set(apart)


def test_a_saved_state_goes_on_with_each_streams_rate_and_size(feeds, tmp_path):
    original, resumed = cameras(), MultiStreamTracker()
    run(original, feeds, range(14))
    original.save_state(tmp_path / "state")
    resumed.load_state(tmp_path / "state")
    assert {name: stream.frame_rate for name, stream in resumed.streams.items()} == RATES
    for first, second in zip(*(run(each, feeds, range(14, 30)) for each in (original, resumed)), strict=True):
        np.testing.assert_equal(*({name: vars(tracks) for name, tracks in side.items()} for side in (first, second)))


def test_a_refused_frame_names_its_stream_and_changes_none():
    tracker = MultiStreamTracker()
    tracker.update({"door": [A]})
    with pytest.raises(InputError, match="stream 'hall': 1 boxes but 2 scores"):
        tracker.update({"door": [A], "hall": {"boxes": [A], "scores": [0.9, 0.8]}})
    assert {name: stream.counters.frames for name, stream in tracker.streams.items()} == {"door": 1}


def test_memory_stays_flat_as_streams_come_and_go():
    tracker, sizes = MultiStreamTracker(), []
    for number in range(120):
        tracker.update({name: [A] for name in range(number, number + 3)})
        tracker.remove(number)
        sizes += [len(pickle.dumps(tracker))] * (number in (20, 119))
    assert sizes[1] <= sizes[0] + 100


def test_the_graph_is_that_of_equation_1_and_the_encoder_gives_its_embeddings():
    corners = np.random.default_rng(0).uniform(0, 400, (12, 2))
    boxes, tracker = np.hstack([corners, corners + np.array([40, 100])]), RelationTracker()
    assert tracker.graph.num_nodes == 0
    tracks, graph = tracker.update(2 * boxes), tracker.graph
    assert graph.validate() and (graph.num_node_features, graph.num_edge_features) == (width(NODE), width(EDGE))
    assert graph.edge_index.tolist() == relation_edges(torch.tensor(boxes), 15)[0].tolist() != [[], []]
    np.testing.assert_allclose(graph.boxes[graph.ids > 0], tracks.boxes, atol=1e-3)
    state = tracker.model.encoder.step(graph.x, graph.edge_index, graph.edge_attr, torch.arange(12))
    torch.testing.assert_close(graph.r, state.r)


def test_a_step_returns_what_it_built():
    engine, memories = Engine(), [RelationTracker().memory for _ in range(2)]
    for boxes in (([A], [A, A + 40]), ([A + 900, A], [A + 41])):
        frames = [each.stream.accept(each.stream.check(own)) for each, own in zip(memories, boxes, strict=True)]
        prediction = engine.predict(memories, [Passage(frame.seconds) for frame in frames])
        step = engine.update(prediction, [Observation(frame.detections) for frame in frames])
    assert (step.origins.tolist(), step.matches.tolist()) == ([0, -1, 1, 2], [1, 0, -1, 2])
    assert (step.graph.num_graphs, step.graph.batch.tolist()) == (2, [0, 0, 1, 1])


def assert_as_on_the_cpu(feeds, results):
    for first, second in zip(results, run(cameras(device="cpu"), feeds, range(len(results))), strict=True):
        for name in feeds:
            assert_same(first[name], second[name])


def test_a_replay_gives_what_the_model_does_at_every_size(feeds, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(network, "LARGE", 0)
        results = run(cameras(device="cpu"), feeds, range(30))
    assert_as_on_the_cpu(feeds, results)


def test_a_users_layer_and_hooks_run_in_every_frame():
    class Counting(RelationConv):
        def combine(self, root, total):
            calls.append("layer")
            return super().combine(root, total)

    calls, models = [], [RelationModel.load() for _ in range(2)]
    models[0].encoder.conv = Counting(64, 64, width(EDGE), edge_attention=True)
    models[1].encoder.conv.register_forward_hook(lambda *_: calls.append("hook"))
    for tracker in (RelationTracker(model=model) for model in models):
        for _ in range(3):
            tracker.update([A])
    assert calls == ["layer"] * 3 + ["hook"] * 3


def test_the_network_runs_on_another_device_and_never_mixes_them(feeds):
    with SecondDevice() as device:
        results = run(cameras(device=DEVICE), feeds, range(6))
    assert device.operations > 500
    assert_as_on_the_cpu(feeds, results)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_gives_the_cpus_tracks(feeds):
    assert_as_on_the_cpu(feeds, run(cameras(device="cuda"), feeds, range(30)))


def test_a_folder_is_tracked_in_one_batch_as_its_sequences_are_alone(crowds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, crowd in crowds.items():
        write_sequence(crowd, f"set/{name}")
        assert main(["track", f"set/{name}", "--out", "apart"]) == 0
    sizes, predict = [], Engine.predict
    monkeypatch.setattr(Engine, "predict", lambda self, *parts: sizes.append(len(parts[0])) or predict(self, *parts))
    assert main(["track", "set", "--out", "together", "device=cpu"]) == 0
    assert sizes == [3] * 30
    for name in crowds:
        assert_same(read_tracks(f"together/{name}.txt"), read_tracks(f"apart/{name}.txt"))


def test_ctrl_c_keeps_the_finished_frames_of_the_whole_batch(crowds, tmp_path, monkeypatch):
    def interrupted(self, memories, passages):
        if memories[0].stream.counters.frames > 10:
            raise KeyboardInterrupt
        return predict(self, memories, passages)

    for name, crowd in crowds.items():
        write_sequence(crowd, tmp_path / f"set/{name}")
    predict = Engine.predict
    monkeypatch.setattr(Engine, "predict", interrupted)
    assert main(["track", str(tmp_path / "set"), "--out", str(tmp_path / "out")]) == 130
    assert [read_tracks(tmp_path / f"out/{name}.txt").frames.max() for name in crowds] == [10] * 3
    assert main(["eval", str(tmp_path / "set"), str(tmp_path / "out")]) == 1
