"""The operators: each checks its arguments, and gives a formula over the graph's primitives."""
