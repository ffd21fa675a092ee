"""Time the graph, the layer, importance and a training step beside their baselines. Needs only torch and PyG.

Run from the repository's root: ``python -m benchmarks.layer [--only conv graph importance training]``.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax, subgraph

from relgraph.graph import relation_edges, relation_graph
from relgraph.nn import RelationConv, RelationEncoder, relation_importance

CHANNELS, NEIGHBOURS, D_TH = 128, 15, 15


class Row(NamedTuple):
    name: str
    ours: Callable[[], object]
    baseline: Callable[[], object]


class LiteralConv(MessagePassing):
    """Eqs. 4-6 as printed, with every projection applied per edge."""

    def __init__(self, channels: int) -> None:
        super().__init__(aggr="sum")
        self.m1, self.m2 = nn.Linear(2 * channels + 1, channels), nn.Linear(channels, channels)
        self.a1, self.a2 = nn.Linear(channels, channels, bias=False), nn.Linear(channels, channels, bias=False)
        self.u = nn.Linear(2 * channels, channels)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        return leaky_relu(self.u(torch.cat([x, self.propagate(edge_index, x=x, edge_attr=edge_attr)], dim=1)))

    def message(self, x_i: Tensor, x_j: Tensor, edge_attr: Tensor, index: Tensor, size_i: int) -> Tensor:
        message = leaky_relu(self.m2(leaky_relu(self.m1(torch.cat([x_i, x_j, edge_attr], dim=1)))))
        score = leaky_relu((self.a1(x_i) * self.a2(x_j)).sum(1, keepdim=True), 0.2)
        return softmax(score, index, num_nodes=size_i) * message


def random_graph(nodes: int) -> tuple[Tensor, Tensor]:
    """Edges and their features, with the same number of distinct neighbours for every node."""
    receiver = torch.arange(nodes).repeat_interleave(NEIGHBOURS)
    sender = (receiver + 1 + torch.randperm(nodes - 1)[:NEIGHBOURS].repeat(nodes)) % nodes
    return torch.stack([sender, receiver]), torch.rand(len(sender), 1) * D_TH


def crowd(count: int) -> Tensor:
    """Boxes at the density of 200 people in a 1080p frame."""
    corner = torch.rand(count, 2) * torch.tensor([1920, 1080]) * (count / 200) ** 0.5
    return torch.cat([corner, corner + torch.tensor([60, 150]) * (0.5 + torch.rand(count, 1))], dim=1)


def train_step(module: nn.Module, run: Callable[..., Tensor], *inputs: object) -> None:
    run(*inputs).square().mean().backward()
    module.zero_grad()


def conv_rows() -> Iterator[Row]:
    layers = RelationConv(CHANNELS, CHANNELS), LiteralConv(CHANNELS)
    for nodes in [25, 200, 5000] + ([66_667] if torch.get_default_device().type == "cuda" else []):
        inputs = torch.randn(nodes, CHANNELS).mul(0.3).requires_grad_(), *random_graph(nodes)
        name = f"RelationConv, {nodes:,} nodes"
        yield Row(f"{name}, forward", *(partial(torch.inference_mode()(layer), *inputs) for layer in layers))
        yield Row(f"{name}, with backward", *(partial(train_step, layer, layer, *inputs) for layer in layers))


def dense_graph(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 1 as a full matrix, filled in place."""
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]).t() / 2, (boxes[:, 2:] - boxes[:, :2]).t()
    along_x, along_y = (
        (centre[:, None] - centre).square_().div_(torch.minimum(size[:, None], size))
        for centre, size in zip(centres.contiguous(), sizes.contiguous(), strict=True)
    )
    distance = along_x.add_(along_y).sqrt_()
    edge_index = (distance <= D_TH).fill_diagonal_(False).nonzero().t()
    return edge_index, distance[edge_index[0], edge_index[1]]


def graph_rows() -> Iterator[Row]:
    for build, count in [(relation_edges, 25), (relation_edges, 200), (relation_graph, 2000), (relation_graph, 20_000)]:
        boxes = crowd(count)
        yield Row(f"{build.__name__}, {count:,} boxes", partial(build, boxes, D_TH), partial(dense_graph, boxes))


