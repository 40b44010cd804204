"""The value of white in each pixel type, for rules whose constants assume a range."""

from lanewise.core.dtypes import f32, u8, u16

WHITE = {u8: 255, u16: 65535, f32: 1}
