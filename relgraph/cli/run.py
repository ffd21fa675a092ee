"""``relgraph run``: the Hydra application."""

import argparse
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from relgraph.data.sequence import open_sequences
from relgraph.training.detector import train_detector


@hydra.main("pkg://relgraph.conf", "config", "1.3")
def job(config: DictConfig) -> None:
    sequences = [s for s in open_sequences(config.data.root, truth=True) if s.name not in config.data.hold_out]
    folder = Path(HydraConfig.get().runtime.output_dir)
    train_detector(sequences, folder, seed=config.seed, trainer=config.trainer, **config.train)


def main(args: argparse.Namespace) -> None:
    sys.argv[1:] = args.arguments
    job()
