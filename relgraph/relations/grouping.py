"""From verdicts on pairs to groups whose numbers last."""

from collections import Counter
from collections.abc import Mapping
from itertools import product

COHESION = 0.3  # two parties merge if the mean probability of the pairs between them reaches this


class Grouping:
    """Numbers groups from 1. When one splits or two merge, the number goes where most of its members go."""

    def __init__(self) -> None:
        self.groups: dict[int, int] = {}
        self.numbers = 0

    def update(self, probabilities: Mapping[tuple[int, int], float]) -> dict[int, int]:
        """The group of each identity that has one, given how likely pairs, the lower id first, are to be companions."""
        parties = cluster(probabilities)
        votes = Counter((party, self.groups[member]) for party in parties for member in party if member in self.groups)
        numbers: dict[tuple[int, ...], int] = {}
        taken = set()
        for (party, number), _ in votes.most_common():
            if party not in numbers and number not in taken:
                numbers[party] = number
                taken.add(number)
        for party in parties:
            if party not in numbers:
                self.numbers += 1
                numbers[party] = self.numbers
        self.groups = {member: number for party, number in numbers.items() for member in party}
        return self.groups


def cluster(probabilities: Mapping[tuple[int, int], float]) -> list[tuple[int, ...]]:
    """Join likely pairs, the likeliest first, unless that would chain parties that have little else in common."""
    party_of: dict[int, tuple[int, ...]] = {}
    likely = [pair for pair, probability in probabilities.items() if probability > 0.5]
    for pair in sorted(likely, key=probabilities.__getitem__, reverse=True):
        one, other = (party_of.get(member, (member,)) for member in pair)
        if one != other:
            support = sum(probabilities.get((min(link), max(link)), 0) for link in product(one, other))
            if support >= COHESION * len(one) * len(other):
                party_of |= dict.fromkeys(one + other, tuple(sorted(one + other)))
    return sorted(set(party_of.values()))
