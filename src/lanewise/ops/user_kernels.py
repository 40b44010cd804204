"""Kernels that users write, as a function of single elements.

The function is traced on elements that stand for all of them. The elementwise operators that it
calls are formulas of the kernel language, and together they become the formula of one kernel.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from lanewise.core.errors import ValidationError, as_integer, invalid
from lanewise.core.shapes import as_axis
from lanewise.graph.arguments import is_array
from lanewise.graph.array import Array
from lanewise.graph.nodes import Map, Node, Rearrange, in_order
from lanewise.graph.operator import Operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.graph.trace import as_array
from lanewise.lang import Value
from lanewise.ops.checks import require_plain, require_rank
from lanewise.ops.movement.borders import border_value
from lanewise.ops.promotion import require_broadcast
from lanewise.ops.vision.images import LARGEST_WINDOW, extents
from lanewise.ops.vision.windows import Window
from lanewise.schedules.pipeline.stages import MOST_MIXED


@dataclass(eq=False, repr=False)
class _Element(Node):
    source: int
    """Which of the kernel's arrays it is from."""
    place: tuple[Any, ...] = ()


class Neighbours:
    """What a stencil kernel gets for an image."""

    def __init__(self, name: str, image: Array, source: int) -> None:
        self._name, self._source = name, source
        self.dtype, self.channels = image.dtype, extents(image)[3]

    def __getitem__(self, index: Any) -> Array:
        if not isinstance(index, tuple) or len(index) not in (2, 3):
            raise invalid(self._name, f"is read at {index!r}", "[dy, dx] or [dy, dx, channel]")
        place = [as_integer(f"{self._name}[...]", i) for i in index]
        if max(map(abs, place[:2])) > LARGEST_WINDOW // 2:
            raise invalid(self._name, f"is read at {index}", f"offsets up to {LARGEST_WINDOW // 2}")
        if len(place) == 3:
            if self.channels > MOST_MIXED or not -self.channels <= place[2] < self.channels:
                came = f"has {self.channels} channels and is read at {index}"
                raise invalid(self._name, came, f"one of them, and at most {MOST_MIXED} in all")
            place[2] = as_axis(place[2], self.channels)
        return Array(_Element((), self.dtype, (), self._source, tuple(place)))


class _Steps:
    """The operators between a kernel's elements and its results."""

    def __init__(self, results: Sequence[Any]) -> None:
        if not results or not all(isinstance(x, Array) for x in results):
            raise ValidationError(f"it returns {results!r}; expected a value made of its elements")
        self.results = [x.node for x in results]
        self.elements: list[_Element] = []
        self.maps: list[Map | Rearrange] = []
        inside: set[Node] = set()
        for node in in_order(self.results):
            if isinstance(node, _Element):
                self.elements.append(node)
            elif inside.isdisjoint(node.inputs):
                continue
            elif isinstance(node, Map | Rearrange) and not node.shape:
                self.maps.append(node)
            else:
                raise ValidationError(
                    "it makes an array of elements; expected elementwise operators on single values"
                )
            inside.add(node)
        used = [*(x for node in self.maps for x in node.inputs), *self.results]
        self.others = [Array(x) for x in dict.fromkeys(used) if x not in inside]
        """Its numbers and tables."""
        if any(x.shape or x.quantization for x in (*results, *self.others)):
            raise ValidationError(
                "it returns an array or a quantized value; expected plain, single values"
            )

    def __call__(self, read: Callable[[_Element], Value], others: Sequence[Value]) -> list[Value]:
        values: dict[Node, Value] = {x: read(x) for x in self.elements}
        values.update(zip((x.node for x in self.others), others))
        for node in self.maps:
            given = [values[x] for x in node.inputs]
            values[node] = node.epilogue(*given) if isinstance(node, Map) else given[0]
        return [values[x] for x in self.results]


class _UserKernel(Operator):
    """Its positional arrays are read element by element. Other arguments come as they are."""

    def __init__(
        self, function: Callable[..., Any], run: Callable[..., Array], **options: Any
    ) -> None:
        if not callable(function):
            raise invalid("function", f"is {function!r}", "a Python function")
        own = inspect.signature(function)
        if taken := [
            x.name for x in own.parameters.values() if x.name in options or x.kind is x.VAR_KEYWORD
        ]:
            raise invalid(
                "function", f"has a parameter `{taken[0]}`", f"no ** and none of {[*options]}"
            )

        @functools.wraps(function)
        def body(**arguments: Any) -> Array:
            chosen = {name: arguments.pop(name) for name in options}
            bound = inspect.BoundArguments(own, arguments)
            named = self._named(bound.args, {})
            arrays = {
                name: as_array(x, name) for name, x in named if isinstance(x, Array) or is_array(x)
            }
            if not arrays:
                raise ValidationError(
                    "it got no array; expected one among its positional arguments"
                )
            for name, x in arrays.items():
                require_plain(name, x)

            def call(elements: dict[str, Any]) -> Any:
                return function(*(elements.get(name, x) for name, x in named), **bound.kwargs)

            return run(call, arrays, **chosen)

        added = [
            inspect.Parameter(x, inspect.Parameter.KEYWORD_ONLY, default=options[x])
            for x in options
        ]
        bare = [x.replace(annotation=x.empty) for x in own.parameters.values()]
        body.__signature__ = own.replace(parameters=bare + added)  # type: ignore[attr-defined]
        super().__init__(body)
        self._source, self._run_with, self._options = function, run, options

    def _maker(self) -> Callable[[Callable[..., Any]], Operator]:
        return functools.partial(_UserKernel, run=self._run_with, **self._options)

    def _simple(self, name: str, item: Any) -> Any:
        return item


