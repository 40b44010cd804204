"""The end of a segmentation network: enlarge each class's scores, and take each pixel's best."""

from lanewise.graph.trace import Call
from lanewise.ops.movement.shaping import reshape, transpose
from lanewise.ops.reductions.extremes import argmax, argmin
from lanewise.ops.vision.geometry.resizing import resize
from lanewise.passes.rewriting import Graph, changed, rule


@rule(argmax, argmin)
def choose_among_planes(call: Call, graph: Graph) -> Call | None:
    """With a plane for each class, a vector holds many pixels, and no lanes need comparing.

    The scores are still small when they are dealt out to planes, so that costs next to nothing.
    """
    scores = call.arguments["x"]
    resizing = graph.private(scores, resize)
    if resizing is None or scores.ndim != 4 or call.arguments["axis"] not in (3, -1):
        return None
    small = resizing.arguments["x"]
    scales = small.quantization, scores.quantization
    if any(q and q.axis is not None for q in scales) or scores.size < 4 * small.size:
        return None
    batch, height, width, classes = small.shape
    planes = reshape(transpose(small, (0, 3, 1, 2)), (batch * classes, height, width, 1))
    large = resize(**resizing.arguments | {"x": planes})
    shape = batch, classes, *scores.shape[1:3], *[1] * call.arguments["keepdims"]
    return changed(call, x=reshape(large, shape), axis=1, keepdims=False)
