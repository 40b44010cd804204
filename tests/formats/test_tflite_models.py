"""Published TFLite models: each operator on LiteRT's own inputs, and answers on photos."""

import copy

import numpy as np
import pytest
from support.shared_data import pixels, shared_file
from tflite_files import assert_close, interpreted, loaded, packed

import lanewise as lw

V1, V2 = "mobilenet_v1_0.25_128_quant", "mobilenet_v2_1.0_224_quant"
V2_INT8, DEEPLAB = "tf2_mobilenet_v2_1.0_224_ptq", "deeplabv3_mnv2_dm05_pascal_quant"
MOVENET, WAKE_WORDS = "movenet_single_pose_lightning_ptq", ["vww_96_int8", "vww_96_float"]


def path_of(name):
    return shared_file(f"models/{name}.tflite")


def answer(name, photo, device):
    """Ours, and LiteRT's."""
    model = lw.load(path_of(name), device)
    x = pixels(photo, model)
    [ours] = model.run(dict.fromkeys(model.inputs, x)).values()
    litert = interpreted(path_of(name).read_bytes(), [x], "BUILTIN_WITHOUT_DEFAULT_DELEGATES")
    return ours, litert.get_tensor(litert.get_output_details()[0]["index"])


def taken_apart(content):
    """A file in which no operator feeds another, and the tensor that each input stands for."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")  # Ours only writes.
    model = schema.ModelT.InitFromPackedBuf(content)
    [graph], model.signatureDefs = model.subgraphs, None
    outputs = [int(i) for x in graph.operators for i in x.outputs]
    sources = [int(i) for i in graph.inputs] + outputs
    twins = {i: len(graph.tensors) + n for n, i in enumerate(sources)}
    graph.tensors += [copy.copy(graph.tensors[i]) for i in sources]
    for operator in graph.operators:
        operator.inputs = [twins.get(i, i) for i in operator.inputs]
    graph.inputs, graph.outputs = list(twins.values()), outputs
    return packed(model), sources, outputs


@pytest.mark.parametrize("name", [V1, V2, V2_INT8, DEEPLAB, MOVENET, *WAKE_WORDS])
def test_each_operator_agrees_on_the_inputs_that_litert_gives_it(name, tmp_path, device):
    content = path_of(name).read_bytes()
    litert = interpreted(content, [pixels("astronaut", lw.load(path_of(name)))])
    apart, sources, outputs = taken_apart(content)
    model = loaded(apart, tmp_path, device)
    results = model.run(dict(zip(model.inputs, map(litert.get_tensor, sources), strict=True)))
    details = {x["index"]: x for x in litert.get_tensor_details()}
    for (title, ours), i in zip(results.items(), outputs, strict=True):
        assert_close(ours, litert.get_tensor(i), int(details[i]["quantization"][0] != 0), title)


@pytest.mark.parametrize("name", [pytest.param(V1, marks=pytest.mark.cross_section), V2, V2_INT8])
def test_mobilenet_sees_a_cat(name, device):
    ours, theirs = answer(name, "chelsea", device)
    labels = shared_file("models/imagenet_labels_1001.txt").read_text().splitlines()
    assert ours.argmax() == theirs.argmax()
    assert "Egyptian cat" in labels[ours.argmax()]


@pytest.mark.parametrize("name", WAKE_WORDS)
def test_wake_words_see_a_person(name, device):
    ours, theirs = answer(name, "astronaut", device)
    assert ours.argmax() == theirs.argmax() == 1
    if ours.dtype.kind == "f":  # In int8, a difference of one step grows through later layers.
        assert_close(ours, theirs, 0)


@pytest.mark.parametrize(("photo", "label"), [("chelsea", 8), ("astronaut", 15)])
def test_deeplab_outlines_the_subject(photo, label, device):
    ours, theirs = answer(DEEPLAB, photo, device)
    assert np.bincount(ours[ours != 0]).argmax() == label
    assert np.mean(ours == theirs) > 0.97


def test_movenet_finds_a_face_and_shoulders(device):
    ours, theirs = answer(MOVENET, "astronaut", device)
    assert np.abs(ours - theirs)[0, 0, :7, :2].max() < 0.03
