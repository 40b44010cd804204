"""The discrete Fourier transform, in steps that each transform tiles of short lines in cache.

A length only chooses tables and arguments: each type has one kernel for all steps.
"""

from lanewise.schedules.fourier.transform import transform

__all__ = ["transform"]
