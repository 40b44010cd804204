"""Traces functions into graphs of primitives, fuses them, and binds them to arrays."""
