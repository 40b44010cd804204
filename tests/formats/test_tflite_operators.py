"""Each of TFLite's operators, against LiteRT's reference kernels."""

import pytest
from tflite_cases import CASES
from tflite_files import assert_close, check, interpreted, loaded, model_of, packed

from lanewise.formats.tflite.registry import converters

DETECTIONS = [x for x in CASES if x.startswith("TFLite_Detection")]
CROSS_SECTION = {"CONV_2D int8", "GATHER_ND", "ADD int8", "TFLite_Detection_PostProcess few"}
KERNELS = {
    # The reference kernel's window lacks its last channel, unlike TensorFlow's and the default's.
    "LOCAL_RESPONSE_NORMALIZATION": "BUILTIN",
    "RESIZE_BILINEAR int8": "BUILTIN",  # The reference kernel rounds the ratio to 10 bits.
    "Convolution2DTransposeBias same": "BUILTIN",  # It has no reference kernel.
    "Convolution2DTransposeBias valid": "BUILTIN",
}


def marked(names):
    return [
        pytest.param(x, marks=[pytest.mark.cross_section] * (x in CROSS_SECTION)) for x in names
    ]


@pytest.mark.parametrize("name", marked(x for x in CASES if x not in DETECTIONS))
def test_an_operator_agrees_with_litert(name, tmp_path, device):
    check(CASES[name], tmp_path, device, kernels=KERNELS.get(name, "BUILTIN_REF"))


@pytest.mark.parametrize("name", marked(DETECTIONS))
def test_detections_agree_with_litert(name, tmp_path, device):
    model, feeds = model_of(*CASES[name])
    *columns, count = loaded(packed(model), tmp_path, device).run(feeds).values()
    litert = interpreted(packed(model), feeds.values())
    *expected, total = (litert.get_tensor(i) for i in model.subgraphs[0].outputs)
    assert count.tolist() == total.tolist() != [0]
    for ours, theirs in zip(columns, expected, strict=True):
        theirs[:, int(total[0]) * theirs.shape[1] // 10 :] = 0  # LiteRT leaves the rest unwritten.
        assert_close(ours, theirs, 0)


def test_every_operator_has_a_case():
    elsewhere = {"DENSIFY"}  # With the sparse tensors.
    assert {x.split()[0] for x in CASES} | elsewhere == set(converters())
