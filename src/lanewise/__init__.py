"""Fast vision and neural-network operators for NumPy, generated in Python for CPUs and GPUs."""

import lazy_loader

__version__ = "0.1.0"

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    globals()[name] = found = _load(name)  # Loading again would cost more than a small call.
    return found
