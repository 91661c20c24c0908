"""Opens saved weights and says which checkpoints are finite."""
