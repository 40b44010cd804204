"""Attention as one kernel, which goes through the keys in blocks and never writes the scores."""
