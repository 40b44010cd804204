"""The job of `lanewise run`."""

from dataclasses import dataclass
from typing import Any

from lanewise.batch.inputs import InputReader
from lanewise.core.errors import Error
from lanewise.formats.model import Model


@dataclass
class Inference:
    """Gives a model's outputs for a file that holds all inputs but the `shared` ones."""

    model: Model
    reader: InputReader
    shared: dict[str, Any]
    # A model may mix what is in a batch, as one does that quantizes by its input's range.
    batch_size: int = 1

    def read(self, file: str) -> dict[str, Any]:
        given = self.reader.read([(None, file)], self.shared)
        if missing := [name for name in self.model.inputs if name not in given]:
            raise Error(f"{file} leaves the inputs {missing} open; give each as NAME=FILE")
        return given

    def compute(self, inputs: list[Any]) -> list[dict[str, Any]]:
        return [{"outputs": self.model.run(given)} for given in inputs]
