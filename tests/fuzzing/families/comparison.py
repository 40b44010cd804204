import numpy as np
from support import FLOATS, INTEGERS

import lanewise as lw
from fuzzing.cases import Case, draws
from fuzzing.verifiers import same_as


@draws("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
def comparison(draw, name):
    dtype, rank = draw.choice(*INTEGERS, *FLOATS), draw.choice(0, 1, 2, 3, 5)
    kept = [[draw.choice(True, True, False) for _ in range(rank)] for _ in "ab"]
    shape = draw.shape(rank, low=draw.choice(0, 1, 1, 1))
    a, b = (draw.array(np.where(x, shape, 1).astype(int), dtype, extreme=True) for x in kept)
    return Case(getattr(lw, name), (a, b), {}, same_as(getattr(np, name)(a, b)))
