"""Look-up tables."""

from lanewise.core.dtypes import i16, u8, u16
from lanewise.core.errors import as_integer, invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import broadcast, custom, permuted, reshaped
from lanewise.ops.checks import require_plain
from lanewise.ops.vision.images import as_batch, extents, require_image
from lanewise.schedules.vision.look_up import look_up


@operator(acl="TableLookup", types="uint8, uint16, int16")
def lut(image: Array, table: Array, *, offset: int | None = None) -> Array:
    """Return table[x + offset], in the table's type. An index is clamped to the table.

    `table` is (entries,), or (entries, C) with a column for each channel. By default `offset` gives
    the first entry to the type's lowest value: it is 32768 for int16, and otherwise 0.

    >>> lw.lut(np.uint8([[0, 1, 250]]), np.arange(256, dtype=np.uint8)[::-1])
    array([[255, 254,   5]], dtype=uint8)
    """
    require_image("image", image, (u8, u16, i16))
    require_plain("table", table)
    batch, _, _, channels = extents(image)
    if table.ndim == 0 or table.shape[0] == 0 or table.shape[1:] not in ((), (1,), (channels,)):
        expected = f"(entries,) or (entries, {channels}), with at least one entry"
        raise invalid("table", f"has shape {table.shape}", expected)
    offset = -image.dtype.lowest if offset is None else as_integer("offset", offset, -65535)
    if offset > 1 << 30:
        raise invalid("offset", f"is {offset}", "at most 2**30")
    columns = table if table.ndim == 2 else reshaped(table, (table.size, 1))
    return looked_up(
        image, broadcast(permuted(columns, (1, 0)), (batch, *columns.shape[::-1])), offset
    )


def looked_up(image: Array, tables: Array, offset: int = 0) -> Array:
    """Apply (N, C, entries) tables, or (N, 1, entries)."""
    pixels = reshaped(image, extents(image)) if tables.shape[1] == 1 else as_batch(image)
    return custom(look_up, [pixels, tables], [(image.shape, tables.dtype)], offset)[0]
