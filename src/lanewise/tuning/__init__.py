"""Measures schedules, keeps those that win beyond the noise, and reads ACL's GemmTuner files."""

from lanewise.tuning.measurement import Measurement

__all__ = ["Measurement"]
