import pickle

import numpy as np

from relgraph.tracking.table import Table


def test_templates_give_shapes_types_and_defaults():
    table = Table(id=-1, state=np.ones((2, 3), np.float32))
    assert (len(table), table.state.shape) == (0, (0, 2, 3))
    table.append(2, id=np.array([4, 5]))
    table.append(0)
    table.append(1, state=7.0)
    assert table.id.tolist() == [4, 5, -1]
    assert table.state.dtype == np.float32 and table.state.sum(axis=(1, 2)).tolist() == [6, 6, 42]


def test_follows_a_list_of_rows():
    random, table, rows = np.random.default_rng(0), Table(number=0, double=0.0), []
    for _ in range(50):
        new = random.integers(100, size=random.integers(4))
        table.append(len(new), number=new, double=2 * new)
        kept = random.random(len(table)) < 0.8
        table.keep(kept)
        table.keep(slice(-5, None))
        rows = [row for row, keep in zip([*rows, *new], kept, strict=True) if keep][-5:]
        assert table.number.tolist() == rows == (table.double / 2).tolist()


def test_writing_to_rows_changes_neither_defaults_nor_inputs_nor_copies():
    given, table = np.array([3.0]), Table(given=0.0, state=np.zeros(2))
    table.append(1, given=given)
    copy = pickle.loads(pickle.dumps(table))
    table.given += 1
    table.state += 1
    table.append(1)
    assert given.tolist() == copy.given.tolist() == [3]
    assert table.columns()["state"].tolist() == [[1, 1], [0, 0]]
