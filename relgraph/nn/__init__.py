"""The relation layer, the encoder built on it, and relation importance."""

from relgraph.nn.conv import RelationConv
from relgraph.nn.encoder import EncoderState, RelationEncoder, paper_inputs

__all__ = ["EncoderState", "RelationConv", "RelationEncoder", "paper_inputs"]
