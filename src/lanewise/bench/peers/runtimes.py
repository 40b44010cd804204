"""The peers that run model files. Each function here prepares a call that returns all outputs."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Feed = Mapping[str, NDArray[Any]]
Run = Callable[[], list[Any]]


def in_onnxruntime(
    runtime: Any, model: Path | bytes, feed: Feed, threads: int, exact: bool = True
) -> Run:
    """Unless `exact`, it runs as by default, where sums of bytes saturate on some processors."""

    def session(options: Any) -> Any:
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        return runtime.InferenceSession(model, options, ["CPUExecutionProvider"])

    options = runtime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    if isinstance(model, Path):  # It optimizes more if it knows the free dimensions.
        plain = runtime.SessionOptions()
        plain.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        for x in session(plain).get_inputs():
            for dimension, extent in zip(x.shape, feed[x.name].shape):
                if isinstance(dimension, str):
                    options.add_free_dimension_override_by_name(dimension, extent)
    return partial(session(options).run, None, feed)


def in_openvino(openvino: Any, path: Path, feed: Feed, threads: int) -> Run:
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(x.shape) for name, x in feed.items()})
    options = {
        "INFERENCE_PRECISION_HINT": "f32",  # Or it would take bfloat16 where that is faster.
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # Or it may use fewer threads than the others.
        "ENABLE_CPU_PINNING": False,  # Or it would pin the thread that all contenders run on.
    }
    request = core.compile_model(model, "CPU", options).create_infer_request()
    return lambda: list(request.infer(feed, share_inputs=True).to_tuple())


def in_litert(litert: Any, path: Path, feed: Feed, threads: int) -> Run:
    """With XNNPACK, its default."""
    interpreter = litert.interpreter.Interpreter(str(path), num_threads=threads)
    interpreter.allocate_tensors()
    inputs = [(x["index"], feed[x["name"]]) for x in interpreter.get_input_details()]
    outputs = [x["index"] for x in interpreter.get_output_details()]

    def run() -> list[Any]:
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return list(map(interpreter.get_tensor, outputs))

    return run
