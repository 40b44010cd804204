"""Model files against ONNX Runtime, OpenVINO and LiteRT. It needs `--models FOLDER`."""

from collections.abc import Iterator

from lanewise.bench.case import Case, Figure, Settings
from lanewise.bench.suites import families


def cases(settings: Settings) -> Iterator[Case | Figure]:
    if settings.models is not None:
        yield from families(__name__, settings)
