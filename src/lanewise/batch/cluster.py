"""Runs a job on a Ray cluster, as a Ray Data pipeline over the files' names."""

import logging
import math
import os
import pickle
from collections.abc import Generator, Sequence
from typing import Any

from lanewise.backends.cpu.threads import set_num_threads
from lanewise.batch import local
from lanewise.batch.job import Job, Row
from lanewise.core.errors import Error, invalid
from lanewise.core.extras import needs_extra

with needs_extra("ray", "--ray"):
    import ray
    import ray.data

# A worker's threads share one copy of the weights, but a small worker fits a busy node sooner.
_MOST_THREADS = 4
_FILES_FOR_A_THREAD = 16  # In one task, which is also what a lost worker's successor repeats.


def rows(job: Job, files: Sequence[str], threads: int, address: str) -> Generator[Row, None, None]:
    """A row for each file, in their order. Each worker reserves a CPU for each of its `threads`.

    With 0 threads, their number is one that leaves no CPU of any node over.
    """
    if address in ("", "local") or "://" in address:  # Ray would start a cluster, or a client.
        raise invalid("--ray", f"is {address!r}", "auto, or the HOST:PORT of a running cluster")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise Error(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        for row in _pipeline(job, files, threads).iter_rows():
            yield pickle.loads(row["row"])
    except ray.exceptions.RayError as error:
        raise Error(f"the job failed on Ray: {str(error).strip().splitlines()[-1]}") from error
    finally:
        ray.shutdown()


def _pipeline(job: Job, files: Sequence[str], threads: int) -> Any:
    cpus = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    if any(cpus) and threads > max(cpus):
        raise invalid("--threads", f"is {threads}", f"at most a node's CPUs, which are {max(cpus)}")
    threads = threads or math.gcd(_MOST_THREADS, *cpus)
    tasks = math.ceil(len(files) / (threads * _FILES_FOR_A_THREAD))
    workers = max(1, min(tasks, sum(n // threads for n in cpus)))

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    folder = "/" if all(map(os.path.isabs, files)) else os.getcwd()
    names = [os.fsencode(file) for file in files]  # Arrow's text must be UTF-8, and names need not.
    return ray.data.from_items(names, override_num_blocks=tasks).map_batches(
        _Worker,
        batch_size=None,
        fn_constructor_args=(ray.put(job), threads, folder),
        compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=workers),
        num_cpus=threads,
    )


class _Worker:
    def __init__(self, job: Any, threads: int, folder: str) -> None:
        set_num_threads(1)  # By default, kernels would use all of the node's processors.
        self._job, self._threads, self._folder = ray.get(job), threads, folder

    def __call__(self, block: dict[str, Any]) -> dict[str, list[bytes]]:
        os.chdir(self._folder)
        files = [os.fsdecode(name) for name in block["item"]]
        return {"row": [pickle.dumps(x) for x in local.rows(self._job, files, self._threads)]}
