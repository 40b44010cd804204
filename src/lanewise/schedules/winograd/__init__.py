"""Winograd's convolution. `convolve.py` is the way in."""
