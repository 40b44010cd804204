"""The time of one run, for which each contender gets the same file, inputs and threads.

benchmarks/export_models.py writes the ONNX files. The TFLite files are those of
github.com/google-coral/test_data, and fix their batch at 1.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise import formats
from lanewise.bench.case import Case, Peer, Prepared, Settings
from lanewise.bench.machine import saturates_bytes
from lanewise.bench.peers import runtimes
from lanewise.bench.peers.libraries import stored
from lanewise.bench.samples import uniform
from lanewise.formats.samples import sample
from lanewise.zoo import imagenet, photos
from lanewise.zoo.images import as_input

_FLOAT = "resnet18", "resnet50", "mobilenetv2", "mobilenetv3_small", "efficientnet_b0"
_QUANTIZED = "resnet18", "resnet50", "mobilenetv2", "efficientnet_b0"
_TFLITE = {
    "mobilenet_v1_tflite": "mobilenet_v1_0.25_128_quant",
    "mobilenet_v2_tflite": "mobilenet_v2_1.0_224_quant",
    "mobilenet_v2_tf2": "tf2_mobilenet_v2_1.0_224_ptq",
    "deeplab_tflite": "deeplabv3_mnv2_dm05_pascal_quant",
}
_BATCHES, _TOKENS, _VOCABULARY = (1, 8), (16, 128), 30000


def cases(settings: Settings) -> Iterator[Case]:
    batches, lengths = list(_BATCHES), _TOKENS
    if settings.seed:
        batches, lengths = [2 + settings.seed % 5], settings.varied((16, 256))
    for batch in batches:
        for name in *_FLOAT, "dinov2_small":
            yield _case(settings, name, f"{name}.onnx", "f32", batch)
        for tokens in lengths:
            yield _case(settings, f"minilm_{tokens}", "minilm.onnx", "f32", batch, tokens)
        for name in (f"{name}_int8" for name in _QUANTIZED):
            yield _case(settings, name, f"{name}.onnx", "int8", batch)
    for name, kind in ("bert", "f32"), ("bert_int8", "int8"):
        yield _case(settings, name, f"{name}.onnx", kind, 1, lengths[-1])
    for name, stem in _TFLITE.items():
        yield _case(settings, name, f"{stem}.tflite", "int8", 1)


def _case(settings: Settings, name: str, file: str, kind: str, batch: int, tokens: int = 0) -> Case:
    path = Path(settings.models or "", file)

    @cache
    def infos() -> dict[str, lw.TensorInfo]:
        return formats.read(path).inputs

    def inputs() -> list[NDArray[Any]]:
        if not tokens:
            return [_images(settings.photo, info, batch) for info in infos().values()]
        ids, *masks = (sample(info, batch, tokens) for info in infos().values())
        return [uniform(ids.shape, ids.dtype, 0, _VOCABULARY), *masks]

    def ours(*arrays: Any) -> Callable[[], Any]:
        return partial(lw.load(path, settings.device).run, dict(zip(infos(), arrays)))

    def peer(library: str, route: str, run: Callable[..., Any], **traits: Any) -> Peer:
        def prepare(module: Any, *arrays: Any) -> Any:
            return run(module, path, dict(zip(infos(), arrays)), settings.threads)

        return Peer(library, route, Prepared(prepare), **traits)

    is_inexact = kind == "int8" and saturates_bytes()
    if path.suffix == ".tflite":
        peers = [peer("ai_edge_litert", "XNNPACK", runtimes.in_litert, is_reference=True)]
    else:
        route = "exact" if kind == "int8" else "session"
        peers = [peer("onnxruntime", route, runtimes.in_onnxruntime, is_reference=True)]
        if kind == "int8":
            default = partial(runtimes.in_onnxruntime, exact=False)
            peers.append(peer("onnxruntime", "default", default, is_inexact=is_inexact))
    peers.append(peer("openvino", "latency", runtimes.in_openvino, is_inexact=is_inexact))
    loosely = partial(_close, allowed=0.05) if tokens else _same_answer  # Tokens have no classes.
    compare = partial(_compared, loosely if kind == "int8" else _close)
    label = f"{kind} batch {batch}"
    return Case(name, label, inputs, Prepared(ours), peers, compare=compare, turn_seconds=0.15)


def _images(photo: Path, info: lw.TensorInfo, batch: int) -> NDArray[Any]:
    statistics = (imagenet.MEAN, 1 / imagenet.DEVIATION) if info.dtype.kind == "f" else ()
    return np.repeat(as_input(photos.read_photo(photo), info, *statistics), batch, axis=0)


def _compared(
    compare: Callable[[Any, Any], str | None], theirs: Sequence[Any], ours: dict[str, Any]
) -> str | None:
    for a, b in zip(theirs, map(stored, ours.values()), strict=True):
        if (
            problem := compare(a, b)
            if a.shape == b.shape
            else f"has shape {a.shape}, not {b.shape}"
        ):
            return problem
    return None


def _close(theirs: NDArray[Any], ours: NDArray[Any], allowed: float = 1e-4) -> str | None:
    # Not by `np.linalg.norm`, whose BLAS would leave threads spinning.
    error = np.sqrt(np.square(theirs - ours).sum() / np.square(theirs).sum())
    return None if error <= allowed else f"is off by {error:.2g} in relative L2"


def _same_answer(theirs: NDArray[Any], ours: NDArray[Any]) -> str | None:
    """A step of difference grows through later layers, and may swap classes that are close."""
    if theirs.ndim > 2:  # A class for each pixel.
        share = np.mean(theirs != ours)
        return None if share <= 0.05 else f"has another class for {share:.0%} of the pixels"
    likeliest = np.argsort(-theirs.astype(float), kind="stable")[:, :2]
    agrees = (likeliest == ours.argmax(1)[:, None]).any(1).all()
    return None if agrees else f"prefers the classes {likeliest[0]} to {ours[0].argmax()}"
