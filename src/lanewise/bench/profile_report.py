"""A profile as a table, as a trace for Perfetto, and as a graph for Graphviz."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from lanewise.bench.profile import Layer, Profile
from lanewise.bench.samples import written
from lanewise.core.text import visible

_HEADINGS = f"{'us':>9} {'time':>6} {'GOP/s':>6} {'GB/s':>6} {'of limit':>10}"


def table(profile: Profile, launches: bool = False) -> Iterator[str]:
    """A line for each layer, and perhaps for each of its `launches`; then totals by kind."""
    layers, kinds = profile.layers, defaultdict(list)
    total = sum(x.seconds for x in layers)
    width = max((len(_shapes(x)) for x in layers), default=0)
    yield f"{'#':>4} {_HEADINGS}  {'shapes':{width}}  kind: operators"
    for number, layer in enumerate(layers):
        kinds[layer.kind].append(layer)
        yield f"{number:4} {_figures([layer], total)}  {_shapes(layer):{width}}  {_title(layer)}"
        if launches:
            yield from (f"{'':4} {seconds * 1e6:9.1f}   {name}" for name, seconds in layer.launches)
    yield ""
    yield f"{'n':>4} {_HEADINGS}  kind"
    ranked = sorted(kinds.items(), key=lambda item: -sum(x.seconds for x in item[1]))
    for kind, group in *ranked, ("all", layers):
        yield f"{len(group):4} {_figures(group, total)}  {kind}"


def _figures(layers: Sequence[Layer], total: float) -> str:
    seconds = sum(x.seconds for x in layers)
    if not seconds:  # A device's clock may be too coarse.
        return f"{0:9.1f}".ljust(len(_HEADINGS))
    operations, nbytes = sum(x.operations for x in layers), sum(x.nbytes for x in layers)
    rate = f"{operations / seconds * 1e-9:.1f}" if operations else "-"
    share, limits = sum(x.least_seconds for x in layers) / seconds, {x.limit for x in layers}
    return (
        f"{seconds * 1e6:9.1f} {seconds / total:6.1%} {rate:>6} {nbytes / seconds * 1e-9:6.1f} "
        f"{share:5.0%} {limits.pop() if len(limits) == 1 else '':4}"
    )


def _shapes(layer: Layer) -> str:
    return f"{' > '.join(written(x) or '()' for x in layer.shapes)} {layer.dtype}"


def _title(layer: Layer) -> str:
    return f"{layer.kind}: {', '.join(layer.operators)}" if layer.operators else layer.kind


def trace(profile: Profile, name: str) -> dict[str, Any]:
    """One run with the median times, in the JSON that ui.perfetto.dev opens."""
    events: list[dict[str, Any]] = [
        {"ph": "M", "pid": 0, "name": "process_name", "args": {"name": name}}
    ]
    now = 0

    def add(title: str, kind: str, start: int, end: int, **details: Any) -> None:
        span = {"ts": start / 1e3, "dur": (end - start) / 1e3, "args": details}
        events.append({"ph": "X", "pid": 0, "tid": 0, "name": title, "cat": kind, **span})

    for number, layer in enumerate(profile.layers):
        # Whole nanoseconds, so that the launches nest exactly in their layer.
        lengths = [round(seconds * 1e9) for _, seconds in layer.launches]
        details = {"number": number, "shapes": _shapes(layer), "operations": layer.operations}
        details |= {"bytes": layer.nbytes, "limit": layer.limit, "share_of_limit": layer.share}
        add(_title(layer), "layer", now, now + sum(lengths), **details)
        for (kernel, _), length in zip(layer.launches, lengths):
            add(kernel, "launch", now, now + length)
            now += length
    return {"traceEvents": events}


def dot(profile: Profile, name: str) -> str:
    """The fused graph. The longer a layer takes, the redder it is."""
    inputs = [x for layer in profile.layers for x in layer.sources if isinstance(x, str)]
    items: list[Layer | str] = [*profile.layers, *dict.fromkeys(inputs)]
    ids = {x: f"n{i}" for i, x in enumerate(items)}
    longest = max((x.seconds for x in profile.layers), default=0) or 1
    lines = [f"label={_label(name)}", "node [shape=box, style=filled, fillcolor=white]"]
    for item, node in ids.items():
        if isinstance(item, str):
            lines.append(f"{node} [shape=oval, label={_label(item)}]")
        else:
            label = _label(_title(item), _shapes(item), f"{item.seconds * 1e6:.1f} us")
            lines.append(
                f'{node} [label={label}, fillcolor="0 {item.seconds / longest / 2:.2f} 1"]'
            )
            lines += (f"{ids[x]} -> {node}" for x in item.sources)
    for i, (output, sources) in enumerate(profile.outputs.items()):
        lines.append(f"out{i} [shape=oval, label={_label(output)}]")
        lines += (f"{ids[x]} -> out{i}" for x in sources if x in ids)
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _label(*lines: str) -> str:
    """Quoted so that no name from a model is taken for DOT's syntax, escapes or entities."""

    def escaped(line: str) -> str:
        return visible(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    return '"' + "\\n".join(map(escaped, lines)) + '"'
