"""Reads TFLite files. `operators/` has a converter for each operator."""

from lanewise.formats.tflite.reading import read

__all__ = ["read"]
