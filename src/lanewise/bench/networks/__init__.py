"""Networks with seeded random weights, for Lanewise and for PyTorch alike."""
