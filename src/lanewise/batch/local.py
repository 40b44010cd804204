"""Runs a job on this process's threads.

Each thread decodes its files and then computes them, both without the GIL. So decoding overlaps
with computing, and no processor idles, whichever of the two takes longer.
"""

import sys
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from lanewise.backends.cpu.threads import get_num_threads, set_num_threads
from lanewise.batch.job import Job, Row, Rows, rows_of_batch

_AHEAD = 4  # Batches for each thread that may wait behind a slow one. Only their results are held.
# Binding a photo of a new size holds the GIL for a millisecond, and other threads need it only
# between native calls. Python's 5 ms would leave them waiting for all of it.
_SWITCH_SECONDS = 1e-4


def rows(job: Job, files: Sequence[str], threads: int) -> Rows:
    starts = range(0, len(files), job.batch_size)
    workers, before = min(threads, len(starts)), get_num_threads()
    set_num_threads(threads - workers + 1)  # Kernels get those that have no files of their own.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    pool, pending = ThreadPoolExecutor(workers), deque[Future[list[Row]]]()
    try:
        for start in starts:
            pending.append(pool.submit(rows_of_batch, job, files[start : start + job.batch_size]))
            if len(pending) == _AHEAD * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        sys.setswitchinterval(interval)
        set_num_threads(before)
