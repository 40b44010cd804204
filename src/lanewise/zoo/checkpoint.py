"""Reads a model in Hugging Face's layout: `config.json` and `model.safetensors`."""

import json
import os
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
    try:
        options = json.loads(config.read_bytes())
        if not isinstance(options, dict):
            raise TypeError(f"{config.name} holds no JSON object")
        return options, load_file(weights)
    except (OSError, SafetensorError, TypeError, ValueError) as error:
        raise Error(f"cannot read {' and '.join(_FILES)} in {config.parent}: {error}") from error


def _fetch(repository: str, name: str) -> Path:
    import huggingface_hub  # Slow to import, and a named folder does not need it.

    cached = huggingface_hub.try_to_load_from_cache(repository, name)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except Exception as error:  # The hub's client passes on those of its HTTP library.
        advice = f"or name a folder that holds {' and '.join(_FILES)}"
        raise Error(
            f"cannot download {repository} ({error}); check the network, {advice}"
        ) from error