def importance_rows(nodes: int = 200) -> Iterator[Row]:
    encoder = RelationEncoder().requires_grad_(False)
    x, ids, (edge_index, edge_attr) = torch.randn(nodes, 8), torch.arange(nodes), random_graph(nodes)
    weigh = partial(relation_importance, encoder, x, edge_index, edge_attr, ids)
    _, state = weigh()
    v, r = state.encoder.v, state.encoder.r

    def rerun_without_each_node() -> Tensor:
        _, full = encoder.advance(x, edge_index, edge_attr, v, r)
        importance = torch.empty(len(edge_attr))
        for node in range(nodes):
            kept = edge_index[0] != node
            _, without = encoder.advance(x, edge_index[:, kept], edge_attr[kept], v, r)
            importance[~kept] = 1 - torch.cosine_similarity(full, without)[edge_index[1, ~kept]] ** 2
        return importance

    for name, history in [("whole history", True), ("one step", False)]:
        yield Row(f"importance, {nodes} nodes, {name}", partial(weigh, state, history=history), rerun_without_each_node)


def clip_rows(clips: int, length: int, people: int, channels: int) -> Iterator[Row]:
    encoder = RelationEncoder(channels=channels)
    batch, frames, ids = torch.cartesian_prod(torch.arange(clips), torch.arange(length), torch.arange(people)).t()
    x, boxes = torch.randn(len(ids), 8), crowd(people).repeat(clips * length, 1)
    graph = relation_graph(boxes, D_TH, batch * length + frames)

    def cut(rows: Tensor) -> tuple[Tensor, ...]:
        edges = subgraph(rows, graph.edge_index, graph.edge_attr, relabel_nodes=True)
        return x[rows], *edges, ids[rows], batch[rows]

    def step_through(runs: list[list[tuple[Tensor, ...]]]) -> Tensor:
        embeddings = []
        for run in runs:
            state = None
            for *inputs, clip in run:
                state = encoder.step(*inputs, state, clip)
                embeddings.append(state.r)
        return torch.cat(embeddings)

    whole = partial(train_step, encoder, encoder, x, graph.edge_index, graph.edge_attr, ids, frames, batch)
    in_turn = [[cut((batch == clip) & (frames == frame)) for frame in range(length)] for clip in range(clips)]
    together = [[cut(frames == frame) for frame in range(length)]]
    for name, runs in [("in turn", in_turn), ("together", together)]:
        title = f"training, F={channels}, {clips} clips x {length} frames x {people} people, stepped {name}"
        yield Row(title, whole, partial(train_step, encoder, step_through, runs))


def training_rows() -> Iterator[Row]:
    yield from clip_rows(clips=8, length=10, people=21, channels=128)
    yield from clip_rows(clips=8, length=48, people=21, channels=64)


def median_seconds(row: Row, clock: Callable[[], float], budget: float) -> tuple[float, float]:
    """After a warm-up, alternate between the two sides for ``budget`` seconds and at least three rounds."""

    def timed(run: Callable[[], object]) -> float:
        start = clock()
        run()
        if torch.get_default_device().type == "cuda":
            torch.cuda.synchronize()
        return clock() - start

    timed(row.ours), timed(row.baseline)
    rounds, end = [], clock() + budget
    while len(rounds) < 3 or clock() < end:
        rounds.append((timed(row.ours), timed(row.baseline)))
    ours, baseline = map(statistics.median, zip(*rounds, strict=True))
    return ours, baseline


def peak_bytes(run: Callable[[], object]) -> int:
    """The most memory that one call holds in new tensors."""
    if torch.get_default_device().type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        run()
    return max(accumulate(event.nbytes() for event in profile.kineto_results.events() if event.name() == "[memory]"))


def main() -> None:
    suites = {"conv": conv_rows, "graph": graph_rows, "importance": importance_rows, "training": training_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=suites, default=list(suites))
    parser.add_argument("--seconds", type=float, default=2, help="time spent on each row")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="use process time on the CPU, for a busy machine")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    print("| device | what | ms | baseline ms | speed-up | peak MB | baseline MB |\n" + "|---" * 7 + "|")
    for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        if device == "cuda":
            torch.set_default_device(device)
        clock = time.process_time if options.cpu_time and device == "cpu" else time.perf_counter
        for suite in options.only:
            torch.manual_seed(0)
            for row in suites[suite]():
                ours, baseline = median_seconds(row, clock, options.seconds)
                times = f"{ours * 1e3:.3f} | {baseline * 1e3:.3f} | {baseline / ours:.1f}x"
                memory = f"{peak_bytes(row.ours) / 1e6:.2f} | {peak_bytes(row.baseline) / 1e6:.2f}"
                print(f"| {device} | {row.name} | {times} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
