"""Compiled chains of image operators, on a photograph at 640x480, 1080p and 4K.

Each has a row against OpenCV's chain of calls. The first three have another against Halide.
On a GPU the peer is PyTorch's chain.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings
from lanewise.bench.peers.libraries import stored
from lanewise.bench.photos import photo, sizes
from lanewise.bench.samples import written
from lanewise.bench.suites.pipelines import in_halide, in_lanewise, in_opencv, in_torch

_MARGIN = 3  # Halide repeats the edge of the input alone, which is quicker than that of each stage.


def cases(settings: Settings) -> Iterator[Case]:
    rows: list[tuple[str, Callable[[Any], Any], dict[str, Any]]] = [
        ("edges", partial(photo, settings.photo), {}),
        ("unsharp", partial(photo, settings.photo, channels=3), {"steps": 1}),
        ("harris", partial(photo, settings.photo), {"tolerance": 1e-4}),
        ("network_input", partial(_frame, settings), {"tolerance": 0.02}),
        ("outlines", partial(photo, settings.photo), {}),
    ]
    for name, image, checks in rows:
        for size in sizes(settings):
            ours, label = getattr(in_lanewise, name), written(size)
            case = partial(Case, name, inputs=partial(_listed, image, size), ours=ours, **checks)
            chains = [Peer("cv2", x.__name__, x, chain=True) for x in in_opencv.ROUTES[name]]
            yield case(label=label, peers=[*chains, *in_torch.PEERS[name]])
            if hasattr(in_halide, name) and not settings.on_gpu:
                peers = [
                    Peer("halide", x, Prepared(partial(in_halide.scheduled, name, x)))
                    for x in in_halide.AUTOSCHEDULERS
                ]
                yield case(label=f"{label}, Halide", peers=peers, compare=_insides_differ)


def _listed(image: Callable[[Any], Any], size: tuple[int, int]) -> list[Any]:
    return [image(size)]


def _frame(settings: Settings, size: tuple[int, int]) -> Any:
    pixels = photo(settings.photo, size, 3)
    return lw.convert_color(pixels, "rgb", "nv12", standard="bt601", range="limited")


def _insides_differ(theirs: Any, ours: Any) -> str | None:
    inside = slice(_MARGIN, -_MARGIN)
    gap = np.abs(theirs.astype(float) - (ours := stored(ours)))[inside, inside].max()
    allowed = 1e-4 * np.abs(ours).max() if ours.dtype.kind == "f" else 0
    return None if gap <= allowed else f"is off by {gap:.3g}"
