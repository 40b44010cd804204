"""Runs programs on callers' arrays: binds them, and leaves a shortcut for the next call."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet, proxy

from lanewise.backends import backend_for, compiler_lock
from lanewise.backends.cpu import threads
from lanewise.backends.interface import MOST_RESULTS, Executable
from lanewise.core.errors import OutOfMemoryError, ValidationError, invalid
from lanewise.core.extents import Sizes
from lanewise.core.info import TensorInfo
from lanewise.core.lru import Lru
from lanewise.core.tensor import Tensor
from lanewise.graph.binding import Arrangement, bind
from lanewise.graph.outputs import check_window, checked_out, is_same, new_output, overlap
from lanewise.graph.trace import Program


class Request(NamedTuple):
    """One call, once its program is known."""

    call: tuple[tuple[Any, ...], dict[str, Any]] | None
    """The arguments as they came, unless they must come through Python every time."""
    program: Program
    sizes: Sizes
    given: Sequence[Any]
    """The inputs as the caller holds them."""
    inputs: Sequence[Tensor]
    device: str
    gives_tensors: bool
    out: Any
    window: Any
    out_name: str
    """What errors call `out`. An in-place operator's is its first argument."""


class Runner:
    """The base of everything that users call."""

    # `__call__` starts as `_call`. After a call it is a generated builtin, which runs the calls
    # that it has seen before without entering Python, and hands the others to `_call`.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[..., Any]

    def __init__(self, name: str) -> None:
        self.__name__ = name
        self._forget_bindings()

    if not TYPE_CHECKING:  # A checker would take any name for an attribute.

        def __getattribute__(self, name):
            # The slot's function does not keep `self` alive. Only calls read it, and not from here.
            return partial(self) if name == "__call__" else object.__getattribute__(self, name)

    def _forget_bindings(self) -> None:
        self.__call__ = _weak_call(self)
        self._bindings: Lru[tuple[Executable, list[TensorInfo]]] = Lru(256)
        self._shortcuts: Any = None

    def _call(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            error.args = (f"{self.__name__}: {error}",)
            raise
        except OverflowError as error:
            raise ValidationError(f"{self.__name__}: a number is too large ({error})") from None
        except MemoryError as error:
            raise OutOfMemoryError(f"{self.__name__}: {error}") from None

    def _bind(
        self, program: Program, sizes: Sizes, device: str, where: Arrangement
    ) -> tuple[Executable, list[TensorInfo]]:
        def make() -> tuple[Executable, list[TensorInfo]]:
            infos = program.infos(sizes)
            return bind(program, sizes, backend_for(device), where), infos

        with compiler_lock:
            _bound.add(self)
            return self._bindings.get((program, device, where), make)

    def _run(self, request: Request) -> Any:
        program, sizes, device = request.program, request.sizes, request.device
        backend = backend_for(device)
        inputs = [x if x.device == device else backend.upload(x.memory) for x in request.inputs]
        where = Arrangement(tuple(x.layout for x in inputs))
        if request.out is not None:
            return self._run_into(request, inputs, where)
        if request.window is not None:
            raise invalid("window", "was given alone", "`out` too, to write that part of")
        executable, infos = self._bind(program, sizes, device, where)
        outputs = [new_output(info, device, request.gives_tensors) for info in infos]
        memories = [x.memory if isinstance(x, Tensor) else x for x in (*inputs, *outputs)]
        executable(memories)
        if device != "cpu" and not request.gives_tensors:
            outputs = [
                Tensor(x.numpy(), x.quantization) if x.quantization else x.numpy() for x in outputs
            ]
        elif len(outputs) <= MOST_RESULTS:
            self._remember(request, executable, outputs)
        return program.result(outputs, sizes)

    def _run_into(self, request: Request, inputs: Sequence[Tensor], where: Arrangement) -> Any:
        program, device, window = request.program, request.device, request.window
        if not program.returns_one:
            raise invalid(
                "out", "was given", "none, since there is not just one output of a known size"
            )
        [info] = program.infos(request.sizes)
        wanted = out = checked_out(request.out, request.out_name, info, device)
        if window is not None:
            check_window(window, program, info)
        if out.device != device:
            out = backend_for(device).empty(info.shape, out.element)
        overlaps = tuple((i, is_same(x, out)) for i, x in enumerate(inputs) if overlap(x, out))
        where = where._replace(out=out.layout, window=window, overlaps=overlaps)
        executable, _ = self._bind(program, request.sizes, device, where)
        memories = [x.memory for x in (*inputs, out)]
        executable(memories)
        if out is not wanted:
            part = (*window.slices, ...) if window is not None else ...
            wanted.memory[part] = out[part].numpy()
        else:
            self._remember(request, executable, None)
        return request.out

    def _remember(self, request: Request, executable: Executable, outputs: Any) -> None:
        given = [*request.given, request.out] if outputs is None else request.given
        arrange = request.program.arranger(request.sizes)
        if request.call is None or not all(map(_is_used_as_it_is, request.given, request.inputs)):
            return
        if any(x.device != request.device for x in request.inputs):
            return
        with compiler_lock:
            if self._shortcuts is None:
                self._shortcuts = backend_for("cpu").shortcuts(_weak_call(self))  # type: ignore[attr-defined]
                self.__call__ = self._shortcuts.entry
            self._shortcuts.remember(request.call, executable, given, outputs, arrange)


def _weak_call(runner: Runner) -> Callable[..., Any]:
    """`runner._call`, without a cycle that would keep its weights until a full collection."""
    weak = proxy(runner)
    return lambda *args, **kwargs: weak._call(*args, **kwargs)


_bound: WeakSet[Runner] = WeakSet()


def rebind() -> None:
    """For another number of threads, or new tuning. The old bindings would be right, but slow."""
    with compiler_lock:
        for runner in _bound:
            runner._forget_bindings()
        _bound.clear()


threads.on_change.append(rebind)


def _is_used_as_it_is(given: Any, x: Tensor) -> bool:
    return given is x or given is x.memory
