"""Dense matrix work: products, convolutions and recurrent cells. Weights are constants."""

from functools import partial

from lanewise.bench.suites import families

cases = partial(families, __name__)
