"""Who matters to whom, and who walks together, in any tracker's output."""

from relgraph.relations.frame import Relations
from relgraph.relations.groups import find_groups
from relgraph.relations.observer import RelationObserver

__all__ = ["RelationObserver", "Relations", "find_groups"]
