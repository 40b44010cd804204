"""Operators that make, copy or rearrange elements, and compute nothing from them."""
