"""Operators on images of shape (H, W), (H, W, C) or (N, H, W, C)."""
