import lanewise as lw
from acl.registry import adapts


@adapts("squared_diff")
def squared_difference(case, a, b):
    return lw.squared_difference(a, b, overflow="wrap", quantization=case.out.quantization)
