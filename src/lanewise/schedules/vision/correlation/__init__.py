"""Weighs each window's pixels by taps that are known only at run time.

With few taps, `body` is a stage of a pipeline. Many have a kernel of their own, in `correlate`.
"""
