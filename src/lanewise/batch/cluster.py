"""Runs a job on a Ray cluster, as a Ray Data pipeline over the files' names."""

import logging
import math
import os
import pickle
import socket
from collections.abc import Sequence
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from lanewise.backends.cpu.threads import set_num_threads
from lanewise.batch import local
from lanewise.batch.job import Job, Rows
from lanewise.core.errors import Error, invalid
from lanewise.core.extras import needs_extra

with needs_extra("ray", "--ray"):
    import ray
    import ray.data

# A worker's threads share one copy of the weights, but a small worker fits a busy node sooner.
_MOST_THREADS = 4
_FILES_FOR_A_THREAD = 16  # In one task, which is also what a lost worker's successor repeats.
_RETRIES = 3  # Ray Data has no limit, so a file that crashes its worker would be tried for ever.
_PATIENCE_SECONDS = 20


def rows(job: Job, files: Sequence[str], threads: int, address: str) -> Rows:
    """Each worker reserves a CPU for each of its `threads`.

    With 0 threads, their number is one that leaves no CPU of any node over.
    """
    _join(address)
    try:
        for row in _pipeline(job, files, threads).iter_rows():
            yield pickle.loads(row["row"])
    except ray.exceptions.WorkerCrashedError as error:
        raise Error(f"{_RETRIES + 1} workers in turn died on the same files") from error
    except ray.exceptions.RayError as error:
        raise Error(f"the job failed on Ray: {str(error).strip().splitlines()[-1]}") from error
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    try:
        if address != "auto":  # Given other words, Ray would start a cluster, or a client.
            place = urlsplit(f"//{address}")
            if not place.hostname or not place.port or place.path:
                raise ValueError("expected auto, or the HOST:PORT of a running cluster")
            # Ray would try a wrong address for minutes.
            socket.create_connection((place.hostname, place.port), _PATIENCE_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise Error(f"cannot join the Ray cluster at {address!r}: {error}") from error


def _pipeline(job: Job, files: Sequence[str], threads: int) -> Any:
    cpus = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    if any(cpus) and threads > max(cpus):
        raise invalid("--threads", f"is {threads}", f"at most a node's CPUs, which are {max(cpus)}")
    threads = threads or math.gcd(_MOST_THREADS, *cpus)
    tasks = math.ceil(len(files) / (threads * _FILES_FOR_A_THREAD))

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    folder = "/" if all(map(os.path.isabs, files)) else os.getcwd()
    names = [os.fsencode(file) for file in files]  # Arrow's text must be UTF-8, and names need not.
    # Tasks, not actors: a lost actor's files would wait until there is room to restart it.
    return ray.data.from_items(names, override_num_blocks=tasks).map_batches(
        _work,
        batch_size=None,
        fn_args=(ray.put(job), threads, folder),
        num_cpus=threads,
        max_retries=_RETRIES,
    )


def _work(block: dict[str, Any], job: Any, threads: int, folder: str) -> dict[str, list[bytes]]:
    os.chdir(folder)
    files = [os.fsdecode(name) for name in block["item"]]
    return {"row": [pickle.dumps(row) for row in local.rows(_loaded(job), files, threads)]}


@cache
def _loaded(job: Any) -> Any:
    """Ray gives a worker process task after task, so it fetches and compiles just once."""
    set_num_threads(1)  # By default, kernels would use all of the node's processors.
    return ray.get(job)
