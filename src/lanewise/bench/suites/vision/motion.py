"""Following points from one frame to the next."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Settings
from lanewise.bench.photos import photo, sizes
from lanewise.bench.samples import written

_SHIFT = (3, 5)  # Rows and columns. Averaging with a neighbour adds half a column.


def cases(settings: Settings) -> Iterator[Case]:
    for size in sizes(settings):
        yield from (_flow(settings, size, *row) for row in [(500, 21), (5000, 21), (5000, 9)])


def _flow(settings: Settings, size: tuple[int, int], count: int, window: int) -> Case:
    def inputs() -> list[Any]:
        (height, width), (down, right) = size, _SHIFT
        scene = photo(settings.photo, (height + down, width + right + 1))
        moved = (scene[down:, right:-1].astype(np.uint16) + scene[down:, right + 1 :] + 1) // 2
        points = np.random.default_rng(0).uniform(0, (width - 1, height - 1), (count, 2))
        in_raster_order = points[np.argsort(points[:, 1])].astype(np.float32)
        return [scene[:height, :width].copy(), moved.astype(np.uint8), in_raster_order]

    def in_opencv(cv2: Any, a: Any, b: Any, points: Any) -> Any:
        # Asking for eigenvalues spares it a last pass that measures each point's error.
        flags = cv2.OPTFLOW_LK_GET_MIN_EIGENVALS
        return cv2.calcOpticalFlowPyrLK(a, b, points, None, winSize=(window, window), flags=flags)

    return Case(
        "optical_flow_lk",
        f"u8 {written(size)}, {count} points, window {window}",
        inputs,
        partial(lw.optical_flow_lk, window=window),
        [Peer("cv2", "calcOpticalFlowPyrLK", in_opencv)],
        compare=_disagreement,
    )


def _disagreement(theirs: Any, ours: Any) -> str | None:
    """OpenCV samples in fixed point and mirrors the border, so a few points end up elsewhere."""
    (positions, tracked), found = ours, theirs[1].ravel() == 1
    is_near = np.linalg.norm(theirs[0] - positions, axis=1) < 0.1
    share = np.mean((found == tracked) & (is_near | ~found))
    return None if share >= 0.95 else f"agrees on only {share:.0%} of the points"
