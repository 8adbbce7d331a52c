"""The one place where independent blocks of work are spread over cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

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
