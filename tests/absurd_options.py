"""Gives each option of each operator absurd values: `python tests/absurd_options.py`.

A call must end quickly, in a result or an `lw.Error`. The other arguments are those of the
example in the operator's docstring. Each operator has its own process, under a cap on memory.
"""

import argparse
import doctest
import inspect
import itertools
import math
import os
import re
import resource
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

import numpy as np
from support import operators

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.graph.arguments import is_array, mapped
from lanewise.graph.array import Array

# 2**32 + 1 would pass for 1 in 32 bits, and products of 2**61 wrap to 0 in 64.
HUGE = 2**31 - 1, 2**32, 2**32 + 1, 2**61, 2**62
NUMBERS = 0, -1, 4097, 100_001, *HUGE, -(2**63), 10**400, math.nan, math.inf, 1e30
OTHERS = None, "absurd", (), [[1.5, None]], 1j, object()
WINDOW_OPTIONS = "size", "stride", "padding", "dilation"  # Together, they can keep a result small.
MEMORY, SECONDS = 1 << 30, 5


class Recorded(BaseException):
    pass


def example_call(name):
    """The arguments, by name, of the first call in the operator's docstring."""

    class Library:
        def __getattr__(self, attribute):
            return record if attribute == name else getattr(lw, attribute)

    def record(*args, **kwargs):
        raise Recorded(args, kwargs)

    operator, names = getattr(lw, name), {"np": np, "lw": Library()}
    try:
        for example in doctest.DocTestParser().get_examples(operator.__doc__):
            exec(example.source, names)
    except Recorded as call:
        args, kwargs = call.args
    bound = inspect.signature(operator.__wrapped__).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


def absurd_calls(name):
    """Yield a description, and the example's arguments with one option changed, or several."""
    usual, sizes = example_call(name), []
    for option, parameter in inspect.signature(getattr(lw, name).__wrapped__).parameters.items():
        kinds, given = (parameter.annotation, *get_args(parameter.annotation)), usual[option]
        if is_array(given) or Sequence[Array] in kinds or (Array in kinds and int not in kinds):
            continue
        values = [*NUMBERS, *OTHERS]
        if isinstance(given, tuple | list) and given:
            values += [mapped(lambda _, n=n: n, given) for n in NUMBERS]
            values += [(*given[:-1], n) for n in NUMBERS if len(given) > 1]
        elif given is None:
            values += [(n, n) for n in NUMBERS]
        for value in values:
            yield f"{name}({option}={value!r:.60})", usual | {option: value}
        sizes += [option] * (option in WINDOW_OPTIONS)
    for count in range(2, len(sizes) + 1):
        for chosen, n in itertools.product(itertools.combinations(sizes, count), HUGE):
            yield f"{name}({'='.join(chosen)}={n})", usual | dict.fromkeys(chosen, n)


def validate(name, arguments):
    def info(x):
        return lw.Tensor(np.stack([x.real, x.imag], -1) if np.iscomplexobj(x) else x).info

    getattr(lw, name).validate(**mapped(lambda x: info(x) if is_array(x) else x, arguments))


def faults(name, attempt):
    """Yield a line for each absurd call of one operator that ends in another error."""
    attempt(name, example_call(name))  # Or else all might be refused for some other reason.
    for description, arguments in absurd_calls(name):
        try:
            with suppress(lw.Error):
                attempt(description, arguments)
        except Exception as error:
            frames = [x for x in traceback.extract_tb(error.__traceback__) if "lanewise" in x[0]]
            place = f"{os.path.basename(frames[-1].filename)}:{frames[-1].lineno}"
            yield f"{description}: {type(error).__name__} at {place}: {error!s:.80}"


def sweep(name, arguments):
    """Return whether every call ended well. A new process goes on after one that dies."""
    done, is_sound = set(), True
    while True:
        reading, writing = os.pipe()
        if (child := os.fork()) == 0:
            os._exit(_sweep_here(name, arguments, done, writing))
        os.close(writing)
        with open(reading) as pipe:
            begun = pipe.read().splitlines()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status >= 0:
            return is_sound and status == 0
        cause = "too slow" if status == -signal.SIGPROF else signal.Signals(-status).name
        print(f"{begun[-1]}: {cause}", flush=True)
        done, is_sound = done | set(begun), False


def _sweep_here(name, arguments, done, pipe):
    def attempt(description, call):
        if description in done:
            return
        os.write(pipe, f"{description}\n".encode())
        signal.setitimer(signal.ITIMER_PROF, arguments.seconds)
        if arguments.validate:
            validate(name, call)
        else:
            getattr(lw, name)(**{"device": arguments.device} | call)
            backend_for(arguments.device).synchronize()

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    warnings.simplefilter("error")
    status = 0
    for line in faults(name, attempt):
        print(line, flush=True)
        status = 1
    return status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="of operators' names")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--validate", action="store_true", help="compile and run nothing")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="of processor time a call")
    arguments = parser.parse_args()
    names = [name for name in sorted(operators()) if re.search(arguments.only, name)]
    failed = [name for name in names if not sweep(name, arguments)]
    print(f"{len(names)} operators, and faults in {failed or 'none'}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
