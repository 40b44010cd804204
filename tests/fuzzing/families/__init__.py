"""Each module draws the cases of some operators, with references in NumPy."""
