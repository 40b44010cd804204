"""What a suite lists: comparisons with peers, and single figures."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

INTERFACES = "eager", "configured", "compiled"
_SMALLEST_VARIED, _OCTAVES = 12, (-1.5, 0.7)


class Prepared(NamedTuple):
    """A call with work that is not timed, such as packing weights.

    `prepare` takes the call's arguments, and returns a function that takes none.
    """

    prepare: Callable[..., Callable[[], Any]]


Call = Callable[..., Any] | Prepared


def bound(call: Call, *arguments: Any) -> Callable[[], Any]:
    return call.prepare(*arguments) if isinstance(call, Prepared) else partial(call, *arguments)


class Peer(NamedTuple):
    """One route to a case's result. A library may have several, and its fastest counts."""

    library: str
    """A key of `libraries.NAMES`."""
    route: str
    call: Call
    """Takes the library's module and the inputs: its own kind of array, holding stored values."""
    chain: bool = False
    """True if this strings several calls together, False for the library's own operator."""
    is_reference: bool = False
    """Whether ours is wrong if the two results differ."""
    is_inexact: bool = False
    """Whether it gives up accuracy for speed. It is then shown, but neither checked nor counted."""
    is_aside: bool = False
    """Whether it is checked and shown, but not counted."""
    needs_gpu: bool = False
    """Whether it races only on a GPU, where the libraries that would beat it cannot."""
    as_ours: Callable[[Any], Any] | None = None
    """Brings its result into our layout, for the check alone."""


def gpu_peer(
    route: str, call: Call, chain: bool = True, as_ours: Callable[[Any], Any] | None = None
) -> Peer:
    """What a user of PyTorch would write on a GPU."""
    return Peer("torch", route, call, chain, needs_gpu=True, as_ours=as_ours)


@dataclass(frozen=True)
class Case:
    operator: str
    label: str
    inputs: Callable[[], Sequence[Any]]
    """Makes the arrays or quantized tensors, on the host. No call may change them."""
    ours: Call
    """Takes the inputs, on the device under test."""
    peers: Sequence[Peer]
    reference: Callable[..., Any] | None = None
    """Computes the right result from the inputs' stored values, plainly, in NumPy."""
    bytes_read: int = 0
    bytes_written: int = 0
    flops: int = 0
    tolerance: float = 0
    """The difference allowed between results, as a share of their largest magnitude."""
    steps: int = 0
    """The difference allowed between results that were rounded to integers."""
    compare: Callable[[Any, Any], str | None] | None = None
    """For results that are no one array, or need not be equal: how a peer's differs from ours."""
    in_place: bool = False
    """Whether the calls do change their inputs, and so need a copy each."""
    turn_seconds: float = 0.012
    """How long a contender runs in each round."""
    peers_tune: bool = False
    """Whether the peers' first calls time many algorithms, and so must have the device alone."""


class Figure(NamedTuple):
    """A measurement that is no race for one result."""

    operator: str
    label: str
    unit: str
    measure: Callable[[], float]


class Settings(NamedTuple):
    threads: int
    device: str = "cpu"
    quick: bool = False
    photo: Path = Path(__file__).with_name("chelsea.png")
    """By default Stefan van der Walt's (CC0). In a clone that is a link to the examples' copy."""
    models: Path | None = None
    torch_compile: bool = False
    jobs: int = 1
    """How many processes prepare rows."""
    seed: int = 0
    """Draws other shapes than the suites' own, unless it is 0."""
    interface: str | None = None
    """One of `INTERFACES`. By default calls are eager, or configured where there are weights."""

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    def varied(self, shape: Sequence[int], multiple: int = 1) -> Any:
        """The seed's shape in place of `shape`. Small extents, such as taps and colours, stay."""
        rng = random.Random(repr((self.seed, *shape)))

        def drawn(n: int) -> int:
            return max(round(n * 2 ** rng.uniform(*_OCTAVES) / multiple), 1) * multiple

        return tuple(drawn(n) if self.seed and n >= _SMALLEST_VARIED else n for n in shape)
