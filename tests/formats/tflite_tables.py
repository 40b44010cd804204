"""TFLite's tables as plain objects that can be changed and packed. It needs no LiteRT.

As in flatbuffers' object interface, `TensorT(shape=[2])` is a table and `TensorType` an enum.
"""

import sys
from functools import cache, partial

import flatbuffers
import numpy as np
import tflite
from flatbuffers import number_types


@cache
def fields(kind):
    """The function that adds each field, in the schema's order."""
    module, start = sys.modules[f"tflite.{kind}"], f"{kind}Add"
    found = {k.removeprefix(start): x for k, x in vars(module).items() if k.startswith(start)}
    return {name[0].lower() + name[1:]: add for name, add in found.items()}


@cache
def number_type(kind, field):
    """NumPy's type of a field or of its elements, or None if it is no number."""
    reader = getattr(getattr(tflite, kind), field[0].upper() + field[1:])
    flags = [x for x in reader.__code__.co_names if x.endswith("Flags") and x != "UOffsetTFlags"]
    return np.dtype(getattr(number_types, flags[0]).name) if flags else None


class Table:
    def __init__(self, kind, /, *values, **named):
        self._kind = kind
        vars(self).update(zip(fields(kind), values), **named)

    def items(self):
        return [(name, x) for name, x in vars(self).items() if name != "_kind" and x is not None]

    def Pack(self, builder):
        values = {name: self._packed(name, x, builder) for name, x in self.items()}
        getattr(sys.modules[f"tflite.{self._kind}"], f"{self._kind}Start")(builder)
        for name, x in values.items():
            fields(self._kind)[name](builder, x)
        return builder.EndObject()

    def _packed(self, name, value, builder):
        if isinstance(value, Table):
            return value.Pack(builder)
        if isinstance(value, str | bytes):
            return builder.CreateString(value)
        if not isinstance(value, list | np.ndarray):
            return value
        if (dtype := number_type(self._kind, name)) is not None:
            return builder.CreateNumpyVector(np.array(value).astype(dtype))
        offsets = [x.Pack(builder) for x in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def __getattr__(name):
    return partial(Table, name[:-1]) if name.endswith("T") else getattr(tflite, name)
