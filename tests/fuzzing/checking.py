"""Runs one case on each device, against its reference and against protected pages."""

import numpy as np
from support import assert_same

import lanewise as lw
from fuzzing import memory
from fuzzing.cases import Draw, generators
from lanewise.graph.arguments import leaves, mapped


def check(name, structure, number, devices=("cpu",)):
    draw = Draw(name, structure, number)
    layouts = [draw.choice(*memory.LAYOUTS) for _ in range(8)] if draw.flag() else ["dense"]
    with np.errstate(all="ignore"):
        case = generators()[name](draw, name)
        for device in devices:
            draw.device = device
            result = _on_cpu(case, layouts) if device == "cpu" else _on_device(case, device)
            case.verify(mapped(_on_host, result))


def _on_cpu(case, layouts):
    """Different poison must give the same bits, and so must the native shortcut."""
    results = []
    for side, byte in ("start", 0xFF), ("end", 0x5A):
        args, options = _with_arrays(case, lambda x, i, side=side: _placed(x, layouts, i, side))
        with memory.hostile(side, byte):
            results.append(case.function._call(*args, **options))
    if not case.function.in_place:
        for given, original in zip(_arrays((args, options)), _arrays((case.args, case.options))):
            assert given.tobytes() == original.tobytes(), "an input has changed"
        results.append(case.function(*args, **options))
    for other in results[1:]:
        for got, want in zip(_arrays(other), _arrays(results[0]), strict=True):
            assert_same(got, want)
    return results[0]


def _on_device(case, device):
    args, options = _with_arrays(case, lambda x, _: lw.asarray(x, device))
    return case.function(*args, **options)


def _placed(x, layouts, position, side):
    if isinstance(x, lw.Tensor):
        return lw.Tensor(_placed(x.numpy(), layouts, position, side), x.quantization)
    return memory.placed(x, layouts[position % len(layouts)], side)


def _with_arrays(case, change):
    positions = iter(range(1 << 16))
    arguments = case.args, case.options
    return mapped(lambda x: change(x, next(positions)) if _is_array(x) else x, arguments)


def _is_array(x):
    return isinstance(x, np.ndarray | lw.Tensor)


def _arrays(item):
    return [x.numpy() if isinstance(x, lw.Tensor) else x for x in leaves(item) if _is_array(x)]


def _on_host(x):
    if not isinstance(x, lw.Tensor):
        return x
    return lw.Tensor(x.numpy(), x.quantization) if x.quantization else x.numpy()
