"""``relgraph submit``: check results and pack them for MOTChallenge's server."""

import argparse

from relgraph.evaluation.submission import write_submission


def main(args: argparse.Namespace) -> None:
    """Write the archive."""
    names = write_submission(args.benchmark, args.results, args.out)
    print(f"Wrote {args.out} with {', '.join(names)}")
