"""Sparse optical flow."""

from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import boolean, f32, i32
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import Operator, operator
from lanewise.graph.primitives import custom, elementwise, literal, reshaped
from lanewise.graph.trace import as_array
from lanewise.lang import Value
from lanewise.ops.checks import as_flag, as_non_negative, as_real, require_plain, require_shape
from lanewise.ops.movement.borders import border_value
from lanewise.ops.vision.geometry.pyramids import gaussian_pyramid
from lanewise.ops.vision.images import WHITE, as_window, extents, require_border, require_image
from lanewise.schedules.vision.track import SCHARR_GAIN, Window, track

_MOST_STEPS = 1000  # Ends a search by `epsilon` alone that never settles.
_LARGEST_WINDOW = 1 << 14  # Elements. A CPU keeps six floats for each on its stack.


class _OnPyramids(Operator):
    def _simple(self, name: str, item: Any) -> Any:
        """A list given as a frame is a pyramid, and not the rows of one array."""
        return item if name in ("a", "b") else super()._simple(name, item)


@operator(acl="OpticalFlow", types="uint8, uint16, float32", kind=_OnPyramids)
def optical_flow_lk(
    a: Array | Sequence[Array],
    b: Array | Sequence[Array],
    points: Array,
    *,
    estimates: Array | None = None,
    window: Any = 21,
    levels: int = 4,
    scale: float = 0.5,
    epsilon: float = 0.01,
    iterations: int = 30,
    termination: str = "both",
    min_eigenvalue: Any = 1e-4,
    border: str = "replicate",
    value: Any = None,
    whole_window: bool = False,
    rounded: bool = False,
) -> tuple[Array, Array]:
    """Follow (n, 2) `points` (x, y) from frame `a` to `b`. Return (positions, is_tracked).

    This is pyramidal Lucas-Kanade. From the coarsest level on, each step moves a position, which
    starts at `estimates` or the point, by -inverse(sum(g g')) sum(g (b - a)). The sums are over
    the `window` and the channels, and g is the Scharr gradient of `a`. A batch takes (N, n, 2).

    A frame is an image, of which `levels` are made, or a list of levels, each `scale` times the
    last. Levels smaller than the window are skipped. `termination` says when a level ends:
    after `iterations` steps ("iterations"), at a step of at most `epsilon` pixels ("epsilon"), or
    at whichever comes first ("both").

    A point is lost if it leaves the image, or if the smaller eigenvalue of mean(g g') is under
    `min_eigenvalue`, with g in 32 / 255 of white per pixel. Its position is then the last estimate.
    With ACL's `whole_window`, or `border="valid"`, all of its window must stay inside. Positions
    are float32, or int32 if `rounded`.

    >>> y, x = np.mgrid[:40, :40]
    >>> def spot(at):
    ...     return np.exp(-((x - at) ** 2 + (y - 20) ** 2) / 30).astype(np.float32)
    >>> positions, tracked = lw.optical_flow_lk(spot(18), spot(20.5), [[18, 20], [-5, 0]])
    >>> positions[0].round(1).tolist(), tracked.tolist()
    ([20.5, 20.0], [True, False])
    """
    require_border(border)
    require_choice("termination", termination, ("both", "epsilon", "iterations"))
    (rows, columns), steps = as_window("window", window), as_integer("iterations", iterations, 0)
    epsilon = as_non_negative("epsilon", epsilon)
    min_eigenvalue = as_non_negative("min_eigenvalue", min_eigenvalue)
    is_ready = all(isinstance(frame, tuple | list) for frame in (a, b))
    if not 0 < as_real("scale", scale) < 1 or (scale != 0.5 and not is_ready):
        raise invalid("scale", f"is {scale!r}", "0.5, or between 0 and 1 for two ready pyramids")
    beyond = "replicate" if border == "valid" else border
    firsts, seconds = (
        _pyramid(name, frame, levels, (rows, columns), beyond, value)
        for name, frame in (("a", a), ("b", b))
    )
    image = firsts[0]
    _require_alike(firsts, seconds)
    images, _, _, channels = extents(image)
    if (rows + 3) * (columns + 3) * channels > _LARGEST_WINDOW:
        raise invalid("window", f"is {window!r}", f"under {_LARGEST_WINDOW} elements, with its rim")
    starts = _as_points("points", points, image)
    if estimates is not None:
        require_shape("estimates", estimates, points.shape)
    found = starts if estimates is None else _as_points("estimates", estimates, image)

    margins = (-1, -1)
    if as_flag("whole_window", whole_window) or border == "valid":
        margins = columns // 2 + (border == "valid"), rows // 2 + (border == "valid")
    unit = SCHARR_GAIN * 32 / 255 * WHITE[image.dtype]
    rule = [
        border_value(image, value) if border == "constant" else 0,
        min_eigenvalue * unit**2 * rows * columns * channels,
        -1 if termination == "iterations" else epsilon * epsilon,
    ]
    for level in reversed(range(len(firsts))):
        _, height, width, _ = extents(firsts[level])
        frames = [reshaped(x[level], (images, height, width * channels)) for x in (firsts, seconds)]
        found, tracked = custom(
            track,
            [*frames, starts, found, *(literal(float(x), f32) for x in (scale**level, *rule))],
            [(starts.shape, f32), (starts.shape[:2], boolean)],
            Window(rows, columns, int(channels), beyond),
            margins,
            _MOST_STEPS if termination == "epsilon" else steps,
        )
    if as_flag("rounded", rounded):
        found = elementwise(_nearest_pixel, found)
    return reshaped(found, points.shape), reshaped(tracked, points.shape[:-1])


def _nearest_pixel(x: Value) -> Value:
    return lang.saturate(lang.floor(x + 0.5), i32)


def _pyramid(
    name: str, frame: Any, levels: int, window: tuple[int, int], border: str, value: Any
) -> list[Array]:
    """The finest level, and those that can hold the window."""
    is_ready = isinstance(frame, tuple | list)
    given = [as_array(level, name) for level in (frame if is_ready else [frame])]
    for level in given:
        require_image(name, level, tuple(WHITE))
    if not given or any(n == 0 for n in extents(given[0])[1:]):
        raise invalid(name, "is empty", "an image with pixels, or a list of its levels")
    if not is_ready and as_integer("levels", levels, 1) > 1:
        given += gaussian_pyramid(given[0], levels, border=border, value=value)[1:]
    for count, level in enumerate(given[1:], 1):
        if any(extent < side for extent, side in zip(extents(level)[1:3], window)):
            return given[:count]
    return given


def _require_alike(firsts: list[Array], seconds: list[Array]) -> None:
    if len(seconds) != len(firsts) and seconds[0].shape == firsts[0].shape:
        raise invalid("b", f"has {len(seconds)} levels", f"{len(firsts)}, as `a` has")
    for first, second in zip(firsts, seconds):
        require_shape("b", second, first.shape)
        for name, level in ("a", first), ("b", second):
            require_image(name, level, (firsts[0].dtype,))
        if extents(first)[::3] != extents(firsts[0])[::3]:
            raise invalid("a", f"has a level of {first.shape}", "the same images and channels")


def _as_points(name: str, points: Array, image: Array) -> Array:
    """(images, n, 2) floats."""
    require_plain(name, points)
    batch = image.shape[: image.ndim == 4]
    if points.ndim < 2 or points.shape != (*batch, points.shape[-2], 2):
        raise invalid(name, f"has shape {points.shape}", "(n, 2), or (N, n, 2) for N images")
    floats = elementwise(lambda x: lang.convert(x, f32), points)
    return reshaped(floats, (extents(image)[0], *points.shape[-2:]))
