"""The parts of object detectors: anchors, boxes, suppression and regions of interest."""
