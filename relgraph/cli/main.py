"""The ``relgraph`` command. A subcommand's module is imported only once its arguments are known to be good."""

import argparse
import logging
import os
import re
import signal
import sys
from fractions import Fraction
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from relgraph.errors import InputError, out_of_memory

SOURCE_HELP = "a video, a folder of images, a detections file, a MOTChallenge sequence or a folder of sequences"
OVERRIDE = re.compile(r"[+~]*[\w./@-]+=.*|~[\w.]+", re.DOTALL)
INTERRUPTED, PIPE_CLOSED = 130, 141  # as shells report SIGINT and SIGPIPE


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    args = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    log = logging.getLogger("relgraph")
    notices = logging.StreamHandler()
    notices.setFormatter(logging.Formatter("relgraph: %(message)s"))
    if args.command != "run":  # there, Hydra sets up logging for each job
        log.addHandler(notices)
        log.setLevel(logging.INFO)
    keeps_frames = args.command in ("track", "detect", "demo")  # which treat SIGTERM as Ctrl-C
    on_sigterm = signal.signal(signal.SIGTERM, signal.default_int_handler) if keeps_frames else None
    try:
        status = import_module(f"relgraph.cli.{args.command}").main(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails again as it exits
        return PIPE_CLOSED
    except Exception as error:
        if not (isinstance(error, InputError | OSError) or out_of_memory(error)):
            raise
        print(f"relgraph: error: {_describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("relgraph: interrupted", file=sys.stderr)
        return INTERRUPTED
    finally:
        log.removeHandler(notices)
        if keeps_frames:
            signal.signal(signal.SIGTERM, on_sigterm)
    return status or 0


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    """Parse a command line. ``key=value`` overrides may stand anywhere, and a path may itself contain ``=``."""
    if arguments[:1] == ["run"]:
        return argparse.Namespace(command="run", arguments=arguments[1:])
    parser, commands = _parsers()
    if not arguments or arguments[0] not in commands:
        parser.parse_args(arguments or ["--help"])  # prints the help, the version or the mistake, and exits
    command = commands[arguments[0]]
    args, unknown = command.parse_known_intermixed_args(arguments[1:], argparse.Namespace(command=arguments[0]))
    if unknown:
        hint = "; settings are written key=value, as in tracker=sort" if args.command == "track" else ""
        command.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    if "source" in args:
        words = [args.source, *args.overrides]
        source = next((word for word in words if not OVERRIDE.fullmatch(word)), None)
        source = source or next(filter(os.path.exists, words), words[0])
        words.remove(source)
        args.source, args.overrides = Path(source), words
    for word in getattr(args, "overrides", ()):
        if not OVERRIDE.fullmatch(word):
            command.error(f"unexpected argument {word!r}: settings are written key=value")
    return args


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return out_of_memory(error) or str(error)


def _frame_rate(text: str) -> float:
    try:
        if Fraction(text) > 0:  # such as 30000/1001
            return float(Fraction(text))
    except (ValueError, ArithmeticError):
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(prog="relgraph", description="Relation-aware multi-object tracking.")
    parser.add_argument("--version", action="version", version=f"relgraph {version('relgraph')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    demo = add("demo", "track a simulated crowd, score it and draw it")
    demo.add_argument("--out", type=Path, default=Path("relgraph-demo"), metavar="DIR", help="default: %(default)s")

    track = add("track", "follow people through a video or a file of detections")
    link = add("link", "mend any tracker's finished tracks with hindsight")
    link.add_argument("source", metavar="TRACKS", help="a box file with identities, or a folder of them")
    detect = add("detect", "save a detector's boxes, to track or score them later")
    relations = add("relations", "find who relates to whom, and who walks together, in existing tracks")
    relations.add_argument("tracks", type=Path, metavar="TRACKS", help="a box file with identities, or a folder")
    relations.add_argument("--d-th", type=float, metavar="D", help="the longest edge of relations.csv (default: 15)")
    for command in (track, link, detect, relations):
        command.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write into")
        command.add_argument(
            "--fps", type=_frame_rate, metavar="N", help="frames a second (default: the source's, or 30)"
        )
    for command in (track, detect):
        command.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    examples = {
        track: "tracker=sort or offline=true",
        link: "linker.link_threshold=1",
        detect: "detector=coco_resnet50",
    }
    for command, example in examples.items():
        command.add_argument(
            "overrides", nargs="*", default=[], metavar="key=value", help=f"settings, such as {example}"
        )
    relations.add_argument("--video", type=Path, metavar="FILE", help="the tracks' footage, or a folder of footage")
    relations.add_argument("--render", action="store_true", help="also write a video with the groups drawn on it")
    track.add_argument("--render", action="store_true", help="also write a video with the tracks drawn on it")

    score = add("eval", "score tracks or detections against ground truth")
    score.add_argument("truth", type=Path, metavar="GT", help="a sequence, a folder of sequences or a box file")
    score.add_argument(
        "results", type=Path, metavar="RESULTS", help="a folder with <sequence>.txt for each, or one file"
    )
    score.add_argument("--json", action="store_true", help="print every column as JSON")
    score.add_argument("--thresholds", action="store_true", help="also show HOTA's parts at each overlap threshold")
    score.add_argument("--events", type=Path, metavar="FILE", help="write each match, miss and switch as CSV")
    score.add_argument("--detections", action="store_true", help="score boxes alone: precision, recall and AP")
    score.add_argument("--curve", type=Path, metavar="FILE", help="with --detections, write the curves as CSV")

    submit = add("submit", "check results and pack them for MOTChallenge's server")
    submit.add_argument("benchmark", type=Path, metavar="SEQUENCES", help="the sequences to cover, such as MOT17")
    submit.add_argument("results", type=Path, metavar="RESULTS", help="a folder with <sequence>.txt for each")
    submit.add_argument("--out", type=Path, required=True, metavar="FILE", help="the zip archive to write")

    add("run", "train and run experiments with Hydra: run [-m] experiment=NAME [key=value ...]")
    report = add("report", "turn a sweep into a table and a plot")
    report.add_argument("run_dir", type=Path, metavar="RUN_DIR", help="the folder that the sweep wrote")
    return parser, dict(commands.choices)
