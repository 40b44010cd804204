"""A Python function of arrays that is traced, compiled and cached as it is called."""

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from lanewise.backends import DEVICES, compiler_lock
from lanewise.core.border import BorderSize
from lanewise.core.dtypes import DType
from lanewise.core.errors import ValidationError, require_choice
from lanewise.core.extents import Sizes
from lanewise.core.info import TensorInfo
from lanewise.core.lru import Lru
from lanewise.core.tensor import Tensor
from lanewise.graph.arguments import Inputs, is_array, is_traced, leaves, mapped, structure
from lanewise.graph.array import Array
from lanewise.graph.captures import Captures
from lanewise.graph.kernel import Kernel
from lanewise.graph.pickling import reduced
from lanewise.graph.runner import Request, Runner
from lanewise.graph.trace import Program, Rewrite

_MOST_VARIANTS = 64  # Traces of one structure whose conditions on extents differ.


class CallOption(inspect.Parameter):
    """A keyword such as `out`, which a signature shows although no body takes it."""


class Function(Runner):
    """Call it on arrays, `validate` it on their infos, or `configure` it for them."""

    in_place = False

    def __init__(self, body: Callable[..., Any], rewrite: Rewrite | None = None) -> None:
        super().__init__(getattr(body, "__name__", type(body).__name__))
        functools.update_wrapper(self, body, updated=())
        self._body, self._rewrite, self._captures = body, rewrite, Captures()
        self._source = body
        self._programs: Lru[list[Program]] = Lru(256)

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        shown = inspect.signature(self._body)  # The body may be an operator, or wrap one.
        own = [x for x in shown.parameters.values() if not isinstance(x, CallOption)]
        return shown.replace(parameters=own)

    def validate(self, *args: Any, **kwargs: Any) -> Any:
        """Return the output's `TensorInfo`, or raise `ValidationError`. Compiles nothing."""
        with self._naming_errors():
            program, sizes, _ = self._trace_infos(args, kwargs, Captures())
            return program.result(program.infos(sizes), sizes)

    def configure(self, *args: Any, device: str = "cpu", **kwargs: Any) -> Kernel:
        """Compile for the given `TensorInfo`s. An array in place of one is a constant."""
        with self._naming_errors():
            require_choice("device", device, DEVICES)
            program, sizes, inputs = self._trace_infos(args, kwargs, captures := Captures())
            border = self._border_size(args, kwargs)
            args, kwargs = mapped(captures.frozen, (args, kwargs))
            again = functools.partial(self.configure, *args, device=device, **kwargs)
            name = self.__name__
            return Kernel(name, program, sizes, inputs, device, self.in_place, border, again)

    def traced(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Program, Sizes, list[tuple[str, TensorInfo]]]:
        """The program that `configure` would compile, and the names of its inputs."""
        with self._naming_errors():
            return self._trace_infos(args, kwargs, Captures())

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """Act as a method, where the function is one. Its `self` is a static argument."""
        return self if instance is None else functools.partial(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return reduced(self, self._maker())

    def _maker(self) -> Callable[[Callable[..., Any]], "Function"]:
        """What makes another like this one from `_source`."""
        return functools.partial(Function, rewrite=self._rewrite)

    def __repr__(self) -> str:
        return f"<lanewise function {self.__name__}>"

    def _apply(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Add the function to the graph that is being traced."""
        self._bound(args, kwargs)
        return self._body(*args, **kwargs)

    def _bound(self, args: Sequence[Any], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        try:
            return self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ValidationError(f"{error}; expected {list(self._signature.parameters)}") from None

    def _border_size(self, args: Sequence[Any], kwargs: dict[str, Any]) -> BorderSize:
        return BorderSize()

    def _named(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[tuple[str, Any]]:
        names = [*self._signature.parameters, *(f"argument {i}" for i in range(len(args)))]
        return [*zip(names, args), *kwargs.items()]

    def _simplified(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any], bool]:
        """The arguments in the form that is traced, and whether that differs from how they came."""
        items = [self._simple(name, item) for name, item in self._named(args, kwargs)]
        is_changed = any(new is not old for new, old in zip(items, [*args, *kwargs.values()]))
        return tuple(items[: len(args)]), dict(zip(kwargs, items[len(args) :])), is_changed

    def _simple(self, name: str, item: Any) -> Any:
        return item

    def _option(self, name: str, kwargs: dict[str, Any]) -> Any:
        """Take out a keyword that every function has, unless this one has its own of that name."""
        return None if name in self._signature.parameters else kwargs.pop(name, None)

    def _call(self, *args: Any, **kwargs: Any) -> Any:
        if is_traced((args, kwargs)):
            return self._apply_nested(args, kwargs)
        with self._naming_errors():
            options = dict(kwargs)
            out, window = self._option("out", options), self._option("window", options)
            if getattr(out, "quantization", None) and "quantization" in self._signature.parameters:
                options.setdefault("quantization", out.quantization)
            call = args, kwargs
            args, options, is_changed = self._simplified(args, options)
            found = Inputs(self._option("device", options))
            named = self._named(args, options)
            key = len(args), *((name, structure(item, name, found.add)) for name, item in named)
            device = found.device()
            program, sizes = self._program(key, found.tensors, args, options)
            if (wider := self._widening(program, out, options)) is not None:
                options["dtype"] = wider
                program, sizes = self._program((key, wider), found.tensors, args, options)
            out_name = "out"
            if self.in_place and out is None:
                out_name, out = next(iter(self._bound(args, options).arguments.items()))
            request = Request(
                call=None if is_changed else call,
                program=program,
                sizes=sizes,
                given=found.given,
                inputs=found.tensors,
                device=device or (out.device if isinstance(out, Tensor) else "cpu"),
                gives_tensors=device is not None,
                out=out,
                window=window,
                out_name=out_name,
            )
            return self._run(request)

    def _widening(self, program: Program, out: Any, options: dict[str, Any]) -> DType | None:
        """The type of an `out` that stands in for `dtype=`."""
        return None

    def _apply_nested(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        with self._naming_errors():
            return self._apply(args, kwargs)

    def _program(
        self, key: Hashable, inputs: Sequence[Tensor], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Program, Sizes]:
        with compiler_lock:
            variants = self._programs.get(key, list)
            for program in variants:
                if (sizes := program.sizes(inputs)) is not None:
                    return program, sizes
            program, sizes = self._trace(inputs, is_array, args, kwargs, self._captures)
            variants[:] = [program, *variants[: _MOST_VARIANTS - 1]]
            return program, sizes

    def _trace_infos(
        self, args: Sequence[Any], kwargs: dict[str, Any], captures: Captures
    ) -> tuple[Program, Sizes, list[tuple[str, TensorInfo]]]:
        def is_info(item: Any) -> bool:
            return isinstance(item, TensorInfo)

        inputs = [
            (n, x) for n, item in self._named(args, kwargs) for x in leaves(item) if is_info(x)
        ]
        with compiler_lock:
            infos = [TensorInfo(x.whole_shape, x.dtype, x.quantization) for _, x in inputs]
            return *self._trace(infos, is_info, args, kwargs, captures), inputs

    def _trace(
        self,
        inputs: Sequence[Tensor | TensorInfo],
        is_input: Callable[[Any], bool],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        captures: Captures,
    ) -> tuple[Program, Sizes]:
        def body(arrays: list[Array]) -> Any:
            remaining = iter(arrays)
            return self._apply(
                *mapped(lambda x: next(remaining) if is_input(x) else x, (args, kwargs))
            )

        program = Program(body, inputs, captures, self._rewrite)
        sizes = program.sizes(inputs)
        assert sizes is not None
        return program, sizes
