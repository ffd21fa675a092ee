"""``relgraph relations``: who matters to whom, and who walks together, in a file of tracks."""

import argparse

from relgraph.pipeline.relations import find_relations


def main(args: argparse.Namespace) -> None:
    """Write ``relations.csv`` and ``groups.csv``, and print how many groups there are."""
    tracks, groups = find_relations(args.tracks, args.out, args.fps, args.d_th)
    print(f"Groups: {groups['group'].nunique()}, with {groups['id'].nunique()} of {len(set(tracks.ids))} identities")
    print(f"Wrote {args.out / 'relations.csv'} and {args.out / 'groups.csv'}")
