"""Goes through a network's steps while it is traced."""

import math
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from lanewise.core.errors import Error, ValidationError
from lanewise.core.text import visible
from lanewise.formats import limits
from lanewise.formats.network import ABSENT, Network, Step
from lanewise.formats.refusal import MISFITS
from lanewise.formats.segments import data_values, wanted_by_value
from lanewise.formats.values import Known, from_numbers, known, listed, pinned, traced
from lanewise.graph.array import Array
from lanewise.graph.function import Function

_SMALL = 1024  # Constants of up to this many elements are folded in NumPy, which takes no kernel.


class Evaluator:
    """It lasts as long as the model, so that all traces share the constants and their packing."""

    def __init__(self, network: Network) -> None:
        self._index_type, data = network.index_type, data_values(network)
        self._constants = {
            name: traced(x, network.index_type) for name, x in network.constants.items()
        }
        self._wanted = wanted_by_value(network, data) - data

    @limits.tallying()
    def __call__(
        self,
        steps: Iterable[Step],
        arrays: Mapping[str, Array],
        numbers: Mapping[str, Known],
        results: Iterable[str],
    ) -> list[Array]:
        """`numbers` are the values of those `arrays` that a step needs by value."""
        values: dict[str, Any] = {ABSENT: None, **self._constants, **arrays}
        for step in steps:
            given = [
                numbers[x] if i in step.by_value and x in numbers else values[x]
                for i, x in enumerate(step.inputs)
            ]
            try:
                made = self._outputs(step, given)
                for x in made:
                    if x is not None:
                        limits.require_modest(x.shape, x.dtype.itemsize)
                values.update((x, made[i]) for i, x in enumerate(step.outputs) if x != ABSENT)
            except Error as error:
                raise type(error)(visible(f"{step.title}: {error}")) from None
            except MISFITS as error:
                came = ", ".join(str(getattr(x, "shape", None)) for x in given)
                problem = visible(f"{step.title} cannot take shapes {came}: {error}")
                raise ValidationError(problem) from error
        return [traced(values[x], self._index_type) for x in results]

    def _outputs(self, step: Step, given: list[Any]) -> list[Any]:
        numbers = [known(x) for x in given]
        is_wanted = not step.reads_shape and not self._wanted.isdisjoint(step.outputs)
        if step.on_host and (is_wanted or _is_foldable(step, given, numbers)):
            limits.require_few_numbers(_most_made(numbers))
            with np.errstate(all="ignore"):
                return _counted([from_numbers(x) for x in listed(step.on_host(*numbers))])
        if not is_wanted:
            return self._converted(step, given, numbers)
        # It has no form in NumPy, so its own kernels work it out, for these very sizes.
        plain = [x if x is None else pinned(x) for x in numbers]
        at_once = Function(lambda: _counted(self._converted(step, plain, plain)))
        return [np.asarray(x) for x in at_once()]

    def _converted(self, step: Step, given: list[Any], numbers: list[Any]) -> list[Any]:
        inputs = [
            numbers[i] if i in step.by_value or x is None else traced(x, self._index_type)
            for i, x in enumerate(given)
        ]
        return listed(step.convert(*inputs))


def _is_foldable(step: Step, given: list[Any], numbers: list[Known | None]) -> bool:
    """Arithmetic on extents might pin them, and a shape given by value might be large."""
    present = [(x, n) for x, n in zip(given, numbers) if x is not None]
    for x, n in present:
        if n is None or n.size > _SMALL or getattr(x, "quantization", None):
            return False
    if _most_made(numbers) > _SMALL**2:
        return False
    has_extents = any(n is not None and n.dtype == object for _, n in present[step.picks :])
    return not has_extents and (step.picks or not step.by_value)


def _most_made(numbers: list[Known | None]) -> int:
    """How many elements these operands give if they are joined, or broadcast together."""
    arrays = [x for x in numbers if x is not None]
    axes = zip_longest(*(x.shape[::-1] for x in arrays), fillvalue=1)
    return max(sum(x.size for x in arrays), math.prod(map(max, axes)))


def _counted(results: list[Any]) -> list[Any]:
    """They are held in memory until the trace ends."""
    for x in results:
        limits.require_few_numbers(*x.shape)
        limits.tally().add_bytes(int(x.size) * x.dtype.itemsize)
    return results
