"""Runs programs on callers' arrays: checks `out=`, binds, allocates, and leaves a shortcut."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet, proxy

import numpy as np

from lanewise.backends import backend_for, compiler_lock
from lanewise.backends.cpu import threads
from lanewise.backends.cpu.memory import new_result
from lanewise.backends.interface import MOST_RESULTS, Executable
from lanewise.core.dtypes import as_dtype
from lanewise.core.errors import OutOfMemoryError, ValidationError, invalid
from lanewise.core.extents import Sizes
from lanewise.core.info import TensorInfo
from lanewise.core.lru import Lru
from lanewise.core.tensor import Tensor, as_tensor
from lanewise.core.window import Window
from lanewise.graph.arguments import is_array
from lanewise.graph.binding import Arrangement, bind, is_parallelisable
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
    out_name: str = "out"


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
        _, program, sizes, _, inputs, device, _, out, window, _ = request
        backend = backend_for(device)
        inputs = [x if x.device == device else backend.upload(x.memory) for x in inputs]
        where = Arrangement(tuple(x.layout for x in inputs))
        if out is not None:
            return self._run_into(request, inputs, where)
        if window is not None:
            raise invalid("window", "was given alone", "`out` too, to write that part of")
        executable, infos = self._bind(program, sizes, device, where)
        outputs = [_new_output(info, device, request.gives_tensors) for info in infos]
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
        wanted = out = _checked_out(request.out, request.out_name, info, device)
        if window is not None:
            _check_window(window, program, info)
        if out.device != device:
            out = backend_for(device).empty(info.shape, out.element)
        overlaps = tuple((i, _is_same(x, out)) for i, x in enumerate(inputs) if _overlap(x, out))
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


def _new_output(info: TensorInfo, device: str, is_tensor: bool) -> Any:
    dtype, quantization = as_dtype(info.dtype), info.quantization
    if device != "cpu":
        return Tensor(backend_for(device).empty(info.shape, dtype), quantization)
    array = new_result(info.shape, info.dtype)
    return Tensor.over(array, dtype, quantization) if is_tensor or quantization else array


def _checked_out(given: Any, name: str, info: TensorInfo, device: str) -> Tensor:
    if not isinstance(given, np.ndarray | Tensor) and not (
        is_array(given) and hasattr(given, "__dlpack__")
    ):
        raise invalid(name, f"is a {type(given).__name__}", f"an array to write to, with {info}")
    out = as_tensor(given, name)
    own = given.memory if isinstance(given, Tensor) else given
    if isinstance(own, np.ndarray) and own.size and not np.may_share_memory(own, out.memory):
        raise invalid(
            name, "is byte-swapped or packed", "native byte order and whole-element strides"
        )
    quantization = out.quantization or info.quantization  # A plain array takes the stored values.
    if (out.shape, out.dtype, quantization) != (info.shape, info.dtype, info.quantization):
        raise invalid(name, f"has {out.info}", str(info))
    if (isinstance(given, Tensor) and out.device != device) or out.device not in ("cpu", device):
        raise invalid(name, f"is on {out.device}", f"one on {device}, like the inputs")
    if out.device == "cpu" and not out.memory.flags.writeable:
        raise invalid(name, "is read-only", "a writeable array")
    if _repeats(out):
        raise invalid(name, "has elements that share memory", "distinct ones")
    return out


def _repeats(out: Tensor) -> bool:
    """Whether strides might reach one element twice, as those of a broadcast array do."""
    reach, layout = 0, out.layout
    for stride, extent in sorted(
        (abs(s), n) for s, n in zip(layout.strides, layout.shape) if n > 1
    ):
        if stride <= reach:
            return layout.size > 0
        reach += stride * (extent - 1)
    return False


def _check_window(window: Any, program: Program, info: TensorInfo) -> None:
    whole = Window.covering(info.shape)
    if not isinstance(window, Window) or not whole.contains(window):
        raise invalid("window", f"is {window!r}", f"a sub-window of {whole}")
    if window != whole and window.size and not is_parallelisable(program):
        raise invalid("window", f"is {window}", f"all of {whole}, since this is not parallelisable")


def _overlap(a: Tensor, b: Tensor) -> bool:
    if a.device == "cpu":
        return bool(np.may_share_memory(a.memory, b.memory))
    return a.memory is b.memory


def _is_same(a: Tensor, b: Tensor) -> bool:
    if a.layout != b.layout or a.element.itemsize != b.element.itemsize:
        return False
    return a.device != "cpu" or bool(a.memory.ctypes.data == b.memory.ctypes.data)
