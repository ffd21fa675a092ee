import pytest
import torch

from relgraph.nn import RelationEncoder, relation_importance


@pytest.fixture(params=[False, True], ids=["paper", "scene"])
def encoder(request, randomised):
    return randomised(RelationEncoder(3, 4, edge_dim=2, scene=request.param)).requires_grad_(False)


def weigh(encoder, clip, **options):
    state, found = None, []
    for frame in clip:
        importance, state = relation_importance(encoder, **vars(frame), state=state, **options)
        found.append(importance)
    return found, state


def last_embeddings(encoder, clip, pair=(-1, -1), since=0):
    """Run the clip with the edge between a pair of ids deleted from one frame on."""
    state = None
    for time, frame in enumerate(clip):
        kept = (frame.ids[frame.edge_index].t() != torch.tensor(pair)).any(1) | (time < since)
        state = encoder.step(frame.x, frame.edge_index[:, kept], frame.edge_attr[kept], frame.ids, state)
    return state.r


def by_deletion(encoder, clip, history):
    """Eq. 8 for the last frame's edges."""
    r, expected = last_embeddings(encoder, clip), []
    for edge in clip[-1].edge_index.t():
        pair, since = clip[-1].ids[edge].tolist(), len(clip) - 1
        while history and since > 0 and set(pair) <= set(clip[since - 1].ids.tolist()):
            since -= 1
        without = last_embeddings(encoder, clip, pair, since)
        expected.append(1 - torch.cosine_similarity(r[edge[1]], without[edge[1]], dim=0).item() ** 2)
    return torch.tensor(expected, dtype=torch.float64)


@pytest.mark.parametrize("history", [True, False])
def test_equals_deleting_the_edge(encoder, clip, history):
    found, state = weigh(encoder, clip, history=history, tolerance=0)
    for time, importance in enumerate(found):
        torch.testing.assert_close(importance, by_deletion(encoder, clip[: time + 1], history), atol=1e-12, rtol=1e-7)
    torch.testing.assert_close(state.encoder.r, last_embeddings(encoder, clip))


@pytest.mark.parametrize(("layer", "scale"), [("lin_query", 1000), ("lin_query", 0), ("lin_aggregate", 1e-3)])
def test_single_precision_survives_saturated_attention_ties_and_small_angles(encoder, make_clip, layer, scale):
    getattr(encoder.conv, layer).weight.mul_(scale)
    (frame,) = make_clip([1, 2, 3, 4, 5, 6])
    expected = by_deletion(encoder, [frame], history=False)
    frame.x = frame.x.float()
    (found,), _ = weigh(encoder.float(), [frame])
    torch.testing.assert_close(found.double().sqrt(), expected.clamp(min=0).sqrt(), atol=1e-5, rtol=1e-3)


def test_a_batch_equals_separate_runs(encoder, make_clip):
    clips = [make_clip([1, 2, 3], [3, 1, 2], [2, 3, 1]) for _ in range(2)]
    state, batch = None, torch.tensor([0, 0, 0, 1, 1, 1])
    for a, b in zip(*clips, strict=True):
        x, edge_attr, ids = (torch.cat([getattr(a, name), getattr(b, name)]) for name in ("x", "edge_attr", "ids"))
        edge_index = torch.cat([a.edge_index, b.edge_index + 3], dim=1)
        found, state = relation_importance(encoder, x, edge_index, edge_attr, ids, state, batch)
    torch.testing.assert_close(found, torch.cat([weigh(encoder, clip)[0][-1] for clip in clips]))


def test_pairs_are_forgotten_at_death_and_long_after_parting(encoder, make_clip):
    assert len(weigh(encoder, make_clip([1, 2, 3, 4], [1]))[1].r) == 0
    clip = make_clip(*[[1, 2, 3, 4]] * 80)
    for frame in clip[1:]:
        frame.edge_index, frame.edge_attr = frame.edge_index[:, :0], frame.edge_attr[:0]
    assert len(weigh(encoder, clip[:2])[1].r) == clip[0].edge_index.size(1) > 0
    assert len(weigh(encoder, clip)[1].r) == 0


def test_gradcheck(encoder, clip):
    def last_importance(x):
        clip[0].x = x
        return weigh(encoder, clip[:3])[0][-1]

    assert torch.autograd.gradcheck(last_importance, clip[0].x.requires_grad_(), fast_mode=True)


def test_autocast(encoder, clip):
    expected, _ = weigh(encoder, clip)
    for frame in clip:
        frame.x = frame.x.float()
    with torch.autocast("cpu", torch.bfloat16):
        found, _ = weigh(encoder.float(), clip)
    torch.testing.assert_close(torch.cat(found), torch.cat(expected).float(), atol=0.05, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_equals_cpu(encoder, clip):
    expected, _ = weigh(encoder, clip)
    for frame in clip:
        vars(frame).update({name: tensor.cuda() for name, tensor in vars(frame).items()})
    torch.testing.assert_close(weigh(encoder.cuda(), clip)[0], expected, check_device=False)
