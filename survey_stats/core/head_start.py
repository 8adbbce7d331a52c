"""A second process that begins some tasks in idle time, before their results are needed.

Importing, compiling and much else use one core, and no thread can run beside them. Nothing ever
waits for this process, and whatever it has not finished, or has failed at, is left to its caller.
"""

import gc
import io
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from survey_stats.core import parallel
from survey_stats.core.settings import settings

Result = TypeVar("Result")


def _exchange(process: "subprocess.Popen[bytes]", tasks: bytes) -> bytes:
    """All that the process writes, until it ends or is stopped."""
    assert process.stdin
    assert process.stdout
    with suppress(OSError), process.stdin:
        process.stdin.write(tasks)
    with process.stdout:
        return process.stdout.read()


@contextmanager
def head_start(work: Callable[[int], Result], count: int) -> Iterator[Callable[[], list[Result]]]:
    """The tasks are numbered from 0. The value stops them, and gives the first few's results."""
    import cloudpickle

    if not count or not parallel.has_spare_cores():
        yield list
        return
    tasks = cloudpickle.dumps((work, count, settings.min_cell))
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )

    def finished() -> list[Result]:
        process.kill()
        written = io.BytesIO(output.result())
        results = []
        with suppress(EOFError, pickle.UnpicklingError):  # The last may have been cut short.
            while True:
                results.append(pickle.load(written))
        return results

    with ThreadPoolExecutor(1) as thread:
        try:
            output = thread.submit(_exchange, process, tasks)
            yield finished
        finally:
            process.kill()
            process.wait()


def _work_ahead() -> None:
    if hasattr(os, "nice"):
        os.nice(19)
    gc.set_threshold(100_000)  # As the command does, so that libraries load sooner.
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    work, count, min_cell = pickle.loads(sys.stdin.buffer.read())
    for number in range(count):
        pickle.dump(parallel.alone(work, number, None, min_cell), results)
        results.flush()


if __name__ == "__main__":
    _work_ahead()
