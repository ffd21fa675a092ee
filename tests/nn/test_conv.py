import copy
import pickle

import pytest
import torch
import torch_geometric
from torch_geometric import EdgeIndex
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import Sequential

from relgraph.errors import InputError
from relgraph.nn import RelationConv
from relgraph.nn import conv as conv_module


@pytest.fixture
def conv(randomised):
    return randomised(RelationConv(3, 5, edge_dim=2))


@pytest.fixture
def graph():
    """Seven nodes, the last isolated, and 20 edges in no order."""
    pairs = torch.randperm(36)[:20]
    return torch.randn(7, 3).double(), torch.stack([pairs // 6, pairs % 6]), torch.randn(20, 2).double()


@pytest.fixture(params=["whole", "in blocks"])
def blocks(request, monkeypatch):
    if request.param == "in blocks":
        monkeypatch.setattr(conv_module, "_CPU_BLOCK", 1)


def test_output_and_attention_equal_the_equations(blocks, conv, graph, plain_conv):
    out, (edge_index, alpha) = conv(*graph, return_attention_weights=True)
    torch.testing.assert_close((out, alpha), plain_conv(conv, graph[0], *graph))
    assert edge_index is graph[1]


def test_edge_attention_adds_a_term_in_the_edges_features(randomised, graph):
    (x, edge_index, edge_attr), conv = graph, randomised(RelationConv(3, 5, edge_dim=2, edge_attention=True))
    expected = torch.zeros(20).double()
    for edge, (sender, receiver) in enumerate(edge_index.T):
        score = torch.nn.functional.leaky_relu(conv.lin_query(x[receiver]) @ conv.lin_key(x[sender]), 0.2)
        expected[edge] = (score + conv.lin_edge_query(x[receiver]) @ edge_attr[edge]).exp()
    totals = torch.stack([expected[edge_index[1] == receiver].sum() for receiver in edge_index[1]])
    torch.testing.assert_close(conv(*graph, return_attention_weights=True)[1][1][:, 0], expected / totals)
    with pytest.raises(InputError, match="needs the width of the edge features"):
        RelationConv(3, 5, edge_dim=None, edge_attention=True)


def test_gradcheck(blocks, conv, graph):
    x, edge_index, edge_attr = graph
    names, parameters = zip(*conv.named_parameters(), strict=True)

    def run(x, edge_attr, *values):
        return torch.func.functional_call(conv, dict(zip(names, values, strict=True)), (x, edge_index, edge_attr))

    inputs = (x.requires_grad_(), edge_attr.requires_grad_(), *parameters)
    assert torch.autograd.gradcheck(run, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(run, inputs, fast_mode=True)


def test_the_papers_size():
    conv = RelationConv(128, 128)
    assert sum(parameter.numel() for parameter in conv.parameters()) == 115_200
    assert repr(conv) == "RelationConv(128, 128)"


@pytest.mark.parametrize("nodes", [0, 1, 3])
def test_no_edges_give_a_zero_aggregate(conv, nodes):
    x = torch.randn(nodes, 3).double()
    out = conv(x, torch.empty(2, 0, dtype=torch.long), torch.empty(0, 2))
    torch.testing.assert_close(out, torch.nn.functional.leaky_relu(conv.lin_root(x)))
    out.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in conv.parameters())


def test_only_the_target_receives():
    conv, x, edge = RelationConv(3, 5), torch.randn(2, 3), torch.tensor([[0], [1]])
    changed = conv(x, edge, torch.ones(1)) != conv(x, edge[:, :0], torch.ones(0))
    assert changed.any(1).tolist() == [False, True]


@pytest.mark.parametrize("edge_dim", [None, 2])
def test_bipartite(randomised, graph, plain_conv, edge_dim):
    conv = randomised(RelationConv((3, 4), 5, edge_dim))
    senders, edge_index, edge_attr = graph
    receivers = torch.randn(9, 4).double()
    expected, _ = plain_conv(conv, senders, receivers, edge_index, edge_attr[:, : edge_dim or 0])
    torch.testing.assert_close(conv((senders, receivers), edge_index, edge_attr if edge_dim else None), expected)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_sparse_matrices(conv, graph, layout):
    x, edge_index, edge_attr = graph
    matrix = torch.zeros(7, 7, 2).double().index_put((edge_index[1], edge_index[0]), edge_attr)
    out, (edges, alpha) = conv(x, matrix.to_sparse(layout=layout, dense_dim=1), return_attention_weights=True)
    _, (_, expected) = conv(x, edges, matrix[edges[1], edges[0]], return_attention_weights=True)
    torch.testing.assert_close((out, alpha), (conv(*graph), expected))


def test_edge_index_class(conv, graph):
    x, edge_index, edge_attr = graph
    by_receiver, order = EdgeIndex(edge_index, sparse_size=(7, 7)).sort_by("col")
    torch.testing.assert_close(conv(x, by_receiver, edge_attr[order]), conv(*graph))


def test_int32_edges(graph):
    conv, (x, edge_index, edge_attr) = RelationConv(3, 32, 2).double(), graph
    torch.testing.assert_close(conv(x, edge_index.int(), edge_attr), conv(*graph))


def test_lazy_widths_and_reset(graph):
    conv = RelationConv(-1, 5, edge_dim=-1).double()
    assert conv(*graph).shape == (7, 5)
    for parameter in conv.parameters():
        torch.nn.init.constant_(parameter, 7)
    conv.reset_parameters()
    assert all(parameter.abs().max() < 1 for parameter in conv.parameters())


def test_copies_and_sequential(conv, graph):
    chain = Sequential("x, edge_index, edge_attr", [(conv, "x, edge_index, edge_attr -> x")])
    for twin in (copy.deepcopy(conv), pickle.loads(pickle.dumps(conv)), chain):
        torch.testing.assert_close(twin(*graph), conv(*graph))


def test_a_subclass_without_a_source_file(conv, graph):
    cell = {"RelationConv": RelationConv, "__name__": "__main__"}
    exec("class Mute(RelationConv):\n def message(self, part_i, part_j, edge_attr): return 0 * part_j", cell)
    mute = cell["Mute"](3, 5, edge_dim=2).double()
    mute.load_state_dict(conv.state_dict())
    x, edge_index, edge_attr = graph
    torch.testing.assert_close(mute(*graph), conv(x, edge_index[:, :0], edge_attr[:0]))


def test_explainer_finds_the_edges_into_a_node(blocks, graph):
    x, edge_index, edge_attr = graph
    task = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(RelationConv(3, 5, 2), GNNExplainer(epochs=2), "model", task, edge_mask_type="object")
    mask = explainer(x.float(), edge_index, edge_attr=edge_attr, index=1).edge_mask
    assert torch.equal(mask > 0, edge_index[1] == 1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_keeps_the_softmax_in_single_precision(graph, dtype):
    conv, x = RelationConv(3, 5, 2), graph[0].float()
    with torch.autocast("cpu", dtype):
        out, (_, alpha) = conv(x, *graph[1:], return_attention_weights=True)
        assert conv(x * 1500, *graph[1:]).isfinite().all()
    assert (out.dtype, alpha.dtype) == (dtype, torch.float32)
    torch.testing.assert_close(out.float(), conv(x, *graph[1:]), atol=0.05, rtol=0.05)


def test_compiles_to_one_graph_for_any_size(conv, graph):
    x, edge_index, edge_attr = graph
    compiled = torch.compile(conv, fullgraph=True, dynamic=True, backend="eager")
    torch.testing.assert_close(compiled(*graph), conv(*graph))
    smaller = x[:6].clone(), edge_index[:, :9].clone(), edge_attr[:9].clone()
    with torch.compiler.set_stance("fail_on_recompile"):
        torch.testing.assert_close(compiled(*smaller), conv(*smaller))


def test_bad_edges_are_named(conv, graph):
    x, edge_index, edge_attr = graph
    for arguments, cause in [
        ((edge_index,), "edge_attr is missing"),
        ((edge_index, edge_attr[:1]), r"shape \(20, 2\)"),
        ((edge_index, edge_attr[:, 0]), r"shape \(20, 2\)"),
        ((edge_index.t(), edge_attr), r"shape \(2, E\)"),
    ]:
        with pytest.raises(InputError, match=cause):
            conv(x, *arguments)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("with_torch_scatter", [False, True])
def test_cuda_equals_cpu(conv, graph, monkeypatch, with_torch_scatter):
    if with_torch_scatter:
        pytest.importorskip("torch_scatter")
    monkeypatch.setattr(torch_geometric.typing, "WITH_TORCH_SCATTER", with_torch_scatter)

    def run(device):
        out = conv.to(device)(*(tensor.to(device) for tensor in graph))
        return out, torch.autograd.grad(out.sum(), list(conv.parameters()))

    torch.testing.assert_close(run("cuda"), run("cpu"), check_device=False)
