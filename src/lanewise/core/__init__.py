"""Plain values: data types, shapes, quantization, borders, windows, tensors and errors."""
