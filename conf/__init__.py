"""Hydra configs, installed as ``relgraph.conf``."""
