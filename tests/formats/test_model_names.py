"""A name from a model is only ever text. Profiles and headers have tests beside their own."""

import numpy as np
import onnx
import pytest
from onnx_texts import untyped
from tflite_cases import f32
from tflite_files import Value, model_of, packed, step

import lanewise as lw
from lanewise.backends.cpu import jit
from lanewise.backends.cpu.module import Module
from lanewise.cli import main
from lanewise.core.lru import Lru
from lanewise.schedules import plan

MARK = "marked"
ODD = f'../{MARK}"*/ $^$\x1b[2J\n\u202e'
X = np.ones((2, 3, 4), np.float32)


def saved(folder, nodes="y = Neg (x)", name=ODD):
    """Everything in it that can have a name has `name`, and so has the file."""
    model = untyped(nodes, 18)
    graph, [node] = model.graph, model.graph.node
    graph.name = node.name = graph.output[0].name = node.output[0] = name
    graph.input[0].name = node.input[0] = f"{name} in"
    node.op_type = node.op_type.replace("Odd", name)
    for attribute in node.attribute:
        attribute.name = attribute.name.replace("odd", name)
    onnx.save(model, path := folder / f"{ODD.replace('/', '')}.onnx")
    return path


def assert_plain_error(action):
    with pytest.raises(lw.Error, match=MARK) as caught:
        action()
    assert str(caught.value).isprintable()


@pytest.mark.parametrize(
    "nodes", ["y = Odd (x)", "y = Neg <odd = 1> (x)", "y = Softmax <axis = 9> (x)"]
)
def test_errors_escape_names(nodes, tmp_path):
    assert_plain_error(lambda: lw.load(saved(tmp_path, nodes)).run({f"{ODD} in": X}))


def test_a_refused_input_has_its_name_escaped(tmp_path):
    assert_plain_error(lambda: lw.load(saved(tmp_path)).run({f"{ODD} in": X[0]}))


def test_a_custom_operator_has_its_name_escaped(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(
        packed(model_of(step(ODD, [f32(2)], Value()))[0])
    )
    assert_plain_error(lambda: lw.load(path))


def test_no_name_reaches_generated_source(tmp_path, monkeypatch):
    """Both back ends write their source from the same function."""
    sources, original = [], Module.text
    monkeypatch.setattr(plan, "_kernels", Lru(16))
    monkeypatch.setattr(jit, "recipe", lambda _: None)
    monkeypatch.setattr(Module, "text", lambda x: sources.append(original(x)) or sources[-1])
    lw.load(saved(tmp_path)).run({f"{ODD} in": X})
    assert any("define" in x for x in sources)
    assert not any(MARK in x for x in sources)


@pytest.mark.parametrize("name", ["../up", "a\\..\\..\\up", "cut\0short"])
def test_no_output_leads_out_of_an_archive(name, tmp_path, capsys):
    np.save(given := tmp_path / "x.npy", X)
    model = saved(tmp_path, name=name)
    assert main(["run", str(model), str(given), "-o", str(tmp_path / "out.npz")]) == 1
    assert "not safe in an archive" in capsys.readouterr().err
    assert not (tmp_path / "out.npz").exists()


def test_the_tuners_report_is_plain_text(tmp_path, tuning_path, capsys):
    assert main(["tune", str(saved(tmp_path)), "--mode", "rapid"]) == 0
    assert MARK in (printed := "".join(capsys.readouterr()))
    assert printed.replace("\n", "").isprintable()
