"""The quick reading of an ONNX file gives the arrays that the onnx package does."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import run_python
from support.models import save

import lanewise as lw
from lanewise.formats import read
from lanewise.formats.onnx.tensors import TYPES


def saved(tmp_path, tensors):
    graph = helper.make_graph([], "graph", [], [], tensors)
    (path := tmp_path / "model.onnx").write_bytes(helper.make_model(graph).SerializeToString())
    return path


@pytest.mark.parametrize("is_raw", [True, False])
def test_every_type_at_every_offset(tmp_path, rng, is_raw):
    tensors = []
    for code, dtype in TYPES.items():
        for count in 0, 3, *((16383, 16384, 16385) if is_raw else ()):
            data = rng.integers(-99, 99, (1, count)).astype(dtype.dtype)
            name = f"{dtype} {count}" + "." * (len(tensors) % 8)
            tensors.append(helper.make_tensor(name, code, data.shape, data, raw=is_raw))
            tensors[-1].data_location = onnx.TensorProto.DEFAULT  # As `onnx.load` leaves it.
    constants = read(saved(tmp_path, tensors)).constants
    for tensor in tensors:
        assert constants[tensor.name].flags.aligned
        expected = numpy_helper.to_array(tensor)
        np.testing.assert_array_equal(constants[tensor.name], expected, strict=True)


def test_large_weights_of_the_wrong_size_or_cut_short(tmp_path):
    tensor = numpy_helper.from_array(np.ones(5000, np.float32), "w")
    tensor.dims[0] += 1
    with pytest.raises(lw.Error, match="cannot read the tensor 'w'"):
        read(path := saved(tmp_path, [tensor]))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(lw.Error, match="neither an ONNX nor"):
        read(path)


@pytest.mark.parametrize("protobuf", ["upb", "python"])
def test_the_onnx_package_is_imported_only_for_a_definition(tmp_path, protobuf):
    shapes, ones = {"x": (5000,)}, np.ones(5000, np.float32)
    plain = save(tmp_path / "a.onnx", [("Add", ["x", "w"], "y")], shapes, ["y"], w=ones)
    nodes = [("HannWindow", ["n"], "t"), ("Mul", ["t", "w"], "y")]
    defined = save(tmp_path / "b.onnx", nodes, shapes, ["y"], w=ones, n=np.int64(5000))
    code = f"""
        import sys
        for path in {[plain, defined, plain]}:
            y = lw.load(path).run(dict(x=np.ones(5000, "f")))["y"]
            print(round(y.sum()), "onnx" in sys.modules)
    """
    printed = run_python(code, PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION=protobuf)
    assert printed.splitlines() == ["10000 False", "2500 True", "10000 True"]
