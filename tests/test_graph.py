import math

import pytest
import torch
from torch_geometric.data import Batch, Data

from relgraph import graph
from relgraph.errors import InputError
from relgraph.graph import RelationGraph, relation_edges, relation_graph

BOX = torch.tensor([[100.0, 100, 150, 230]])


def crowd(count, extent=1000, seed=0):
    generator = torch.Generator().manual_seed(seed)
    corner = (torch.rand(count, 2, generator=generator) - 0.3) * extent
    return torch.cat([corner, corner + 50 * torch.randn(count, 2, generator=generator).exp()], dim=1)


def plain_edges(boxes, d_th, batch=None):
    shapes = [((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1) for x1, y1, x2, y2 in boxes.tolist()]
    graphs = [0] * len(shapes) if batch is None else batch.tolist()
    edges = {}
    for i, (xi, yi, wi, hi) in enumerate(shapes):
        for j, (xj, yj, wj, hj) in enumerate(shapes):
            distance = math.sqrt((xi - xj) ** 2 / min(wi, wj) + (yi - yj) ** 2 / min(hi, hj))
            if i != j and graphs[i] == graphs[j] and distance <= d_th:
                edges[j, i] = distance
    return edges


@pytest.fixture(params=["all pairs", "grid"])
def search(request, monkeypatch):
    if request.param == "grid":
        monkeypatch.setattr(graph, "_ALL_PAIRS_UP_TO", 0)
        monkeypatch.setattr(graph, "_PAIRS_AT_ONCE", 500)


@pytest.mark.parametrize("d_th", [0, 5, 15, 40, math.inf])
@pytest.mark.parametrize("batched", [False, True])
def test_edges_equal_a_plain_loop(search, d_th, batched):
    unusual = torch.tensor([[-1e6, -1e6, 1e6, 1e6], [1e13, 0, 1e13 + 64, 64], [1e13, 8, 1e13 + 64, 72]], dtype=float)
    boxes = torch.cat([crowd(80).double(), BOX, BOX, unusual])
    batch = torch.arange(len(boxes)) // 2 % 3 * 10**12 - 5 if batched else None
    edge_index, distance = relation_edges(boxes, d_th, batch)
    expected = plain_edges(boxes, d_th, batch)
    assert len(distance) == len(expected)
    assert dict(zip(map(tuple, edge_index.t().tolist()), distance.tolist(), strict=True)) == pytest.approx(expected)
    assert (edge_index[1].diff() >= 0).all()


def test_the_threshold_is_inclusive(search):
    boxes = torch.tensor([[0, 0, 16, 50], [60, 0, 76, 50]])
    assert relation_graph(boxes, 15).edge_attr.tolist() == [[15], [15]]
    assert relation_graph(boxes, 14.999).num_edges == 0


@pytest.mark.parametrize(("count", "edges"), [(0, 0), (1, 0), (40, 1560)])
def test_shapes_and_no_cap_on_neighbours(search, count, edges):
    data = relation_graph(BOX.repeat(count, 1).requires_grad_())
    assert (data.num_nodes, data.edge_index.shape, data.edge_attr.shape) == (count, (2, edges), (edges, 1))
    assert not data.edge_attr.requires_grad


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_does_not_change_the_edges(search, dtype):
    corner = torch.randint(150, 220, (60, 2), generator=torch.Generator().manual_seed(0)) * 8
    boxes = torch.cat([corner, corner + torch.tensor([48, 128])], dim=1)
    with torch.autocast("cpu", dtype):
        found = relation_edges(boxes.to(dtype), 40)
    torch.testing.assert_close(found, relation_edges(boxes.float(), 40), rtol=0, atol=0)


def test_the_transform_treats_a_batch_as_separate_frames():
    frames = [Data(boxes=crowd(count, seed=count)) for count in (20, 0, 30)]
    together = RelationGraph(20)(Batch.from_data_list(frames))
    apart = Batch.from_data_list([RelationGraph(20)(frame) for frame in frames])
    assert torch.equal(together.edge_index, apart.edge_index)
    assert torch.equal(together.edge_attr, apart.edge_attr)
    assert torch.equal(together[2].edge_index, RelationGraph(20)(frames[2]).edge_index)
    assert "edge_index" not in frames[0]


def test_thousands_of_frames_in_one_call():
    boxes = crowd(20, extent=300)
    edge_index, _ = relation_edges(boxes.repeat(3000, 1), 15, torch.arange(3000).repeat_interleave(20))
    assert edge_index.size(1) == 3000 * len(plain_edges(boxes, 15))
    assert torch.equal(edge_index[0] // 20, edge_index[1] // 20)


def test_the_edge_limit_is_per_graph(monkeypatch):
    monkeypatch.setattr(graph, "MAX_EDGES", 10_000)
    assert relation_graph(BOX.repeat(1000, 1), batch=torch.arange(1000) // 100).num_edges == 99_000
    with pytest.raises(InputError, match="over 10,000 edges"):
        relation_graph(BOX.repeat(50_000, 1))


@pytest.mark.parametrize("box", [[0, 0, 10, 0], [100, 100, 50, 130], [0, math.nan, 9, 9], [0, 0, math.inf, 9]])
def test_a_bad_box_is_named(box):
    with pytest.raises(InputError, match="box 1 is"):
        relation_graph(torch.cat([BOX, torch.tensor([box])]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((torch.ones(3, 5),), "shape"), ((BOX, -1), "d_th"), ((BOX, math.nan), "d_th"), ((BOX, 15, BOX[0]), "batch")],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        relation_graph(*arguments)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_equals_cpu(search):
    boxes = crowd(200).double()
    assert plain_edges(boxes, 15).keys() == set(map(tuple, relation_edges(boxes.cuda(), 15)[0].t().tolist()))
