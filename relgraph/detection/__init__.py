"""Detectors, as trackers need them."""
