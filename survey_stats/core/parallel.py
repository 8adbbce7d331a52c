"""The one place where independent blocks of work are spread over cores."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from survey_stats.core.progress import progress_bar

_TRIAL, _WORTH_WORKERS = 1, 5
"""Seconds of work."""

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


_libraries = cache(ThreadpoolController)


def single_threaded_blas() -> AbstractContextManager[object]:
    """After a matrix product, BLAS's idle threads spin on cores that our blocks need."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limit


def map_blocks(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Results in the items' order. The work should release the GIL, as compiled kernels do."""
    queue, results = deque(enumerate(items)), {}

    def drain() -> None:
        try:
            while True:
                try:
                    place, item = queue.popleft()
                except IndexError:
                    return
                results[place] = work(item)
        finally:
            queue.clear()  # After an error or an interrupt, the others stop too.

    # The caller works too, so a single block needs no thread at all.
    others = min(cores(), len(queue)) - 1
    with ThreadPoolExecutor(max(others, 1)) as pool:
        running = [pool.submit(drain) for _ in range(others)]
        drain()
    for task in running:
        task.result()
    return [results[place] for place in range(len(results))]


def single_threaded() -> AbstractContextManager[object]:
    """A learner's sums then come in the same order on any machine and in any worker."""
    limit: AbstractContextManager[object] = _libraries_after(len(sys.modules)).limit(limits=1)
    return limit


@lru_cache(1)
def _libraries_after(imports: int) -> ThreadpoolController:
    """An import may have loaded another library."""
    return ThreadpoolController()


def _alone(work: Callable[[Item], Result], item: Item) -> Result:
    with single_threaded():
        return work(item)


def map_fits(
    work: Callable[[Item], Result], items: Sequence[Item], label: str, progress: bool | None
) -> Iterator[Result]:
    """Results in the items' order, as they come. Long work moves to joblib's processes.

    Those take seconds to start, so the first items are done here to see whether that pays.
    ``joblib.parallel_config`` sets their number, or another backend.
    """
    import joblib

    workers = joblib.parallel.get_active_backend()[1] or cores()
    with progress_bar(progress) as bar:
        task, start, done = bar.add_task(label, total=len(items)), time.perf_counter(), 0
        for item in items:
            spent = time.perf_counter() - start
            if (
                workers != 1
                and done
                and spent > _TRIAL
                and spent / done * (len(items) - done) > _WORTH_WORKERS
            ):
                break
            yield _alone(work, item)
            done += 1
            bar.advance(task)
        else:
            return
        jobs = (joblib.delayed(_alone)(work, item) for item in items[done:])
        for result in joblib.Parallel(workers, return_as="generator", max_nbytes=None)(jobs):
            yield result
            bar.advance(task)
