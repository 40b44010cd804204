"""Samples an image at computed positions. `warp.py` is the way in."""
