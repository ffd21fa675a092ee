import copy
import pickle

import pytest
import torch
from torch.nn.functional import leaky_relu
from torch_geometric.data import Batch, Data

from relgraph.errors import InputError
from relgraph.nn import RelationEncoder, paper_inputs


@pytest.fixture(params=[False, True], ids=["paper", "scene"])
def encoder(request, randomised):
    return randomised(RelationEncoder(3, 4, edge_dim=2, scene=request.param))


def stepped(encoder, clip):
    state, embeddings = None, []
    for frame in clip:
        state = encoder.step(**vars(frame), state=state)
        embeddings.append(state.r)
    return embeddings


def joined(*clips):
    """The arguments of ``forward`` for these clips."""
    graphs = [(Data(**vars(frame)), time, index) for index, clip in enumerate(clips) for time, frame in enumerate(clip)]
    frames, times, indices = zip(*graphs, strict=True)
    data = Batch.from_data_list(frames)
    labels = torch.tensor([times, indices])[:, data.batch]
    return data.x, data.edge_index, data.edge_attr, data.ids, *labels


def test_the_papers_size():
    assert sum(parameter.numel() for parameter in RelationEncoder().parameters()) == 314_496


def test_paper_inputs():
    now, before = torch.tensor([[100, 100, 150, 200]]), torch.tensor([[95, 110, 135, 210]])
    expected = torch.tensor([[0.125, 0.3, 0.05, 0.2, 0.2, -0.1, 0.2, 0]])
    torch.testing.assert_close(paper_inputs(now, before, (1000, 500)), expected)
    assert paper_inputs(now[:0], before[:0], (1000, 500)).shape == (0, 8)


def test_step_equals_the_equations(encoder, clip, plain_conv):
    zero, v, r = torch.zeros(4).double(), {}, {}
    for frame, found in zip(clip, stepped(encoder, clip), strict=True):
        ids = frame.ids.tolist()
        inputs = leaky_relu(frame.x @ encoder.lin_input.weight.t() + encoder.lin_input.bias)
        v = {i: encoder.gru_input(row, v.get(i, zero)) for i, row in zip(ids, inputs, strict=True)}
        if not ids:
            assert found.shape == (0, 4)
            r = {}
            continue
        nodes = torch.stack(list(v.values()))
        spatial, _ = plain_conv(encoder.conv, nodes, nodes, frame.edge_index, frame.edge_attr)
        scene = encoder.lin_scene(nodes.mean(0)) if encoder.lin_scene else 0
        r = {i: encoder.gru_relation(row + scene, r.get(i, zero)) for i, row in zip(ids, spatial, strict=True)}
        torch.testing.assert_close(found, torch.stack(list(r.values())))


def test_a_clip_goes_on_from_the_state_before_it(encoder, make_clip):
    clip = make_clip([1, 2, 3], [1, 2, 3], [3, 1, 4])
    state, rest = encoder.step(**vars(clip[0])), joined(clip[1:])
    before = [torch.cat([part, torch.zeros(3, 4)]) for part in (state.v, state.r)]
    torch.testing.assert_close(encoder(*rest, before=before), torch.cat(stepped(encoder, clip)[1:]))


def test_shuffled_clips_equal_separate_stepping(encoder, clip, make_clip):
    other = make_clip([1], [1, 2], [2, 1], [2])
    x, edge_index, edge_attr, *labels = joined(clip, other)
    order = torch.randperm(len(x))
    found = encoder(x[order], order.argsort()[edge_index], edge_attr, *(label[order] for label in labels))
    torch.testing.assert_close(found, torch.cat(stepped(encoder, clip) + stepped(encoder, other))[order])


def test_a_stepped_batch_equals_separate_runs(encoder, make_clip):
    clips = make_clip([1, 2], [2, 1, 3], [3, 1]), make_clip([1], [3, 1], [1, 2, 3])
    state = None
    for frames in zip(*clips, strict=True):
        x, edge_index, edge_attr, ids, _, batch = joined(*([frame] for frame in frames))
        state = encoder.step(x, edge_index, edge_attr, ids, state, batch)
    torch.testing.assert_close(state.r, torch.cat([stepped(encoder, clip)[-1] for clip in clips]))


def test_gradcheck(encoder, clip):
    x, edge_index, edge_attr, *labels = joined(clip)
    inputs = x.requires_grad_(), edge_attr.requires_grad_()
    assert torch.autograd.gradcheck(lambda x, attr: encoder(x, edge_index, attr, *labels), inputs, fast_mode=True)


def test_no_nodes(encoder, make_clip):
    assert encoder(**vars(*make_clip([])), frames=torch.empty(0, dtype=torch.long)).shape == (0, 4)


def test_trains_under_bfloat16_autocast(encoder, clip):
    x, *rest = joined(clip)
    expected = encoder(x, *rest)
    with torch.autocast("cpu", torch.bfloat16):
        found = encoder.float()(x.float(), *rest)
    found.sum().backward()
    torch.testing.assert_close(found, expected.float(), atol=0.05, rtol=0)
    assert all(parameter.grad.isfinite().all() for parameter in encoder.parameters())


def test_copies(encoder, clip):
    for twin in (copy.deepcopy(encoder), pickle.loads(pickle.dumps(encoder))):
        torch.testing.assert_close(twin(*joined(clip)), encoder(*joined(clip)))


def test_bad_labels_are_named(encoder, make_clip):
    twice = make_clip([7, 1, 7])
    with pytest.raises(InputError, match="id 7 occurs twice"):
        stepped(encoder, twice)
    with pytest.raises(InputError, match="id 7 occurs twice"):
        encoder(*joined(twice))
    *graph, ids, frames, _ = joined(make_clip([1, 2, 3, 4]))
    with pytest.raises(InputError, match="joins two frames"):
        encoder(*graph, ids, ids)
    with pytest.raises(InputError, match="ids must have one entry"):
        encoder(*graph, ids[1:], frames)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_equals_cpu(encoder, clip):
    expected = encoder(*joined(clip))
    torch.testing.assert_close(encoder.cuda()(*(tensor.cuda() for tensor in joined(clip))).cpu(), expected)
