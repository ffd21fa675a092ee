"""Tracking and detection metrics."""
