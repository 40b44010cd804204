"""A function that converts one operator of a file, and what its signature says.

Positional parameters are the inputs. One that is annotated `Known` comes as a NumPy array, which
may hold symbolic extents, and any other as a traced `Array`. One that is left out is None.
Keyword-only parameters are the options, and a `Literal` lists the values that are supported.
Options that several converters share may come as `**attributes: Unpack[SomeTypedDict]`.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args, get_origin

from lanewise.core.errors import Error
from lanewise.formats.values import Known


class Unsupported(Error):
    """Its message names what we lack."""


@contextmanager
def noting(unsupported: dict[str, None], prefix: str = "") -> Iterator[None]:
    """Go on after what we lack, so that one error can list it all."""
    try:
        yield
    except Unsupported as error:
        unsupported[f"{prefix}{error}"] = None


@dataclass
class Converter:
    function: Callable[..., Any]
    limits: Callable[..., None] | None = field(default=None, kw_only=True)
    """Raises `Unsupported` for what the signature cannot say. It takes arguments by name: any of
    the options, and of the inputs that are constants."""

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        found = dict(inspect.signature(self.function).parameters)
        if shared := found.pop("attributes", None):
            for name, kind in get_args(shared.annotation)[0].__annotations__.items():
                found[name] = shared.replace(
                    name=name, kind=shared.KEYWORD_ONLY, default=None, annotation=kind
                )
        return found

    @property
    def options(self) -> list[str]:
        return [name for name, x in self.parameters.items() if x.kind == x.KEYWORD_ONLY]

    def named(self, inputs: Sequence[str]) -> dict[str, str]:
        """The inputs by their parameters, but for those of a `*parameter`."""
        own = [name for name, x in self.parameters.items() if x.kind == x.POSITIONAL_OR_KEYWORD]
        return dict(zip(own, inputs))

    def by_value(self, count: int) -> frozenset[int]:
        """Which of `count` inputs it needs as NumPy arrays."""
        own = [x for x in self.parameters.values() if x.kind != x.KEYWORD_ONLY]
        if count > len(own) and not any(x.kind == x.VAR_POSITIONAL for x in own):
            raise Unsupported(f"{count} inputs")
        return frozenset(i for i in range(count) if is_annotated(own[min(i, len(own) - 1)], Known))

    def checked(self, option: str, value: Any) -> Any:
        annotation = self.parameters[option].annotation
        if get_origin(annotation) is Literal and value not in get_args(annotation):
            raise Unsupported(f"{option}={value!r}")
        return value

    def check_limits(
        self, inputs: Sequence[str], options: Mapping[str, Any], constants: Mapping[str, Any]
    ) -> None:
        if self.limits:
            fixed = {name: constants[x] for name, x in self.named(inputs).items() if x in constants}
            self.limits(**{**options, **fixed})

    def lacking(self, given: Container[str]) -> list[str]:
        """The parameters without a default that would get nothing."""
        return [
            name
            for name, x in self.parameters.items()
            if x.default is x.empty and x.kind != x.VAR_POSITIONAL and name not in given
        ]


def is_annotated(parameter: inspect.Parameter, kind: Any) -> bool:
    return parameter.annotation in (kind, kind | None)


def import_all(package: str) -> None:
    """Each module registers its converters as it is imported."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
