"""Trackers and their parts."""
