"""Relation-aware multi-object tracking."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from relgraph.errors import InputError
    from relgraph.tracking.linking import link_tracks
    from relgraph.tracking.relation import RelationTracker
    from relgraph.tracking.relation.multi import MultiStreamTracker
    from relgraph.tracking.reltracktor import RelTracktor
    from relgraph.tracking.result import Tracks
    from relgraph.tracking.tracktor import Tracktor

__all__ = ["InputError", "MultiStreamTracker", "RelTracktor", "RelationTracker", "Tracks", "Tracktor", "link_tracks"]

_MODULES = {
    "InputError": "errors",
    "MultiStreamTracker": "tracking.relation.multi",
    "RelTracktor": "tracking.reltracktor",
    "RelationTracker": "tracking.relation",
    "Tracks": "tracking.result",
    "Tracktor": "tracking.tracktor",
    "link_tracks": "tracking.linking",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that commands which need no torch do not wait for it."""
    if name not in _MODULES:
        raise AttributeError(f"module 'relgraph' has no attribute {name!r}")
    return getattr(import_module(f"relgraph.{_MODULES[name]}"), name)
