"""Whatever can be exported, as one program with named inputs and outputs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.core.errors import Error, invalid
from lanewise.core.extents import Sizes
from lanewise.core.info import TensorInfo
from lanewise.core.text import visible
from lanewise.formats.model import Model
from lanewise.formats.segments import Segment
from lanewise.graph.arguments import leaves
from lanewise.graph.function import Function
from lanewise.graph.kernel import Kernel
from lanewise.graph.trace import Program


class Port(NamedTuple):
    """A dense array that the caller holds."""

    name: str
    info: TensorInfo
    position: int | None
    """Among the program's inputs and then its outputs. None for an input that nothing reads."""
    counter: int | None = None
    """The output that says how many of its rows a run has found, if that depends on data."""


class Subject(NamedTuple):
    title: str
    program: Program
    sizes: Sizes
    inputs: list[Port]
    outputs: list[Port]


def traced(subject: Any, inputs: Any) -> Subject:
    if isinstance(subject, Model):
        return _of_model(subject, {} if inputs is None else inputs)
    if isinstance(subject, Kernel):
        if inputs is not None:
            raise invalid("inputs", "were given", "none, since `configure` has had them")
        return _of_program(subject.__name__, subject.program, subject.sizes, subject.inputs)
    if not isinstance(subject, Function):
        expected = "a model, a compiled function, an operator, or what `configure` returns"
        raise invalid("subject", f"is a {type(subject).__name__}", expected)
    if not isinstance(inputs, tuple | list | Mapping):
        expected = "a list or dict of arguments, with a TensorInfo for each input"
        raise invalid("inputs", f"is {inputs!r}", expected)
    args, kwargs = ((), dict(inputs)) if isinstance(inputs, Mapping) else (inputs, {})
    if not any(isinstance(x, TensorInfo) for x in leaves([*args, *kwargs.values()])):
        raise invalid("inputs", "are all constants", "a TensorInfo for each input")
    return _of_program(subject.__name__, *subject.traced(args, kwargs))


def _of_program(
    title: str, program: Program, sizes: Sizes, inputs: Sequence[tuple[str, TensorInfo]]
) -> Subject:
    names = list(_result_names(program.result(program.infos(sizes), sizes)))
    if not names:
        raise Error(f"{title} cannot be exported: it returns no array")
    ports = [Port(name, info, position) for position, (name, info) in enumerate(inputs)]
    return Subject(title, program, sizes, ports, _outputs(program, sizes, names, len(ports)))


def _result_names(result: Any, name: str = "result") -> Iterator[str]:
    """How Python would reach each array in a function's result."""
    if isinstance(result, TensorInfo):
        yield name
    elif hasattr(result, "_asdict"):
        for field, part in result._asdict().items():
            yield from _result_names(part, f"{name}.{field}")
    elif isinstance(result, tuple | list | dict):
        for key, part in result.items() if isinstance(result, dict) else enumerate(result):
            yield from _result_names(part, f"{name}[{key!r}]")


def _outputs(program: Program, sizes: Sizes, names: Sequence[str], first: int) -> list[Port]:
    """The named results, and after them the counts of those whose size depends on data."""
    counted = {count: names[i] for i, count in reversed(program.counts.items())}
    names = [*names, *(f"rows of {counted[count]}" for count in sorted(counted))]
    described = enumerate(zip(names, program.infos(sizes)))
    return [Port(name, info, first + i, program.counts.get(i)) for i, (name, info) in described]


def _of_model(model: Model, given: Any) -> Subject:
    if not isinstance(given, Mapping) or not given.keys() <= model.inputs.keys():
        came = f"has {[*given]}" if isinstance(given, Mapping) else f"is a {type(given).__name__}"
        raise invalid("inputs", came, f"a dict with shapes for any of {[*model.inputs]}")
    if not model.segments:
        raise Error("the model cannot be exported: it has no output")
    (segment, function), *later = model.segments
    title = model.name
    if later or segment.numbers:
        cause = next(_causes([x for x, _ in model.segments]))
        raise Error(visible(f"{title} cannot be exported with fixed sizes: {cause}"))
    infos = {name: _fixed(name, info, given.get(name)) for name, info in model.inputs.items()}
    program, sizes, _ = function.traced([infos[name] for name in segment.arrays], {})
    positions = {name: position for position, name in enumerate(segment.arrays)}
    inputs = [Port(name, info, positions.get(name)) for name, info in infos.items()]
    outputs = _outputs(program, sizes, segment.results, len(positions))
    return Subject(title, program, sizes, inputs, outputs)


def _causes(segments: Sequence[Segment]) -> Iterator[str]:
    """Why a model is cut into segments, or traced anew for each value of an input."""
    for segment in segments:
        for step in segment.steps:
            if step.varies and segment is not segments[-1]:
                yield f"{step.title} gives a size that depends on data"
            for i, name in enumerate(step.inputs):
                if i in step.by_value and name in segment.numbers:
                    yield f"{step.title} depends on the values in {name!r}"
    yield "a size depends on data"


def _fixed(name: str, info: TensorInfo, given: Any) -> TensorInfo:
    """`info` with no free dimension. `given` is a shape, a `TensorInfo` or None."""
    one_item = (1, *info.shape[1:]) if info.shape[:1] == (None,) else info.shape
    shape = one_item if given is None else given
    fixed = given if isinstance(given, TensorInfo) else TensorInfo(shape, info.dtype)
    fits = fixed.ndim == info.ndim and all(n in (None, m) for n, m in zip(info.shape, fixed.shape))
    is_alike = fixed.dtype == info.dtype and fixed.quantization in (None, info.quantization)
    if not fits or not is_alike:
        raise invalid(name, f"has {fixed}", str(info))
    if None in fixed.shape:
        raise invalid(name, f"has {fixed}", "a size for each free dimension, in `inputs`")
    return TensorInfo(fixed.shape, info.dtype, info.quantization)
