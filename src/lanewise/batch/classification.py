"""The job of `lanewise classify`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.core.errors import Error
from lanewise.core.info import TensorInfo
from lanewise.passes import compile
from lanewise.zoo import imagenet
from lanewise.zoo.classifier import Classifier
from lanewise.zoo.photos import read_photo

_LABELS = 5
_GPU_BATCH_SIZE = 8  # With one photo, a GPU waits for launches.


class Classification:
    """Gives a photo's likeliest labels."""

    def __init__(self, network: Classifier, device: str) -> None:
        self.batch_size = network.cpu_batch_size if device == "cpu" else _GPU_BATCH_SIZE
        self._labels = network.labels
        batch = TensorInfo((self.batch_size, imagenet.SIDE, imagenet.SIDE, 3), "float32")
        self._kernel = compile(network.probabilities).configure(batch, device=device)

    def read(self, file: str) -> Any:
        photo = read_photo(file, imagenet.SHORTER_SIDE)
        try:
            return imagenet.network_input(photo)
        except Error as error:
            raise Error(f"cannot classify {file}: {error}") from error

    def compute(self, inputs: list[Any]) -> list[dict[str, Any]]:
        # A short batch is filled up, since another size might sum in another order.
        filling = inputs[:1] * (self.batch_size - len(inputs))
        probabilities = self._kernel(np.concatenate(inputs + filling))
        return [{"labels": self._likeliest(x)} for x in probabilities[: len(inputs)]]

    def _likeliest(self, probabilities: NDArray[np.float32]) -> list[dict[str, Any]]:
        return [
            {"index": int(i), "label": self._labels[i], "probability": float(probabilities[i])}
            for i in np.argsort(-probabilities, kind="stable")[:_LABELS]
        ]
