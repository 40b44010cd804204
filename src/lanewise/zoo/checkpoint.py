"""Reads a model in Hugging Face's layout: `config.json` and `model.safetensors`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from lanewise.core.errors import Error

_FILES = "config.json", "model.safetensors"


def read_checkpoint(
    repository: str, folder: str | os.PathLike[str] | None
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Return the configuration and the weights in `folder`, or else in the hub's `repository`."""
    config, weights = (
        _fetch(repository, name) if folder is None else Path(folder, name) for name in _FILES
    )
    with _reading(config.parent):
        return _options(config), load_file(weights)


def read_config(repository: str) -> dict[str, Any]:
    config = _fetch(repository, _FILES[0])
    with _reading(config.parent):
        return _options(config)


def labels_in(config: dict[str, Any], classes: int) -> list[str]:
    """The names that transformers or timm keeps in a configuration, or else numbers."""
    names = config.get("id2label") or config.get("label_names")
    if not isinstance(names, dict):
        names = {str(i): x for i, x in enumerate(names if isinstance(names, list) else ())}
    return [str(names.get(str(i), f"class {i}")) for i in range(classes)]


def _options(config: Path) -> dict[str, Any]:
    options = json.loads(config.read_bytes())
    if not isinstance(options, dict):
        raise TypeError(f"{config.name} holds no JSON object")
    return options


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, TypeError, ValueError) as error:
        raise Error(f"cannot read {' and '.join(_FILES)} in {folder}: {error}") from error


def _fetch(repository: str, name: str) -> Path:
    import huggingface_hub.constants

    # This is the cache's documented layout. The hub's own look-up would import its HTTP client.
    cache = Path(huggingface_hub.constants.HF_HUB_CACHE, f"models/{repository}".replace("/", "--"))
    with suppress(OSError):
        revision = (cache / "refs" / "main").read_text()
        if (cached := cache / "snapshots" / revision / name).is_file():
            return cached
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except Exception as error:  # The hub's client passes on those of its HTTP library.
        advice = f"or name a folder that holds {' and '.join(_FILES)}"
        raise Error(
            f"cannot download {repository} ({error}); check the network, {advice}"
        ) from error
