"""``groups.txt``: the true groups of a sequence, with the ids of one group on each line."""

from pathlib import Path

from relgraph.data.sequence import Sequence
from relgraph.errors import InputError


def groups_file(sequence: Sequence) -> Path:
    """Where a sequence's true groups are."""
    if sequence.folder is None or not (path := sequence.folder / "groups.txt").is_file():
        raise InputError(f"{sequence.name} has no groups.txt, which lists the ids of one group on each line")
    return path


def read_groups(sequence: Sequence) -> list[list[int]]:
    """A sequence's true groups, without the people who are not in its ground truth."""
    path, known = groups_file(sequence), set(sequence.scored_truth().ids.tolist())
    listed = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        try:
            listed.append([int(word) for word in line.split()])
        except ValueError:
            raise InputError(f"{path}, line {number}: a group is whole numbers with spaces between them") from None
    groups = [[person for person in group if person in known] for group in listed]
    if any(listed) and not any(groups):
        raise InputError(f"none of the ids in {path} is in the ground truth of {sequence.name}")
    return [group for group in groups if len(group) > 1]
