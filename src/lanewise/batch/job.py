"""What a job is, and how a batch of its files becomes rows."""

import time
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, Protocol

from lanewise.core.errors import Error


class Job(Protocol):
    """Many threads call it at once, and a cluster's workers get it by pickle."""

    batch_size: int
    """The most files to compute together."""

    def read(self, file: str) -> Any: ...

    def compute(self, inputs: list[Any]) -> list[dict[str, Any]]:
        """A result for each of the inputs, which does not depend on the others."""


class Row(NamedTuple):
    file: str
    result: dict[str, Any]
    """Empty if there is an error."""
    error: str | None = None
    seconds: float = 0
    """The file's share of the time that its batch was computed for."""


Rows = Generator[Row, None, None]
"""One for each file, in their order. Closing it stops the job."""


def rows_of_batch(job: Job, files: Sequence[str]) -> list[Row]:
    """A bad file gets a row with its error, and spoils no other."""
    inputs, rows = {}, {}
    for i, file in enumerate(files):
        try:
            inputs[i] = job.read(file)
        except Error as error:
            rows[i] = Row(file, {}, str(error))
    try:
        start = time.perf_counter()
        results = job.compute(list(inputs.values())) if inputs else []
        seconds = time.perf_counter() - start
        rows |= {i: Row(files[i], x, None, seconds / len(inputs)) for i, x in zip(inputs, results)}
    except Error as error:
        rows |= {i: Row(files[i], {}, f"cannot run on {files[i]}: {error}") for i in inputs}
    return [rows[i] for i in range(len(files))]
