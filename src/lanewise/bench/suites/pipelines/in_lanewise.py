"""The pipelines, as a user would write them."""

from typing import Any

import numpy as np

import lanewise as lw

SIDE = 416
MEAN, DEVIATION = np.array([123.7, 116.3, 103.5], "f4"), np.array([58.4, 57.1, 57.4], "f4")


@lw.compile
def edges(image: Any) -> Any:
    dx, dy = lw.sobel(lw.gaussian_blur(image, size=3), size=3)
    return lw.magnitude(dx, dy, norm="l1")


@lw.compile
def unsharp(image: Any) -> Any:
    blurred = lw.gaussian_blur(image, size=5)
    return ((3 * image.astype("int16") - blurred + 1) >> 1).astype("uint8")


@lw.compile
def harris(image: Any) -> Any:
    return lw.harris_response(image, sensitivity=0.04)


@lw.compile
def network_input(frame: Any) -> Any:
    rgb = lw.convert_color(frame, "nv12", "rgb", standard="bt601", range="limited")
    small = lw.resize(rgb, shape=(SIDE, SIDE))
    return ((small - MEAN) / DEVIATION).transpose(2, 0, 1)[None]


@lw.compile
def outlines(image: Any) -> Any:
    return lw.threshold(lw.dilate(image) - lw.erode(image), 30)
