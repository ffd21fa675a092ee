"""Who matters to whom, and who walks together, in any tracker's output."""

from relgraph.relations.frame import Relations
from relgraph.relations.observer import RelationObserver

__all__ = ["RelationObserver", "Relations"]
