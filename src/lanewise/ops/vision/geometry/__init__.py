"""Operators that move pixels: resizing, cropping, warps and pyramids."""
