from itertools import pairwise

import numpy as np
import pytest

from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.tracking.interpolation import interpolate_gaps


@pytest.mark.parametrize(("rate", "longest", "most_frames"), [(10, 0.3, 3), (29.97, 0.2, 5), (30, 0, 0)])
def test_equals_plain_loops(rate, longest, most_frames):
    random, parts, expected = np.random.default_rng(0), [], {}
    for label, identity in enumerate([0, 7, 2_000_000_000]):
        frames = random.integers(1, 8, 20).cumsum()
        track = BoxTable.of(frames, random.uniform(0, 99, (20, 4)), identity, random.random(20), label)
        parts.append(track)
        rows = list(zip(frames, track.boxes, track.scores, strict=True))
        expected |= {(frame, identity): [*box, score, label, -1] for frame, box, score in rows}
        for (first, box, score), (last, next_box, next_score) in pairwise(rows):
            for frame in range(first + 1, last) if last - first - 1 <= most_frames else ():
                between = (box * (last - frame) + next_box * (frame - first)) / (last - first)
                expected[frame, identity] = [*between, min(score, next_score), label, 0]
    filled = interpolate_gaps(BoxTable.concatenate(parts)[random.permutation(60)], rate, longest)
    assert list(zip(filled.frames, filled.ids, strict=True)) == sorted(expected)
    columns = np.c_[filled.boxes, filled.scores, filled.classes, filled.visibility]
    np.testing.assert_allclose(columns, [expected[key] for key in sorted(expected)])


def test_nothing_is_filled_between_identities_or_in_an_empty_table():
    assert len(interpolate_gaps(BoxTable.of([1, 4], [[0, 0, 5, 5]] * 2, [1, 2]), 30)) == 2
    assert len(interpolate_gaps(BoxTable.of([], []), 30)) == 0


@pytest.mark.parametrize(
    ("identity", "rate", "longest", "hint"), [(-1, 30, 1, "identities"), (1, 0, 1, "rate"), (1, 30, -1, "longest")]
)
def test_bad_input_is_named(identity, rate, longest, hint):
    with pytest.raises(InputError, match=hint):
        interpolate_gaps(BoxTable.of([1], [[0, 0, 5, 5]], identity), rate, longest)
