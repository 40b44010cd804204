"""Operators that scale elements by statistics of their row, plane or channel."""
