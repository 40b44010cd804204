"""ONNX files. `operators` has a function for each of ONNX's operators that we run."""

from lanewise.formats.onnx.reading import from_proto, read

__all__ = ["from_proto", "read"]
