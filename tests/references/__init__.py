"""What each operator should give, written as plainly as NumPy allows, in float64 or int64."""
