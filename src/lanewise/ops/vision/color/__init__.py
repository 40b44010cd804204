"""Colour formats, and conversion between them."""
