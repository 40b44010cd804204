"""The maximum or the mean of each window, and the way back."""
