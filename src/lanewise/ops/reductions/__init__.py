"""Operators that sum up, scan or rank the elements along axes."""
