"""A seeded differential fuzzer: `python tests/fuzz.py --help`."""
