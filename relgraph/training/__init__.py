"""Training of the detector and the relation models."""
