import numpy as np
import pytest
import torch

from relgraph import InputError
from relgraph.graph import relation_edges
from relgraph.relations import RelationObserver, Relations

A, B = [100, 100, 140, 200], [130, 105, 170, 205]


def test_importance_is_the_turn_of_the_embedding_without_the_neighbour():
    observer, graphs = RelationObserver(10), []
    for step in range(6):
        relations = observer.update([7, 3, 5], np.array([A, B, np.add(A, -30)]) + np.array([[3], [-2], [1]]) * step)
        graphs.append(observer.memory.graph())
    deaf = None
    for graph in graphs:
        heard = graph.edge_index[0] != 1  # the second track sends nothing
        edges = graph.edge_index[:, heard], graph.edge_attr[heard]
        deaf = observer.engine.model.encoder.step(graph.x, *edges, torch.arange(3), deaf)
    (senders, receivers), importance = relations.edge_index, relations.importance
    cosine = torch.cosine_similarity(graphs[-1].r[0].double(), deaf.r[0].double(), dim=0)
    assert importance[(senders == 1) & (receivers == 0)].item() == pytest.approx(
        1 - cosine.item() ** 2, rel=1e-2, abs=1e-7
    )


@pytest.mark.parametrize("d_th", [0, 8, 40])
def test_edges_are_those_of_equation_1(d_th):
    corners = np.random.default_rng(0).uniform(0, 400, (12, 2))
    boxes = np.hstack([corners, corners + np.array([40, 100])])
    relations = RelationObserver(d_th=d_th).update(range(12), 3 * boxes)
    edges, distance = relation_edges(torch.tensor(boxes), d_th)
    assert relations.edge_index.tolist() == edges.tolist()
    assert relations.distance == pytest.approx(distance.numpy())


def test_the_order_of_rows_and_the_resolution_do_not_matter(film, street):
    tracks, rng = film(street, 5), np.random.default_rng(0)
    plain, other = RelationObserver(5), RelationObserver(5)
    for seen in tracks.by_frame(range(1, 28)):
        order = rng.permutation(len(seen))
        results = plain.update(seen.ids, seen.boxes), other.update(seen.ids[order], 4 * seen.boxes[order])
    first, second = (result.to_frame().sort_values(["id", "other"]).to_numpy() for result in results)
    assert first == pytest.approx(second, abs=1e-4)
    assert results[0].groups == results[1].groups == {1: 1, 2: 1}


def test_memory_stays_flat_as_people_come_and_go():
    observer = RelationObserver(2)
    for frame in range(150):
        observer.update(np.array([0, 1]) + 2 * (frame // 5), [A, B])
    encounters = observer.live_groups.scorer.encounters
    assert max(len(observer.stream.tracks), len(encounters.people), len(encounters.table)) <= 8
    assert observer.importance_state.pairs.size(1) <= 56
    for _ in range(30):
        relations = observer.update([], [])
    assert (relations.edges, relations.groups, len(encounters.people), len(encounters.table)) == ([], {}, 0, 0)


def test_a_broken_box_takes_part_in_nothing():
    observer = RelationObserver(2)
    for _ in range(4):
        relations = observer.update(torch.tensor([5, 2_000_000_000, 16777217]), [[np.nan] * 4, A, B])
    assert set(relations.to_frame()["id"]) == {2_000_000_000, 16777217}
    assert np.isfinite(relations.importance).all() and 5 not in relations.groups


@pytest.mark.parametrize(
    ("ids", "message"), [([1], "2 boxes but 1 ids"), ([4, 4], "id 4 occurs twice"), ([1, 0.5], "whole")]
)
def test_bad_identities_are_refused(ids, message):
    with pytest.raises(InputError, match=message):
        RelationObserver().update(ids, [A, B])


def test_conversions_agree():
    edges, values = np.array([[1, 0, 2, 0], [0, 1, 0, 2]]), np.array([0.4, 0.9, 0.1, 0.05])
    relations = Relations(
        np.array([9, 4, 6, 1]), np.array([A, B, A, B]), edges, 10 * values, values / 2, values, {9: 3, 4: 3}
    )
    assert relations.edges == [(4, 9, 0.9)]
    data, graph = relations.to_data(), relations.to_networkx()
    assert data.validate() and data.group.tolist() == [3, 3, 0, 0] and data.edge_attr.shape == (4, 1)
    assert graph.edges[4, 9] == {"distance": 4, "importance": 0.2}
    assert graph.nodes[1] == {"box": tuple(B), "group": 0}
    assert relations.to_frame().iloc[0].tolist() == [9, 4, 4, 0.2]
