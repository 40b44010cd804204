"""ONNX's operators, by family. `registry` finds these modules, and explains their signatures."""
