"""``relgraph link``: mend any tracker's finished tracks with hindsight."""

import argparse

from relgraph.cli.track import print_summary
from relgraph.pipeline.linking import link


def main(args: argparse.Namespace) -> None:
    """Write ``<name>.txt`` for each file of tracks."""
    link(args.source, args.out, args.overrides, args.fps, print_summary)
