"""The contraction on a GPU. `contract.py` is the way in."""
