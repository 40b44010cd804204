import lanewise as lw
from acl.registry import adapts


def _format(name):
    return "gray" if name == "U8" else name.lower().removesuffix("422").rstrip("8")


def _in_order(arrays):
    return tuple(arrays[name] for name in sorted(arrays))


def _named(case, planes):
    return dict(zip(sorted(case.outputs), planes, strict=True))


@adapts("color_convert")
def convert(case, **planes):
    formats = (_format(case.params[name]) for name in ("input_format", "output_format"))
    results = lw.convert_color(_in_order(planes), *formats, rounding="toward_zero", planes=True)
    return _named(case, results)


@adapts("channel_extract")
def extract(case, **planes):
    channel, format = case.params["channel"].lower(), _format(case.params["input_format"])
    return lw.extract_channel(_in_order(planes), channel, format)


@adapts("channel_combine")
def combine(case, **channels):
    format = _format(case.params["output_format"])
    return _named(case, lw.combine_channels(_in_order(channels), format, planes=True))
