"""The operators that ONNX Runtime's tools leave in transformers."""

from collections.abc import Sequence
from typing import Any, Literal

import lanewise as lw
from lanewise.core.dtypes import f32, i32
from lanewise.core.errors import invalid
from lanewise.formats import fills
from lanewise.formats.converter import Unsupported
from lanewise.formats.onnx.operators import normalization
from lanewise.formats.onnx.operators.attention import joined_heads, split_heads
from lanewise.formats.onnx.operators.microsoft import matmul_integer_to_float, plus
from lanewise.formats.onnx.operators.windows import Ints
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array


@converts("com.microsoft:SkipLayerNormalization")
def skip_layer_normalization(
    x: Array,
    skip: Array,
    gamma: Array,
    beta: Array | None = None,
    bias: Array | None = None,
    *,
    epsilon: float = 1e-12,
    outputs: int,
) -> Any:
    total = plus(x, bias, skip)
    made = normalization.layer_normalization(total, gamma, beta, epsilon=epsilon, outputs=outputs)
    return made if outputs == 1 else (*made, total)


@converts("com.microsoft:SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    x: Array,
    skip: Array,
    gamma: Array,
    bias: Array | None = None,
    *,
    epsilon: float = 1e-12,
) -> Any:
    """The second and third outputs are a mean of 0 and the scale, which only training reads."""
    total = plus(x, bias, skip)
    squares = lw.sum_squares(lw.cast(total, f32), -1, keepdims=True)
    scale = lw.rsqrt(squares / total.shape[-1] + epsilon)
    y = normalization.rms_normalization(total, gamma, epsilon=epsilon)
    return y, fills.full(scale.shape, 0, dtype=f32), scale, total


@converts("com.microsoft:EmbedLayerNormalization")
def embed_layer_normalization(
    ids: Array,
    segment_ids: Array | None,
    words: Array,
    positions: Array,
    segments: Array | None,
    gamma: Array,
    beta: Array,
    mask: Array | None = None,
    position_ids: Array | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> Any:
    total = plus(
        lw.take(words, ids, 0),
        positions[: ids.shape[1]] if position_ids is None else lw.take(positions, position_ids, 0),
        None if segments is None else lw.take(segments, segment_ids, 0),
    )
    lengths = fills.full(ids.shape[:1], 0) if mask is None else lw.sum(mask == 1, 1)
    return lw.layer_norm(total, gamma, beta, epsilon=epsilon), lw.cast(lengths, ids.dtype), total


def _key_bias(mask: Array, batch: int, keys: int, hidden: float) -> Any:
    """What a mask adds to the scores. It holds lengths, or is 0 where a key is hidden."""
    if mask.shape == (batch,):
        mask = fills.arange(keys) < mask[:, None]
    if mask.ndim not in (2, 3):
        raise invalid(
            "mask", f"has shape {mask.shape}", "a length for each sequence, or 2 or 3 axes"
        )
    bias = lw.cast(mask == 0, f32) * hidden
    return bias[:, None, None] if mask.ndim == 2 else bias[:, None]


def _attended(
    parts: Sequence[Array],
    heads: int,
    mask: Array | None,
    added: Array | None,
    hidden: float,
    scale: float,
    is_causal: int,
) -> Any:
    """`parts` are the queries, the keys and the values."""
    q, k, v = (split_heads(part, heads) for part in parts)
    if mask is not None:
        added = plus(_key_bias(mask, q.shape[0], k.shape[2], hidden), added)
    return joined_heads(lw.attention(q, k, v, added, scale=scale or None, causal=is_causal))


def _without_cache(outputs: int, **_: Any) -> None:
    if outputs > 1:
        raise Unsupported("a cache of keys and values")


@converts("com.microsoft:Attention", limits=_without_cache)
def packed_attention(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    past: None = None,
    attention_bias: Array | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    qkv_hidden_sizes: Ints = (),
    scale: float = 0.0,
    unidirectional: int = 0,
    outputs: int,
) -> Any:
    sizes = qkv_hidden_sizes or [weights.shape[1] // 3] * 3
    parts = lw.split(lw.linear(x, lw.transpose(weights), bias), [sizes[0], sum(sizes[:2])], -1)
    return _attended(
        parts, num_heads, mask, attention_bias, mask_filter_value, scale, unidirectional
    )


@converts("com.microsoft:QAttention", limits=_without_cache)
def quantized_attention(
    x: Array,
    weights: Array,
    bias: Array,
    x_scale: Array,
    weight_scale: Array,
    mask: Array | None = None,
    x_zero: Array | None = None,
    weight_zero: Array | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
    outputs: int,
) -> Any:
    real = matmul_integer_to_float(x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    parts = lw.split(real, 3, -1)
    return _attended(parts, num_heads, mask, None, mask_filter_value, scale, unidirectional)


@converts("com.microsoft:MultiHeadAttention", limits=_without_cache)
def multi_head_attention(
    query: Array,
    key: Array,
    value: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    attention_bias: Array | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
    outputs: int,
) -> Any:
    parts = [query, key, value]
    if bias is not None:  # Keys and values that come by heads have theirs already.
        own = lw.split(bias, [query.shape[2], 2 * query.shape[2]])
        parts = [x + b if x.ndim == 3 else x for x, b in zip(parts, own)]
    return _attended(
        parts, num_heads, mask, attention_bias, mask_filter_value, scale, unidirectional
    )


def _unpacked(x: Array, bits: int, rows: int) -> Any:
    """Each row's numbers, of which the first is in the lowest bits of a byte."""
    x = lw.cast(lw.reshape(x, (rows, -1)), i32)
    numbers = [lw.remainder(x // (1 << low), 1 << bits) for low in range(0, 8, bits)]
    return lw.reshape(lw.stack(numbers, -1), (rows, -1))


@converts("com.microsoft:MatMulNBits")
def matmul_with_narrow_weights(
    a: Array,
    b: Array,
    scales: Array,
    zero_points: Array | None = None,
    g_idx: None = None,
    bias: Array | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: Literal[2, 4, 8] = 4,
    accuracy_level: int = 0,
    weight_prepacked: Literal[0] = 0,
) -> Any:
    """The weights are widened once. `accuracy_level` allows a coarser product than this one."""
    scales = lw.cast(lw.reshape(scales, (N, -1, 1)), f32)
    zeros: Any = 1 << (bits - 1)
    if zero_points is not None:
        given = zero_points if zero_points.dtype.is_float else _unpacked(zero_points, bits, N)
        zeros = lw.cast(lw.reshape(given, (N, -1, 1))[:, : scales.shape[1]], f32)
    steps = lw.cast(lw.reshape(_unpacked(b, bits, N), (N, -1, block_size)), f32)
    weights = lw.reshape((steps - zeros) * scales, (N, -1))[:, :K]
    return lw.linear(a, lw.cast(weights, a.dtype), bias)
