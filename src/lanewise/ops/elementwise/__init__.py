"""Operators whose every result depends on one element of each operand. Operands broadcast."""
