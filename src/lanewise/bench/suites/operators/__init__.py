"""Every operator outside the foundation and matrix suites, small and large.

Calls are eager, or configured where there are weights.
"""

from functools import partial

from lanewise.bench.suites import families

cases = partial(families, __name__)
