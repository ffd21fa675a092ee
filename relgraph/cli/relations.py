"""``relgraph relations``: who matters to whom, and who walks together, in a file of tracks."""

import argparse
import logging
from pathlib import Path

from tqdm import tqdm

from relgraph.data.boxfile import read_tracks
from relgraph.data.seqinfo import SequenceInfo
from relgraph.data.sequence import DEFAULT_FRAME_RATE, TRUTH_FILE
from relgraph.data.table import BoxTable
from relgraph.errors import InputError
from relgraph.files import replacing
from relgraph.pipeline.outputs import protect_inputs
from relgraph.relations import RelationObserver, find_groups

log = logging.getLogger(__name__)


def main(args: argparse.Namespace) -> None:
    """Write ``relations.csv`` and ``groups.csv``. They replace earlier ones only once both are complete."""
    source = args.tracks / TRUTH_FILE if (args.tracks / TRUTH_FILE).is_file() else args.tracks
    if source.is_dir():
        raise InputError(f"{source} is a folder: name one file of tracks, or a sequence with {TRUTH_FILE}")
    if args.out.exists() and not args.out.is_dir():
        raise InputError(f"{args.out} is a file, but --out names a folder")
    relations_file, groups_file = args.out / "relations.csv", args.out / "groups.csv"
    protect_inputs([relations_file, groups_file], source)

    tracks, info = read_tracks(source), SequenceInfo()
    if source.absolute().match(TRUTH_FILE):
        tracks, info = tracks[tracks.scores != 0], SequenceInfo.read(source.absolute().parents[1])  # 0 means ignore
    frame_rate = args.fps or info.frame_rate or DEFAULT_FRAME_RATE
    if not (args.fps or info.frame_rate):
        log.warning("%s states no frame rate: assuming %g a second (set it with --fps)", source, frame_rate)

    observer = RelationObserver(frame_rate, info.image_size, args.d_th, groups=False)
    with replacing(relations_file) as relations_scratch, replacing(groups_file) as groups_scratch:
        _write_relations(relations_scratch, observer, tracks)
        groups = find_groups(tracks, frame_rate)
        groups.to_csv(groups_scratch, index=False)
    if dropped := observer.follower.counters.dropped:
        log.warning("left out %d boxes that have no area", dropped)
    print(f"Groups: {groups['group'].nunique()}, with {groups['id'].nunique()} of {len(set(tracks.ids))} identities")
    print(f"Wrote {relations_file} and {groups_file}")


def _write_relations(path: Path, observer: RelationObserver, tracks: BoxTable) -> None:
    frames = tqdm(observer.replay(tracks), total=len(set(tracks.frames)), unit="frame", leave=False, disable=None)
    with path.open("w", newline="\n") as file:
        file.write("frame,id,other,distance,importance\n")
        for frame, relations in frames:
            other, person = relations.ids[relations.edge_index].tolist()
            rows = zip(person, other, relations.distance.tolist(), relations.importance.tolist(), strict=True)
            file.writelines("{},{},{},{:.5g},{:.5g}\n".format(frame, *row) for row in rows)
