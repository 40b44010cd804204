"""The loops that only detectors use: over boxes, and over the regions that they name."""
