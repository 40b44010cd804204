"""The pipelines in OpenCV, by each route that might be its fastest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.bench.suites.pipelines.in_lanewise import DEVIATION, MEAN, SIDE


def _blurred(cv2: Any, image: Any, size: int) -> Any:
    return cv2.GaussianBlur(image, (size, size), 0, borderType=cv2.BORDER_REPLICATE)


def _l1_norm(cv2: Any, dx: Any, dy: Any) -> Any:
    return cv2.add(np.abs(dx, out=dx), np.abs(dy, out=dy), dst=dx)


def sobel(cv2: Any, image: Any) -> Any:
    blurred, border = _blurred(cv2, image, 3), cv2.BORDER_REPLICATE
    each = (cv2.Sobel(blurred, cv2.CV_16S, x, 1 - x, borderType=border) for x in (1, 0))
    return _l1_norm(cv2, *each)


def spatial_gradient(cv2: Any, image: Any) -> Any:
    blurred = _blurred(cv2, image, 3)
    return _l1_norm(cv2, *cv2.spatialGradient(blurred, borderType=cv2.BORDER_REPLICATE))


def add_weighted(cv2: Any, image: Any) -> Any:
    blurred = _blurred(cv2, image, 5)
    return cv2.addWeighted(image, 1.5, blurred, -0.5, 0, dst=blurred)


def corner_harris(cv2: Any, image: Any) -> Any:
    return cv2.cornerHarris(image, 3, 3, 0.04, borderType=cv2.BORDER_REPLICATE)


def blob_from_image(cv2: Any, frame: Any) -> Any:
    options = cv2.dnn.Image2BlobParams()
    options.size, options.mean = (SIDE, SIDE), tuple(MEAN.tolist())
    options.scalefactor = tuple((1 / DEVIATION).tolist())
    return cv2.dnn.blobFromImageWithParams(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), options)


def by_planes(cv2: Any, frame: Any) -> Any:
    small = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), (SIDE, SIDE))
    blob = np.empty((1, 3, SIDE, SIDE), np.float32)
    for plane, out, mean, scale in zip(
        cv2.split(small), blob[0], MEAN.tolist(), (1 / DEVIATION).tolist()
    ):
        cv2.addWeighted(plane, scale, plane, 0, -mean * scale, dst=out, dtype=cv2.CV_32F)
    return blob


def morphology(cv2: Any, image: Any) -> Any:
    gradient = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return cv2.threshold(gradient, 30, 255, cv2.THRESH_BINARY, dst=gradient)[1]


ROUTES: dict[str, list[Callable[[Any, Any], Any]]] = {
    "edges": [sobel, spatial_gradient],
    "unsharp": [add_weighted],
    "harris": [corner_harris],
    "network_input": [blob_from_image, by_planes],
    "outlines": [morphology],
}
