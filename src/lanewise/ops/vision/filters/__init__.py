"""Operators that compute each pixel from the window around it."""
