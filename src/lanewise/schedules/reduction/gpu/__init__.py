"""Reductions on a GPU. `rows.py` is the way in."""
