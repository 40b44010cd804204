"""Older instruction sets give the same answers as the best one that this processor has."""

import numpy as np
import pytest
from support import assert_same, is_float, random_array, relative_error, run_python
from support.calls import EVERY_CALL

import lanewise as lw
from lanewise.backends.cpu.targets import TARGETS, host_target

BEST = host_target()
LESSER = [
    name
    for name in ("x86_64-baseline", "x86_64-avx2")
    if set(TARGETS[name].features) < set(BEST.features)
]


def through_floats(rng):
    """Integers that are rounded from floats, and enough of them that some are nearly ties."""
    image = random_array(rng, (300, 400, 3), "int16")
    yield lw.resize(image, shape=(211, 333))
    yield lw.gaussian_blur(image, size=5, sigma=1.3)
    steps = lw.Tensor(image, lw.Quantization(1e-4, 0))
    yield lw.erf(steps, quantization=lw.Quantization(2**-15, 0)).numpy()
    every = np.arange(256, dtype="uint8")
    for scales in rng.integers(1, 30, (20, 3)) / 100:
        p, q, wanted = (lw.Quantization(scale, 100) for scale in scales)
        yield lw.add(lw.Tensor(every, p), lw.Tensor(every[:, None], q), quantization=wanted).numpy()


def results():
    """Those whose names start with "close" depend on the order of a float sum."""
    rng, found = np.random.default_rng(0), {}
    for name, call in EVERY_CALL.items():
        found[f"close {name}"] = call(*call.arrays(rng))
    for dtype in ("uint8", "int8", "int16", "int64", "float16", "bfloat16"):
        a, b = (random_array(rng, (67, 131), dtype, extreme=True) for _ in range(2))
        exact = [lw.squared_difference(a, b), lw.matrix_transpose(a), lw.argmin(a, 1)]
        if not is_float(dtype):
            exact += [lw.sum(a, 1), lw.sum_squares(a, 1)]
        for i, result in enumerate(exact):
            found[f"{dtype} {i}"] = result.astype("float32") if is_float(result.dtype) else result
    found |= {f"through floats {i}": result for i, result in enumerate(through_floats(rng))}
    q = lw.Quantization(0.37, 3)
    a, b = (lw.Tensor(random_array(rng, 1001, "uint8"), lw.Quantization(s, 9)) for s in (0.1, 0.13))
    return found | {"quantized": lw.squared_difference(a, b, quantization=q).numpy()}


@pytest.mark.parametrize("target", LESSER)
def test_a_lesser_instruction_set(tmp_path, target):
    code = f"""
        from lanewise.backends.cpu.targets import host_target
        from protocol.test_targets import results
        np.savez({str(tmp_path / "results.npz")!r}, **results())
        print(host_target().name)
    """
    assert run_python(code, LANEWISE_TARGET=target) == target
    with np.load(tmp_path / "results.npz") as theirs:
        for name, want in results().items():
            if name.startswith("close") and is_float(want.dtype):
                assert relative_error(theirs[name], want) < 1e-5, name
            else:
                assert_same(theirs[name], want)


def test_a_target_that_cannot_run_here_is_refused():
    code = """
        try:
            lw.relu(np.ones(3))
        except lw.Error as error:
            print(error)
    """
    foreign = next(name for name, t in TARGETS.items() if t.architecture != BEST.architecture)
    message = run_python(code, LANEWISE_TARGET=foreign)
    assert foreign in message and BEST.name in message
