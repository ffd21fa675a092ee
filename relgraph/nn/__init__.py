"""The relation layer, the encoder built on it, and relation importance."""

from relgraph.nn.conv import RelationConv
from relgraph.nn.encoder import EncoderState, RelationEncoder, paper_inputs
from relgraph.nn.importance import ImportanceState, relation_importance

__all__ = ["EncoderState", "ImportanceState", "RelationConv", "RelationEncoder", "paper_inputs", "relation_importance"]
