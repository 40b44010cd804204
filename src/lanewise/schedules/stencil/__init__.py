"""Folds over the windows of each channel, as in pooling. `stencil.py` is the way in."""
