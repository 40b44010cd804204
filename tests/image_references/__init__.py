"""Image operators in NumPy, with float64 or int64."""
