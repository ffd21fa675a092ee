"""``relgraph relations``: who matters to whom, and who is with whom, in files of tracks."""

import argparse

from relgraph.pipeline.relations import Found, find_all_relations


def main(args: argparse.Namespace) -> None:
    """Write ``relations.csv``, ``groups.csv`` and if asked ``relations.mp4``, for each file of tracks."""
    find_all_relations(args.tracks, args.out, args.fps, args.d_th, args.video, args.render, _print_summary)


def _print_summary(found: Found) -> None:
    tracks, groups, files = found
    print(f"Groups: {groups['group'].nunique()}, with {groups['id'].nunique()} of {len(set(tracks.ids))} identities")
    print(f"Wrote {', '.join(map(str, files[:-1]))} and {files[-1]}")
