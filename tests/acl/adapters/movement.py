import lanewise as lw
from acl.registry import adapts

BORDERS = {"CONSTANT": "constant", "REPLICATE": "replicate", "UNDEFINED": "valid"}


@adapts("transpose")
def transpose(case, x):
    return lw.matrix_transpose(x)


@adapts("fill_border")
def fill_border(case, x, buffer_before):
    border, padding = case.params["border"], case.params["padding"]
    height, width = x.shape[-2:]
    rows = slice(padding["top"] - border["top"], padding["top"] + height + border["bottom"])
    columns = slice(padding["left"] - border["left"], padding["left"] + width + border["right"])
    lw.fill_border(
        buffer_before[..., rows, columns],
        lw.BorderSize(border["top"], border["right"], border["bottom"], border["left"]),
        border=BORDERS[case.params["border_mode"]],
        value=case.params.get("constant_value"),
        axes=(-2, -1),
    )
    return buffer_before
