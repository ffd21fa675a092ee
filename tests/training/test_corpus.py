import numpy as np
import pytest

from relgraph.data.datasets import write_sequence
from relgraph.data.sequence import Sequence
from relgraph.data.table import BoxTable
from relgraph.training.corpus import open_corpus


@pytest.fixture
def root(tmp_path):
    for folder, frames in (("a/one", 4), ("a/two", 36), ("b/three", 10)):
        truth = BoxTable.of(np.arange(frames) + 1, [[0, 0, 10, 20]] * frames, 1)
        write_sequence(Sequence("", 10, range(1, frames + 1), truth=truth), tmp_path / folder)
    return tmp_path


def test_a_mix_shares_out_by_the_root_of_the_length(root):
    shares = {"a": 0.8, "b": 0.2, "absent": 0}
    corpus = open_corpus(root, mix={name: {"folder": name, "share": shares[name]} for name in shares}, scores=False)
    assert corpus.shares == pytest.approx([0.2, 0.6, 0.2])
    assert corpus.without(["one"]).shares == pytest.approx([0.6, 0.2])


def test_the_root_is_split_alike_for_every_job_that_scores_on_it(root):
    def lengths(**arguments):
        corpus = open_corpus(root / "a", **arguments)
        return [[len(sequence.frames) for sequence in side] for side in (corpus.training, corpus.validation)]

    assert lengths() == [[3, 19], [1, 17]]
    assert lengths(validation=root / "b") == [[4, 36], [10]]
    assert lengths(scores=False) == [[4, 36], []]
    assert lengths(trains=False) == [[], [1, 17]]
    assert lengths(trains=False, validation=root / "a") == [[], [4, 36]]
