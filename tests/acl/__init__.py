"""Runs the outputs recorded from the Arm Compute Library through Lanewise."""
