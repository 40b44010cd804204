"""Correlation with many taps: through spectra on a CPU, and window by window on a GPU."""

import math
from collections.abc import Sequence
from typing import Any

from lanewise.schedules.map import reshaped, with_packed_pixels
from lanewise.schedules.operands import View
from lanewise.schedules.plan import Plan
from lanewise.schedules.vision.correlation import direct, spectra
from lanewise.schedules.vision.correlation.body import PIXELS, WEIGHTS, WHOLE_WEIGHTS, Correlation


def correlate(
    plan: Plan, results: list[View], operands: Sequence[Any], body: Correlation, shape: Any
) -> None:
    """Fill an NHWC result of `shape`. Operands are the body's sources; the image has its border."""
    (batch, height, width, channels), sources = shape, list(operands)
    for i in {WEIGHTS, WHOLE_WEIGHTS} if body.is_whole else {WEIGHTS}:
        sources[i] = reshaped(plan, sources[i], (len(body.rows) * len(body.columns),))
    image = with_packed_pixels(plan, sources[PIXELS])
    rows = (*image.shape[:2], image.shape[2] * channels)
    sources[PIXELS] = image.restrided(rows, (*image.strides[:2], 1))
    size, ns = (height, width * channels), math.prod(shape) * (1 + len(body.columns) / 32)
    out = reshaped(plan, results[0], (batch, *size))
    (direct if plan.target.is_gpu else spectra).launch(plan, body, out, sources, channels, ns)
