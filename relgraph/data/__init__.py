"""Box files, video, sequences and simulated crowds."""
