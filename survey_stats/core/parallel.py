"""The one place where independent blocks of work are spread over cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_blocks(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Results in the items' order. The work should release the GIL, as compiled kernels do."""
    items = list(items)
    if len(items) == 1:
        return [work(items[0])]
    pool = ThreadPoolExecutor(cores())
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
