"""Resample: a separable filter takes an image to another size, down its columns and then across."""

from collections.abc import Sequence
from typing import Any

from lanewise.schedules.axes import ceil_div
from lanewise.schedules.map import dense, reshaped
from lanewise.schedules.operands import View
from lanewise.schedules.patterns import is_packed
from lanewise.schedules.plan import Plan
from lanewise.schedules.resample_kernels import LINE, ROWS, WEIGHTS, Resampling, by_lines, by_pixels
from lanewise.schedules.work import estimate, split_rows, task_count

_MANY_CHANNELS = 128  # From here on, it pays to find each pixel's taps on their own.
# Each task first computes its columns' weights, which takes as long as some six rows.
_BAND, _SHORT_BAND = 128, 32


def resample(
    plan: Plan, results: list[View], operands: Sequence[Any], how: Resampling, grid: str, shape: Any
) -> None:
    """Fill a result, seen as `shape`, from an NHWC image and the value of a constant border."""
    out, (image, value) = reshaped(plan, results[0], shape), operands
    if how.filter.fixed_taps == 1:
        out, image, value = out.bits, image.bits, value.bits
    batch, height, width, channels = shape
    sizes = list(zip(image.shape[1:3], (height, width)))
    taps, lanes = [how.filter.taps(*pair) for pair in sizes], plan.target.lanes(how.dtype)
    many = _MANY_CHANNELS if how.filter.fixed_taps != 1 else 2 * lanes
    ns = estimate(out.size, [out, image], 8 * sum(taps))
    # The most output elements whose taps fit a line, and whose weights their table.
    pixels = (LINE // channels - taps[1] - 2) * max(width - 1, 1) // image.shape[2] - 2
    longest = min(pixels * channels, LINE, WEIGHTS // taps[1]) // lanes * lanes
    kernel: Any
    if plan.target.is_gpu:
        kernel, share = (by_pixels, how, 1), (0, 0)
        tasks = ceil_div(out.size, plan.target.group_size)
    elif channels >= many or how.dtype.bits != 32 or longest <= 0:
        kernel = by_pixels, how, min(lanes, 1 << channels.bit_length() - 1)
        tasks, share = split_rows(shape[:-1], ns)
    else:
        image = image if is_packed(image) else dense(plan, image, image.shape)
        strips = ceil_div(width * channels, longest)
        work = batch * height * strips
        rows = max(ceil_div(work, task_count(ns)), min(work // 8, _BAND), _SHORT_BAND)
        share = ceil_div(rows, ROWS) * ROWS, ceil_div(width * channels, strips * lanes) * lanes
        tasks = ceil_div(batch * height, share[0]) * ceil_div(width * channels, share[1])
        kernel = by_lines, how, channels
    plan.launch(
        *kernel,
        tasks=tasks,
        ns=ns,
        out=out,
        image=image,
        value=value,
        shape=shape,
        extents=image.shape[1:3],
        numbers=[how.filter.numbers(*pair, grid) for pair in sizes],
        taps=taps,
        share=share,
    )
