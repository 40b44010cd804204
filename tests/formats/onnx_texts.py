"""Small ONNX models, written in its textual syntax."""

import onnx
import onnx.parser


def parsed(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> model {text}')


def untyped(nodes, opset, inputs="float[2, 3, 4] x"):
    """A model of some nodes, whose outputs are whatever the last one makes."""
    proto = parsed(f"({inputs}) => () {{ {nodes} }}", opset)
    last = proto.graph.node[-1].output
    proto.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, last))
    return proto


def ints(name, *numbers):
    return scalar(name, ", ".join(map(str, numbers)), f"int64[{len(numbers)}]")


def scalar(name, number, kind="int64"):
    return f"{name} = Constant <value = {kind} {{{number}}}> ()\n"
