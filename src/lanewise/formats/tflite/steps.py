"""Makes a step of an operator: its converter, its fused activation, and its results' types."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.core.dtypes import as_dtype, i32
from lanewise.core.errors import Error
from lanewise.core.info import TensorInfo
from lanewise.formats.converter import Converter, Unsupported
from lanewise.formats.network import ABSENT, Step
from lanewise.formats.tflite.registry import converters
from lanewise.formats.tflite.schema import Operation
from lanewise.formats.tflite.unsigned import with_sign_of
from lanewise.formats.values import Known, from_numbers, listed, traced
from lanewise.graph.array import Array

ACTIVATION = "fused_activation_function"
CLAMPS = {"none": (None, None), "relu": (0, None), "relu6": (0, 6), "relu_n1_to_1": (-1, 1)}


def step_of(
    operation: Operation, infos: Mapping[str, TensorInfo], constants: Mapping[str, Any]
) -> Step:
    forms, results = converters()[operation.name], [infos[x] for x in operation.outputs]
    activation, first = operation.options.get(ACTIVATION, "none"), results[0]
    if ACTIVATION in forms.traced.options:  # A recurrent layer applies it inside.
        activation = "none"
    if activation not in CLAMPS:
        raise Unsupported(f"the activation {activation}")
    out = {"dtype": first.dtype, "quantization": first.quantization} if first.quantization else {}
    given = operation.options | {"out": out, "dtype": first.dtype.name, "outputs": len(results)}
    title = f"{operation.name} {operation.outputs[0]!r}"

    def activated(y: Array, info: TensorInfo) -> Any:
        return clamped(_stored(y, info), *CLAMPS[activation])

    def bound(form: Converter, finish: Callable[[Any, TensorInfo], Any]) -> Callable[..., Any]:
        keywords = {name: form.checked(name, given[name]) for name in form.options if name in given}
        return partial(_finished, partial(form.function, **keywords), finish, results)

    present = [name for name, x in forms.traced.named(operation.inputs).items() if x != ABSENT]
    if lacking := forms.traced.lacking({*present, *given}):
        raise Error(f"{title} lacks its `{lacking[0]}`")
    forms.traced.check_limits(operation.inputs, given, constants)
    by_value = forms.traced.by_value(len(operation.inputs))
    convert = bound(forms.traced, _typed if forms.traits.get("reads_shape") else activated)
    tensors = [infos[x] for x in operation.inputs + operation.outputs if x != ABSENT]
    is_plain = activation == "none" and not any(x.quantization for x in tensors)
    on_host = bound(forms.on_host, _typed) if forms.on_host and is_plain else None
    return Step(
        title, operation.inputs, operation.outputs, convert, by_value, on_host, **forms.traits
    )


def _finished(
    convert: Callable[..., Any], finish: Callable[..., Any], infos: list[TensorInfo], *inputs: Any
) -> list[Any]:
    return list(map(finish, listed(convert(*inputs)), infos))


def _typed(y: Any, info: TensorInfo) -> Known:
    array = from_numbers(y)
    return array if array.dtype == object else array.astype(info.dtype)


def _stored(y: Array, info: TensorInfo) -> Array:
    """An operator that only moves stored values does so even if the file gives them a new scale."""
    y = with_sign_of(traced(y, i32), info.dtype)
    if info.quantization and y.dtype.is_float:
        y = lw.quantize(y, info.quantization, info.dtype)
    elif y.dtype is not as_dtype(info.dtype):
        y = lw.cast(y, info.dtype, overflow="wrap")
    return y if y.quantization == info.quantization else Array(y.node, info.quantization)


def clamped(y: Array, low: int | None, high: int | None) -> Any:
    """Most quantized layers span just their activation's range, so that storing clamps them."""
    if q := y.quantization:
        least, most = (np.array([y.dtype.lowest, y.dtype.highest]) - q.zero_point) * q.scale
        low = None if low is None or low < least + q.scale / 2 else low
        high = None if high is None or high > most - q.scale / 2 else high
    if high is None:
        return y if low is None else lw.relu(y) if low == 0 else lw.clip(y, low)
    return lw.clip(y, low, high)
