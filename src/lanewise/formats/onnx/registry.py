"""Which function converts each of ONNX's operators.

`formats/converter.py` tells how a signature is read. For ONNX there is more:

- On an input, a `Literal` lists the values of a constant that it must be, and `None` refuses it.
- The options are the attributes, with strings as `str` and tensors as NumPy arrays. A `DType`
  comes for ONNX's number of a type. An attribute that later became an input comes as that input
  would. A loop's graph is a `Body`.
- `opset` and `outputs`, if it has them, get the opset's version and the number of outputs.

Whatever else can be refused at load is left to the function given as `limits`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

import numpy as np

from lanewise.core.dtypes import DType, i64
from lanewise.formats import converter
from lanewise.formats.converter import Unsupported, import_all, is_annotated
from lanewise.formats.network import ABSENT
from lanewise.formats.onnx.tensors import dtype_of
from lanewise.formats.values import Known, traced

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass
class Converter(converter.Converter):
    since: int = 1
    """The first opset that it serves."""
    traits: dict[str, bool] = field(default_factory=dict)
    """The fields of its `Step`: `reads_shape`, `picks` and `varies`."""
    after: Callable[..., Any] | None = None
    """A step before it, with the same arguments, for an array whose size depends on data. The
    converter gets that array first, in the next segment."""

    def check(
        self, inputs: Sequence[str], keywords: Mapping[str, Any], constants: Mapping[str, Known]
    ) -> None:
        """Refuse a node that lacks an argument, or whose input is not the constant it must be."""
        given = self.named(inputs)
        if lacking := self.lacking({*given, *keywords}):
            raise Unsupported(f"no {lacking[0]}")
        for name, x in self.parameters.items():
            if given.get(name, ABSENT) == ABSENT:
                continue
            if x.annotation is None:
                raise Unsupported(f"the input {name}")
            if get_origin(x.annotation) is Literal:
                value, allowed = constants.get(given[name]), get_args(x.annotation)
                if value is None or value.size != 1 or value.item() not in allowed:
                    raise Unsupported(f"{name} other than a constant {allowed[0]}")
        self.check_limits(inputs, keywords, constants)

    def keywords(self, attributes: dict[str, Any], **context: int) -> dict[str, Any]:
        found = {name: x for name, x in context.items() if name in self.parameters}
        return found | {name: self._attribute(name, x) for name, x in attributes.items()}

    def _attribute(self, name: str, value: Any) -> Any:
        if name not in self.parameters:
            raise Unsupported(f"the attribute {name}")
        parameter = self.parameters[name]
        if parameter.kind != parameter.KEYWORD_ONLY:
            array = np.asarray(value, np.float32 if isinstance(value, float) else None)
            array = array if array.size else array.astype(np.int64)
            return array if is_annotated(parameter, Known) else traced(array, i64)
        self.checked(name, value)
        if not _is_of_kind(value, parameter.annotation):
            raise Unsupported(f"the attribute {name} of another type")
        if parameter.annotation == DType | None and value == 0:  # ONNX's number for no type.
            return None
        return dtype_of(value) if is_annotated(parameter, DType) else value


def _is_of_kind(value: Any, annotation: Any) -> bool:
    """A float in place of an integer, say, would go far into a kernel before it showed."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return any(_is_of_kind(value, x) for x in parts)
    if origin in (list, Sequence):
        return isinstance(value, list) and all(_is_of_kind(x, parts[0]) for x in value)
    kinds = {int: int, DType: int, float: (int, float), str: str, NoneType: NoneType}
    return isinstance(value, kinds.get(annotation, object))  # type: ignore[arg-type]


_CONVERTERS: dict[str, list[Converter]] = {}
_ON_HOST: dict[str, Converter] = {}


def converts(
    *names: str,
    since: int = 1,
    after: Callable[..., Any] | None = None,
    limits: Callable[..., None] | None = None,
    **traits: bool,
) -> Callable[[Function], Function]:
    """Register a converter. Outside ONNX's own domain, a name is "domain:Operator"."""

    def register(function: Function) -> Function:
        for name in names:
            converter = Converter(function, since, traits, after, limits=limits)
            _CONVERTERS.setdefault(name, []).append(converter)
        return function

    return register


def on_host(name: str) -> Callable[[Function], Function]:
    """Register an operator's form in NumPy. All its inputs are `Known`."""

    def register(function: Function) -> Function:
        _ON_HOST[name] = Converter(function)
        return function

    return register


@cache
def converters() -> dict[str, list[Converter]]:
    import_all(f"{__package__}.operators")
    return _CONVERTERS


def find(name: str, opset: int) -> tuple[Converter | None, Converter | None]:
    """An operator's converter, and its form in NumPy."""
    serving = [x for x in converters().get(name, ()) if x.since <= opset]
    return max(serving, key=lambda x: x.since, default=None), _ON_HOST.get(name)


def name_and_opset(node: Any, imports: Iterable[Any]) -> tuple[str, int]:
    """The name under which a node's converter is registered, and the version of its domain."""
    spellings = ("", "ai.onnx") if node.domain in ("", "ai.onnx") else (node.domain,)
    opset = next((x.version for x in imports if x.domain in spellings), 1)
    return f"{spellings[0]}:{node.op_type}".lstrip(":"), opset


def has_converter(node: Any, model: Any) -> bool:
    return find(*name_and_opset(node, model.opset_import))[0] is not None
