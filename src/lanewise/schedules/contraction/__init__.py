"""Sums of products, as in a matrix product or a convolution. `contract.py` is the way in."""
