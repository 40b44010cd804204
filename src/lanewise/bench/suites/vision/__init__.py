"""Every vision operator through the eager call, on a photograph at 640x480, 1080p and 4K."""

from functools import partial

from lanewise.bench.suites import families

cases = partial(families, __name__)
