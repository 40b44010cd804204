"""Damages the structure of the small models of each of TFLite's operators."""

from copy import deepcopy

import damage
import numpy as np
import tflite_tables as schema
from tflite_cases import CASES, floats
from tflite_files import Value, fixed, model_of, step
from tflite_tables import Table, fields, number_type, packed


def _sparse():
    vector = schema.SparseIndexVector.Int32Vector
    indices = vector, schema.Int32VectorT([0, 2, 2, 3]), vector, schema.Int32VectorT([0, 2, 1])
    levels = [schema.DimensionMetadataT(denseSize=n) for n in (3, 2, 4)]
    levels.insert(1, schema.DimensionMetadataT(1, 0, *indices))
    sparsity = schema.SparsityParametersT([0, 1, 2, 3], [0, 1], levels)
    return [step("DENSIFY", [fixed(floats(24), shape=[6, 12], sparsity=sparsity)], Value())]


_ORIGINALS = [*CASES.values(), *[_sparse()] * 4]
_TYPES = ["float32", "float16", "float64", "int8", "uint8", "int16", "int32", "int64", "bool"]


def _tables(table):
    yield table
    for _, value in table.items():
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, Table):
                yield from _tables(inner)


def _constant(values, random):
    if constants := [x for x in values if x.is_constant]:
        value = random.choice([x for x in constants if x.data.size <= 16] or constants)
        value.data = damage.array(value.data, random)


def _dimensions(values, random):
    if inputs := [x for x in values if x.data is not None and not x.is_constant]:
        value = random.choice(inputs)
        value.fields["shape"] = damage.numbers(value.data.shape, np.int32, random)


def _type(values, random):
    value = random.choice(values)
    value.dtype = random.choice(_TYPES)
    if value.data is not None:
        with np.errstate(all="ignore"):
            value.data = value.data.astype(value.dtype)


def _quantization(values, random):
    value = random.choice([x for x in values if x.scale is not None] or values)
    scales = np.atleast_1d(0.1 if value.scale is None else value.scale).tolist()
    if random.random() < 0.7:
        value.scale = damage.numbers(scales, np.float32, random)
    else:
        value.zero, value.axis = damage.number(value.zero, random) % 2**31, random.randrange(-1, 5)


def _field(table, random):
    """Any number, whether or not the table has it, or any list or name that it has."""
    present = dict(table.items())
    if not (names := [x for x in fields(table._kind) if x in present or _is_scalar(table, x)]):
        return
    name = random.choice(names)
    value, dtype = present.get(name), number_type(table._kind, name)
    if isinstance(value, str):
        value = random.choice(damage.NAMES)
    elif isinstance(value, Table):
        value = None
    elif dtype is None:
        value = damage.rearranged(value, random)
    elif isinstance(value, list | np.ndarray):
        value = damage.numbers(np.array(value).astype(dtype).tolist(), dtype, random)
    else:
        value = damage.wrapped(damage.number(damage.wrapped(value or 0, dtype), random), dtype)
    setattr(table, name, value)


def _is_scalar(table, name):
    is_list = hasattr(getattr(schema, table._kind), f"{name[0].upper()}{name[1:]}Length")
    return not is_list and number_type(table._kind, name) is not None


def damaged(random):
    steps = deepcopy(random.choice(_ORIGINALS))
    _, inputs, outputs, _, options = random.choice(steps)
    if random.random() < 0.15:
        return damage.of_bytes(packed(model_of(*steps)[0]), random)
    whole = packed(model_of(*steps)[0])
    if random.random() < 0.6:
        harm = random.choices([_constant, _dimensions, _type, _quantization], [3, 2, 1, 2])[0]
        harm([x for x in inputs + outputs if x is not None], random)
    elif "num_classes" in options:  # A custom operator's options are no table.
        name = random.choice(sorted(options))
        options[name] = random.choice([*damage.SMALL, *damage.LARGE, *damage.FLOATS, "x", [1]])
    model, _ = model_of(*steps)
    while (content := packed(model)) == whole or random.random() < 0.2:
        tables = list(_tables(model))
        settings = [x for x in tables if x._kind.endswith("Options")]
        _field(random.choice(random.choice([settings, []]) or tables), random)
    return content
