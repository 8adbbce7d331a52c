"""The timer that the speed benchmarks share."""

import timeit
from collections.abc import Callable


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The best of several runs, after one that loads and compiles whatever is needed."""
    work()
    return min(timeit.repeat(work, number=1, repeat=repeats))
