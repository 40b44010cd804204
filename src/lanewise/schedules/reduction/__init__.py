"""Combines all the elements along some axes. `reduce.py` is the way in."""
