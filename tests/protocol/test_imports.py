"""Slow imports wait until they are needed."""

import re

from support import run_python

SLOW = {
    "huggingface_hub",
    "llvmlite",
    "ml_dtypes",
    "onnx",
    "PIL",
    "pyopencl",
    "safetensors",
    "torch",
}


def loaded_by(code):
    return SLOW & set(run_python(f"{code}\nimport sys\nprint(*sys.modules)").split())


def test_importing_and_validating_load_nothing_slow():
    assert loaded_by("lw.sum.validate(lw.TensorInfo((2, 3), 'float32'))") == set()


def test_a_call_on_the_cpu_loads_only_llvm():
    assert loaded_by("lw.sum(np.ones(3, 'float32'))") == {"llvmlite"}


def test_opencl_without_pyopencl_says_what_to_install():
    code = """
        import sys
        sys.modules["pyopencl"] = None
        try:
            lw.asarray(np.ones(3), "opencl")
        except lw.Error as error:
            print(error)
    """
    assert re.search(r"run: .*pip install .*pyopencl>=", run_python(code))
