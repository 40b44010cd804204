"""The C header of an export. Names from a model appear in it only as escaped strings."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lanewise.backends.cpu.memory import ALIGNMENT
from lanewise.core.dtypes import as_dtype, boolean, f32, f64
from lanewise.exporter.driver import Status, uses_amx
from lanewise.exporter.recorder import Recording
from lanewise.exporter.subject import Port, Subject

FIRST_LINE = "/* Exported by Lanewise. Do not edit. */"

_TEMPLATE = """{first_line}

#ifndef LANEWISE_EXPORT_{NAME}_H
#define LANEWISE_EXPORT_{NAME}_H

#include <stddef.h>
#include <stdint.h>

#define {NAME}_SOURCE {source}
#define {NAME}_TARGET "{target}" /* Nothing checks that the processor has it. */
#define {NAME}_THREADS {threads} /* The most that can share one run. */

#define {NAME}_ALIGNMENT {alignment} /* Of the weights and of the workspace. */
#define {NAME}_WEIGHTS_BYTES {weights_bytes}
#define {NAME}_WORKSPACE_BYTES {workspace_bytes}
#define {NAME}_STACK_BYTES {stack_bytes} /* On each thread, beyond what its callers use. */

/* Arrays are dense, with the last axis innermost. SIZE counts elements. Where there is a SCALE,
   an element stands for (stored - ZERO_POINT) * SCALE. */
#define {NAME}_INPUTS {inputs}
#define {NAME}_OUTPUTS {outputs}

{arrays}

/* What the functions return. After an error nothing has been written. */
{statuses}

#ifdef __cplusplus
extern "C" {{
#endif

/* Link {name}_weights.o to have this in read-only memory. Or else map or read {name}.weights,
   which has the same bytes. */
extern const unsigned char {name}_weights[{NAME}_WEIGHTS_BYTES];

/* Reads all the weights, to check that they are this export's and undamaged. A run checks only
   their label. */
int {name}_check_weights(const void *weights, size_t bytes);

/* Runs on the calling thread. The workspace needs no initial value and keeps nothing. Runs may
   be concurrent, each with its own. No output may overlap another array or the workspace. */
int {name}_run(
    {parameters});

/* Yours to write: call work(job, i) once for each i from 0 to count - 1, on any threads and in
   any order, and return when all have. count is at most {NAME}_THREADS. */
typedef void {name}_parallel_for(
    void *context, int count, void (*work)(void *job, int i), void *job);

/* The same results as {name}_run, with each large step shared through parallel_for. */
int {name}_run_parallel(
    {parameters},
    {name}_parallel_for *parallel_for,
    void *context);

#ifdef __cplusplus
}}
#endif

#endif
"""

_MEANINGS = {
    Status.BAD_WEIGHTS: "They are null, misaligned, damaged or another export's.",
    Status.BAD_WORKSPACE: "It is null or misaligned.",
    Status.NO_AMX: "Linux does not let this process use AMX.",
}


def text(name: str, subject: Subject, recording: Recording, stack_bytes: int) -> str:
    prefix = name.upper()
    inputs = {f"input{i}": x for i, x in enumerate(subject.inputs)}
    outputs = {f"output{i}": x for i, x in enumerate(subject.outputs)}
    parameters = ["const void *weights", "void *workspace"]
    parameters += (f"const {_c_type(x)} *{key}" for key, x in inputs.items())
    parameters += (f"{_c_type(x)} *{key}" for key, x in outputs.items())
    arrays = (
        _defines(f"{prefix}_{key.upper()}", _facts(x)) for key, x in (inputs | outputs).items()
    )
    statuses = (
        (x.name, f"{x.value} /* {_MEANINGS[x]} */" if x else 0)
        for x in Status
        if x != Status.NO_AMX or uses_amx(recording)
    )
    return _TEMPLATE.format(
        first_line=FIRST_LINE,
        name=name,
        NAME=prefix,
        source=_string(subject.title),
        target=recording.target.name,
        threads=recording.threads,
        alignment=ALIGNMENT,
        weights_bytes=len(recording.weights),
        workspace_bytes=recording.workspace_bytes,
        stack_bytes=stack_bytes,
        inputs=len(subject.inputs),
        outputs=len(subject.outputs),
        arrays="\n\n".join(arrays),
        statuses=_defines(prefix, statuses),
        parameters=",\n    ".join(parameters),
    )


def _defines(prefix: str, facts: Iterable[tuple[str, Any]]) -> str:
    return "\n".join(f"#define {prefix}_{key} {value}" for key, value in facts)


def _facts(port: Port) -> Iterator[tuple[str, Any]]:
    info, dtype = port.info, as_dtype(port.info.dtype)
    note = f" /* The bits of a {dtype}. */" if dtype.is_half or dtype is boolean else ""
    yield from [("NAME", _string(port.name)), ("TYPE", _c_type(port) + note), ("RANK", info.ndim)]
    if info.ndim:  # C has no empty initializer.
        bound = f" /* Only the first *output{port.counter} rows are results. */"
        yield "SHAPE", _list(info.shape) + ("" if port.counter is None else bound)
    yield "SIZE", info.size
    if (q := info.quantization) and q.axis is None:
        yield from [("SCALE", _float(q.scale)), ("ZERO_POINT", f"({q.zero_point})")]
    elif q:
        yield "AXIS", f"{q.axis} /* Each index along it has its own scale and zero point. */"
        yield from [("SCALES", _list(map(_float, q.scale))), ("ZERO_POINTS", _list(q.zero_point))]


def _c_type(port: Port) -> str:
    dtype = as_dtype(port.info.dtype)
    integer = f"{'int' if dtype.is_signed else 'uint'}{8 * dtype.itemsize}_t"
    return {f32: "float", f64: "double"}.get(dtype, integer)


def _float(number: float) -> str:
    return np.format_float_scientific(np.float32(number), trim="0") + "f"


def _list(items: Iterable[Any]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _string(content: str) -> str:
    """A literal of the UTF-8 bytes. A question mark could start a trigraph."""
    return '"{}"'.format(
        "".join(
            chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
            for byte in content.encode("utf-8", "backslashreplace")
        )
    )
