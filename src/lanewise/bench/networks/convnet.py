"""An image classifier with its batch norms folded, as a function in PyTorch or an ONNX file."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SIDE, CLASSES = 224, 1000


class Layer(NamedTuple):
    """A convolution, and what follows it. Value 0 is the image, and value n that of layer n."""

    source: int
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    stride: int = 1
    groups: int = 1
    residual: int | None = None
    activation: str | None = None
    """Either "relu" or "relu6"."""
    is_pooled: bool = False
    """By maxima of 3x3 at a stride of 2."""

    @property
    def padding(self) -> int:
        return int(self.weights.shape[-1]) // 2


class Convnet(NamedTuple):
    """Layers, a mean over the pixels, and a linear classifier."""

    layers: list[Layer]
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]

    def in_torch(self, images: Any, channels_last: bool = False) -> Callable[[], Any]:
        """What computes the logits of NCHW images, in their type and on their device."""
        import torch

        functional = torch.nn.functional
        layout = torch.channels_last if channels_last else torch.contiguous_format

        def placed(x: Any) -> Any:
            tensor = torch.as_tensor(x).to(images)
            return tensor.contiguous(memory_format=layout) if x.ndim == 4 else tensor

        first, classifier = placed(images), (placed(self.weights), placed(self.bias))
        constants = [(placed(layer.weights), placed(layer.bias)) for layer in self.layers]
        last_uses = {n: i for i, x in enumerate(self.layers, 1) for n in (x.source, x.residual)}

        def forward() -> Any:
            values = {0: first}
            with torch.inference_mode():
                for i, (x, own) in enumerate(zip(self.layers, constants), 1):
                    y = functional.conv2d(values[x.source], *own, x.stride, x.padding, 1, x.groups)
                    if x.residual is not None:
                        y += values[x.residual]
                    if x.activation:
                        y = getattr(functional, x.activation)(y, inplace=True)
                    values = {n: value for n, value in values.items() if last_uses[n] > i}
                    values[i] = y = functional.max_pool2d(y, 3, 2, 1) if x.is_pooled else y
                return functional.linear(y.mean((2, 3)), *classifier)

        return forward

    def as_onnx(self, batch: int) -> bytes:
        from onnx import TensorProto, helper, numpy_helper

        images = helper.make_tensor_value_info("input", TensorProto.FLOAT, [batch, 3, SIDE, SIDE])
        logits = helper.make_tensor_value_info("output", TensorProto.FLOAT, [batch, CLASSES])
        empty = helper.make_graph([], "convnet", [images], [logits])
        model = helper.make_model(empty, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        nodes, constants = model.graph.node, model.graph.initializer

        def name_of(x: Any) -> str:
            if isinstance(x, str):
                return x
            constants.append(numpy_helper.from_array(np.asarray(x, "f4"), f"c{len(constants)}"))
            return str(constants[-1].name)

        def node(op: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
            name = name or f"v{len(nodes)}"
            nodes.append(helper.make_node(op, list(map(name_of, inputs)), [name], **attributes))
            return name

        values = ["input"]
        for x in self.layers:
            window: Any = {"strides": [x.stride] * 2, "pads": [x.padding] * 4, "group": x.groups}
            y = node("Conv", values[x.source], x.weights, x.bias, **window)
            if x.residual is not None:
                y = node("Add", y, values[x.residual])
            if x.activation:
                y = node("Relu", y) if x.activation == "relu" else node("Clip", y, 0, 6)
            if x.is_pooled:
                y = node("MaxPool", y, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
            values.append(y)
        features = node("Flatten", node("GlobalAveragePool", values[-1]))
        node("Gemm", features, self.weights, self.bias, name="output", transB=1)
        return bytes(model.SerializeToString())
