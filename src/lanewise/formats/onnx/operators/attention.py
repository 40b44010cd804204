"""Attention, and rotary embeddings of positions."""

import math
from functools import reduce
from typing import Any, Literal

import lanewise as lw
from lanewise.core.dtypes import DType, boolean
from lanewise.core.errors import invalid
from lanewise.formats import fills
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array
from lanewise.ops.checks import require_rank


def split_heads(x: Array, heads: int) -> Any:
    """(batch, heads, length, depth), unless `x` has those axes already."""
    require_rank("input", x, 3, 4)
    if x.ndim == 4:
        return x
    if heads < 1 or x.shape[2] % heads:
        raise invalid("num_heads", f"is {heads}", f"a divisor of {x.shape[2]}")
    return lw.transpose(lw.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), (0, 2, 1, 3))


def joined_heads(x: Array) -> Any:
    batch, heads, length, depth = x.shape
    return lw.reshape(lw.transpose(x, (0, 2, 1, 3)), (batch, length, heads * depth))


def _visible(
    queries: int, keys: int, offset: Any, lengths: Array | None, left: int, right: int
) -> Any:
    """Which keys lie within reach of each query. None if all do."""
    key, query = fills.arange(keys), fills.arange(queries)[:, None] + offset
    conditions = [] if lengths is None else [key < lengths]
    if left >= 0:
        conditions.append(key >= query - left)
    if right >= 0:
        conditions.append(key <= query + right)
    return reduce(lw.logical_and, conditions) if conditions else None


def _mask(given: Array | None, visible: Array | None, keys: int) -> Any:
    if given is None:
        return visible
    hidden = False if given.dtype is boolean else -math.inf
    if given.shape[-1] < keys:
        widths = [*[(0, 0)] * (given.ndim - 1), (0, keys - given.shape[-1])]
        given = lw.pad(given, widths, constant_values=hidden)
    return given if visible is None else lw.where(visible, given, hidden)


def _repeated(x: Array, heads: int) -> Any:
    """Keys or values for each head of the queries, several of which may share one."""
    batch, own, *rest = x.shape
    if own in (1, heads):
        return x
    copies = lw.broadcast_to(x[:, :, None], (batch, own, heads // own, *rest))
    return lw.reshape(copies, (batch, heads, *rest))


def _stages(q: Array, k: Array, mask: Array | None, scale: float, softcap: float) -> list[Any]:
    """The scores: as they come, capped, masked, and as weights."""
    raw = lw.matmul(q, k, transpose_b=True, dtype=q.dtype.arithmetic) * scale
    masked = capped = lw.tanh(raw / softcap) * softcap if softcap > 0 else raw
    if mask is not None:
        masked = lw.where(mask, capped, -math.inf) if mask.dtype is boolean else capped + mask
    is_blind = lw.max(masked, -1, keepdims=True) == -math.inf
    return [raw, capped, masked, lw.where(is_blind, 0, lw.softmax(masked))]


@converts("Attention")
def attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    nonpad_kv_seqlen: Array | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    q_num_heads: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
    qk_matmul_output_mode: Literal[0, 1, 2, 3] = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: DType | None = None,
    outputs: int,
) -> Any:
    q = split_heads(query, q_num_heads)
    present = [split_heads(x, kv_num_heads) for x in (key, value)]
    offset: Any = 0
    lengths = None if nonpad_kv_seqlen is None else lw.reshape(nonpad_kv_seqlen, (-1, 1, 1, 1))
    if past_key is not None:
        present = [lw.concatenate(pair, 2) for pair in zip((past_key, past_value), present)]
        offset = past_key.shape[2]
    elif lengths is not None:
        offset = lengths - q.shape[2]
    k, v = (_repeated(x, q.shape[1]) for x in present)

    is_plain = softcap <= 0 and outputs < 4
    is_triangular = bool(is_causal) and is_plain and past_key is None and lengths is None
    right = -1 if is_triangular else 0 if is_causal else right_window_size
    visible = _visible(q.shape[2], k.shape[2], offset, lengths, left_window_size, right)
    mask, shown = _mask(attn_mask, visible, k.shape[2]), []
    if is_plain:
        y = lw.attention(q, k, v, mask, scale=scale, causal=is_triangular)
    else:
        stages = _stages(q, k, mask, q.shape[3] ** -0.5 if scale is None else scale, softcap)
        y, shown = lw.matmul(stages[-1], v), [lw.cast(stages[qk_matmul_output_mode], q.dtype)]
    y = y if y.dtype is q.dtype else lw.cast(y, q.dtype)
    return joined_heads(y) if query.ndim == 3 else y, *present, *shown


@converts("RotaryEmbedding")
def rotary_embedding(
    x: Array,
    cos: Array,
    sin: Array,
    position_ids: Array | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Any:
    heads = split_heads(x, num_heads)
    depth = rotary_embedding_dim or heads.shape[3]
    if position_ids is not None:
        cos, sin = (lw.take(cache, position_ids, 0) for cache in (cos, sin))
    cos, sin = (lw.cast(angles[:, None], x.dtype.arithmetic) for angles in (cos, sin))
    if interleaved:
        a, b = heads[..., 0:depth:2], heads[..., 1:depth:2]
    else:
        a, b = heads[..., : depth // 2], heads[..., depth // 2 : depth]
    parts = [lw.cast(part, x.dtype) for part in (cos * a - sin * b, sin * a + cos * b)]
    if interleaved:
        parts = [lw.reshape(lw.stack(parts, -1), (*heads.shape[:3], depth))]
    y = lw.concatenate([*parts, heads[..., depth:]], -1)
    return joined_heads(y) if x.ndim == 3 else y
