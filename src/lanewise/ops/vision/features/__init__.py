"""Corners, edges, optical flow and histograms of oriented gradients."""
