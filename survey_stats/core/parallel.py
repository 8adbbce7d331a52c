"""The one place where independent blocks of work are spread over cores."""

import os
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from survey_stats.core.errors import OptionError
from survey_stats.core.reuse import ACTIVE_CACHE, ResultCache
from survey_stats.core.settings import settings, using

_WARM_UP = 10
"""Seconds that the first items may spend on imports and compiling."""
_WORTH_WORKERS = 10
"""Seconds that workers must save."""
_BATCH = 256
_IDLE = 10
"""Seconds after which an unused worker stops, and gives back its few hundred megabytes."""
_WIDE = 200
"""With fewer coefficients, waking BLAS's threads takes longer than they save."""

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


_kept_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("kept_pool", default=None)


@contextmanager
def own_threads() -> Iterator[None]:
    """For many short calls of `map_blocks`. Its threads last between them, and BLAS has one."""
    with single_threaded_blas(), ThreadPoolExecutor(cores()) as pool:
        before = _kept_pool.set(pool)
        try:
            yield
        finally:
            _kept_pool.reset(before)


def threads_for(coefficients: int) -> AbstractContextManager[object]:
    """`own_threads` for work on a narrow model. A wide one keeps BLAS's."""
    return own_threads() if coefficients < _WIDE else nullcontext()


def map_blocks(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Results in the items' order. The work should release the GIL, as compiled kernels do."""
    queue = deque(enumerate(items))
    results = {}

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
    kept = _kept_pool.get()
    with nullcontext(kept) if kept else ThreadPoolExecutor(max(others, 1)) as pool:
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


def alone(
    work: Callable[[Item], Result], item: Item, kept: ResultCache | None, min_cell: int
) -> Result:
    """A worker knows nothing of its caller's cache and settings unless it is told."""
    import joblib

    ACTIVE_CACHE.set(kept)

    with using(min_cell), single_threaded(), joblib.parallel_config(backend="loky", n_jobs=1):
        return work(item)


def _workers() -> tuple[int, bool]:
    """How many workers joblib is set to use, and whether they are a cluster's."""
    import joblib

    backend, count = joblib.parallel.get_active_backend()
    remote = type(backend).__name__ == "DaskDistributedBackend"
    if not count:
        count = -1 if remote else cores()
    return count, remote


def has_spare_cores() -> bool:
    """Whether work may use several of this machine's."""
    workers, remote = _workers()
    return workers != 1 and not remote


def _spread(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    import joblib

    workers, remote = _workers()
    kept = None if remote else ACTIVE_CACHE.get()
    jobs = (joblib.delayed(alone)(work, item, kept, settings.min_cell) for item in items)
    if remote:  # Dask cannot yield results in order as they come, so they come in batches.
        while batch := list(islice(jobs, _BATCH)):
            yield from joblib.Parallel(workers)(batch)
    else:
        # joblib renews a worker that has grown, as loading ArviZ makes it, and loses no work.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        options = {"max_nbytes": None, "idle_worker_timeout": _IDLE}
        yield from joblib.Parallel(workers, return_as="generator", **options)(jobs)


def map_areas(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Blocks of compiled work go to a cluster if there is one, and otherwise to threads."""
    workers, remote = _workers()
    if remote:
        return list(_spread(work, items))
    if workers == 1:
        return list(map(work, items))
    return map_blocks(work, items)


def map_compiled_fits(
    work: Callable[[Item], Result], items: Sequence[Item], label: str, progress: bool | None
) -> list[Result]:
    """`map_fits` for work that mostly releases the GIL. Threads serve it, and start at once."""
    from survey_stats.core.progress import progress_bar

    if not has_spare_cores():
        return list(map_fits(work, items, label, progress))
    with progress_bar(progress) as bar, single_threaded():
        task = bar.add_task(label, total=len(items))

        def counted(item: Item) -> Result:
            result = work(item)
            bar.advance(task)
            return result

        return map_blocks(counted, items)


def map_fits(
    work: Callable[[Item], Result], items: Sequence[Item], label: str, progress: bool | None
) -> Iterator[Result]:
    """Results in the items' order, as they come. Long work moves to joblib's processes.

    Those take seconds to start, so the first items are done here to see whether that pays.
    ``joblib.parallel_config`` sets their number. A cluster takes all the items.
    """
    import joblib

    from survey_stats.core.progress import progress_bar

    workers, remote = _workers()
    with progress_bar(progress) as bar:
        task = bar.add_task(label, total=len(items))
        start = time.perf_counter()
        done = 0
        if not remote:
            for item in items:
                if done:
                    seconds_each = (time.perf_counter() - start - _WARM_UP) / done
                    seconds_left = seconds_each * (len(items) - done)
                    saving = seconds_left - seconds_left / joblib.effective_n_jobs(workers)
                    if saving > _WORTH_WORKERS:
                        break
                yield alone(work, item, ACTIVE_CACHE.get(), settings.min_cell)
                done += 1
                bar.advance(task)
        if done < len(items):
            for result in _spread(work, items[done:]):
                yield result
                bar.advance(task)


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Send grids, bootstraps, validation folds and blocks of areas to a Dask scheduler's workers.

    The numbers stay the same. The workers need this package, and are sent respondents' rows.

    Parameters
    ----------
    scheduler
        The scheduler's address, such as ``"tcp://host:8786"``. None keeps the work here.

    Returns
    -------
    context manager
        Work that starts inside its ``with`` block goes to the workers.

    Examples
    --------
    >>> import survey_stats as ss
    >>> scheduler = None  # or an address
    >>> with ss.cluster(scheduler):
    ...     fit = ss.logit("prepared ~ age", ss.examples.preparedness().survey)
    """
    if scheduler is None:
        yield
        return
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise OptionError(
            "A cluster needs Dask: pip install 'survey-stats-toolkit[cluster]'."
        ) from None
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError):
        raise OptionError(
            f"No Dask scheduler answers at {scheduler!r}. An address is like tcp://host:8786."
        ) from None
    with client, joblib.parallel_config(backend="dask"):
        yield
