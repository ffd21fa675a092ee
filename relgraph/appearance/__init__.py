"""What objects look like, as embeddings of unit length."""
