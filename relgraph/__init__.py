"""Relation-aware multi-object tracking."""
