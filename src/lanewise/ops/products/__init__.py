"""Matrix products and convolutions, of floats and of bytes."""
