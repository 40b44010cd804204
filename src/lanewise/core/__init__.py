"""Plain values: data types, shapes, quantization, borders, windows, tensors and errors."""

# It must see the files before the modules that generate code are read, and all of them import this.
from lanewise.core import sources as sources