def _run_pointwise(call: Callable[..., Any], arrays: dict[str, Array]) -> Array:
    require_broadcast({**arrays})
    elements = [Array(_Element((), x.dtype, (), i)) for i, x in enumerate(arrays.values())]
    steps = _Steps([call(dict(zip(arrays, elements)))])

    def formula(*values: Value) -> Value:
        return steps(lambda x: values[x.source], values[len(arrays) :])[0]

    return elementwise(formula, *arrays.values(), *steps.others)


def _as_channels(pixel: Sequence[Any]) -> Sequence[Any]:
    """A number, such as an opaque alpha, takes the type of the other channels."""
    like = next((x for x in pixel if isinstance(x, Array)), None)
    if like is None:
        return pixel
    return [literal(border_value(like, x), like.dtype) if isinstance(x, Real) else x for x in pixel]


def _run_stencil(
    call: Callable[..., Any], arrays: dict[str, Array], border: str, value: Any
) -> Array:
    images = list(arrays.values())
    for name, x in arrays.items():
        require_rank(name, x, 2, 3, 4)
        if extents(x)[:3] != extents(images[0])[:3]:
            raise invalid(name, f"has shape {x.shape}", f"the pixels of shape {images[0].shape}")
    result = call({name: Neighbours(name, x, i) for i, (name, x) in enumerate(arrays.items())})
    is_pixel = isinstance(result, tuple | list)
    steps = _Steps(_as_channels(result) if is_pixel else [result])
    rows, columns = (max((abs(x.place[i]) for x in steps.elements), default=0) for i in (0, 1))
    for x in images:
        window = Window.on(x, (2 * rows + 1, 2 * columns + 1), border, value)

    whole = [images[x.source] for x in steps.elements if len(x.place) == 2]
    channels = {int(extents(x)[3]) for x in whole} - {1}
    if len(channels | ({len(result)} if is_pixel else set())) > 1:
        raise ValidationError(
            f"it reads {sorted(channels)} channels at once; expected as many as the result has"
        )
    types = [x.dtype for x in steps.results]
    if len(set(types)) > 1 or len(types) > MOST_MIXED:
        raise ValidationError(f"it returns {types}; expected up to {MOST_MIXED} of one type")
    count = len(result) if is_pixel else max(channels, default=1)
    has_axis = is_pixel or any(x.ndim > 2 for x in whole)
    batch = next((x.shape[:1] for x in images if x.ndim == 4), ())
    shape = (*batch, *window.size(images[0]), *[count] * bool(has_axis or batch))

    def formula(*given: Any) -> list[Value]:
        return steps(lambda x: given[x.source](*x.place), given[len(images) :])

    return window.apply(formula, *images, others=steps.others, shape=shape)


def pointwise(function: Callable[..., Any]) -> Operator:
    """Make an operator of a function of one element of each of its arrays, which broadcast.

    >>> @lw.pointwise
    ... def dodge(a, b, gain=1):
    ...     return lw.where(a > b, (a - b) * gain, 0)
    >>> dodge(np.uint8([9, 1, 200]), np.uint8([4, 4, 4]), gain=2)
    array([ 10,   0, 255], dtype=uint8)
    """
    return _UserKernel(function, _run_pointwise)


def stencil(function: Callable[..., Any]) -> Operator:
    """Make an operator of a function that reads images near a pixel, by `image[dy, dx]`.

    `image[dy, dx, channel]` names a channel, and a tuple as the result gives a pixel's channels.
    The operator also takes `border=` and `value=`.

    >>> @lw.stencil
    ... def rise(image):
    ...     return image[0, 1].astype("int16") - image[0, -1]
    >>> rise(np.uint8([[5, 1, 3]]), border="constant")
    array([[ 1, -2, -1]], dtype=int16)
    """
    return _UserKernel(function, _run_stencil, border="replicate", value=None)
