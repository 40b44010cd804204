"""Each seed gives a damaged model file, which must end in an `lw.Error` or a valid run."""

import io
import math
import warnings
from contextlib import redirect_stderr, redirect_stdout
from random import Random

import damaged_onnx
import damaged_tflite
from support import guarded

import lanewise as lw
from lanewise.cli import main
from lanewise.formats.samples import sample

_MOST_ELEMENTS = 1 << 22  # Of an input that is worth making.


def written(seed, folder):
    kind, source = [("onnx", damaged_onnx), ("tflite", damaged_tflite)][seed % 2]
    (path := folder / f"damaged.{kind}").write_bytes(source.damaged(Random(seed)))
    return path


def outcome(path, side="end"):
    """How far the file gets. Anything but our error or a valid run raises."""
    with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
        assert main(["info", str(path)]) in (0, 1)
    assert printed.getvalue().replace("\n", "").isprintable(), "`info` prints control characters"
    stage = "refused at load"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, of overflows in constants.
            model = lw.load(path)
            sizes = [math.prod(n or 3 for n in x.shape) for x in model.inputs.values()]
            if sum(sizes) > _MOST_ELEMENTS:
                return "too large to run"
            stage = "refused at its run"
            inputs = {name: guarded(sample(x, 2, 3), side) for name, x in model.inputs.items()}
            results = model.run(inputs)
    except lw.Error as error:
        assert str(error).isprintable(), f"the message has control characters: {error!r}"
        return "out of memory" if isinstance(error, MemoryError) else stage
    assert list(results) == list(model.outputs)
    return "ran"
