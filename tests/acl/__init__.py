"""Runs the outputs recorded from the Arm Compute Library through Lanewise.

Each family of operators has a module here, whose functions are marked `@adapts("op", ...)`.
New modules are found without being listed.
"""
