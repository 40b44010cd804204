"""Which function converts each of TFLite's operators.

`formats/converter.py` tells how a signature is read. Options have their names in the schema, and
there are three more: `out` gets the keywords that make an operator store its result as the file
does, `dtype` the name of the result's type, and `outputs` the number of results. A custom
operator's options are a flexbuffer's, unless it asks for their bytes as `packed`.

Converters leave fused activations to `steps.py`, which also stores any float result that the file
wants quantized.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

from lanewise.formats.converter import Converter, import_all

Function = TypeVar("Function", bound=Callable[..., Any])
Out = dict[str, Any]
"""`dtype` and `quantization` for a quantized result, and otherwise nothing."""


class Forms(NamedTuple):
    traced: Converter
    on_host: Converter | None
    """The same in NumPy, for arithmetic on shapes."""
    traits: dict[str, bool]
    """The fields of its `Step`: `reads_shape` and `varies`."""


_FORMS: dict[str, Forms] = {}


def converts(
    *names: str,
    on_host: Callable[..., Any] | bool = False,
    limits: Callable[..., None] | None = None,
    **traits: bool,
) -> Callable[[Function], Function]:
    """Register a converter. With `on_host=True`, it takes NumPy's arrays as well as traced ones."""

    def register(function: Function) -> Function:
        host = function if on_host is True else on_host
        forms = Forms(Converter(function, limits=limits), Converter(host) if host else None, traits)
        _FORMS.update(dict.fromkeys(names, forms))
        return function

    return register


@cache
def converters() -> dict[str, Forms]:
    import_all(f"{__package__}.operators")
    return _FORMS
