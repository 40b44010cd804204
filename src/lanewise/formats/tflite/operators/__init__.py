"""The converters of TFLite's operators, by family."""
