"""Keeping the results of slow steps, under a digest of all that they depend on.

The cache holds finished results, within `reuse`, and the checkpoints of unfinished work.
"""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import TypeVar

import platformdirs

from survey_stats.core import archive, files
from survey_stats.core.archive import Tree
from survey_stats.core.errors import SurveyStatsError

_MOST_BYTES = 2e9
_MOST_SECONDS = 30 * 86400
_SECONDS_BETWEEN_CHECKPOINTS = 1
_WORK_PER_CHECKPOINT = 100
"""A large checkpoint is written less often: after work that took this many times its writing."""
_LIBRARIES = (
    *("numpy", "scipy", "pandas", "numba", "nutpie", "matplotlib"),
    *("scikit-learn", "xgboost", "xgboost-cpu"),
)

TaskResult = TypeVar("TaskResult")
Identity = tuple[object, ...]
"""Plain values that fix the result of a step. Without any, it is not kept."""


@dataclass
class ResultCache:
    folder: Path
    fresh: bool
    reused: int = 0
    """How many results this process has taken from it."""


ACTIVE_CACHE: ContextVar[ResultCache | None] = ContextVar("active_cache", default=None)


def _default_folder() -> Path:
    return platformdirs.user_cache_path("survey_stats") / "fits"


@cache
def _software() -> str:
    """A digest of this package's source and of its numerical libraries' versions."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    source = b"".join(path.read_bytes() for path in paths)
    versions = [x.version for name in _LIBRARIES for x in metadata.distributions(name=name)]
    return hashlib.sha256(source + str(versions).encode()).hexdigest()


def _path(folder: Path, key: object) -> Path:
    digest = hashlib.sha256(archive.pack({_software(): key})).hexdigest()
    return folder / f"{digest}.reusable"


def _read(path: Path) -> Tree | None:
    """None if the file is absent or damaged."""
    try:
        result = archive.unpack(path.read_bytes())
        path.touch()
    except (OSError, ValueError):
        return None
    return result


def _write(path: Path, result: Tree) -> None:
    with suppress(OSError, SurveyStatsError):  # A cache that cannot be written costs only time.
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        files.write(path, archive.pack(result), private=True)


def _trim(folder: Path) -> None:
    """Remove what is too old, and the least recently used of what takes too much room."""
    total = 0
    with suppress(OSError):
        for path in sorted(folder.glob("*.reusable"), key=lambda path: -path.stat().st_mtime):
            total += path.stat().st_size
            age = time.time() - path.stat().st_mtime
            if total > _MOST_BYTES or age > _MOST_SECONDS:
                path.unlink()


@contextmanager
def reuse(
    folder: str | PathLike[str] | None = None, *, fresh: bool = False
) -> Iterator[ResultCache]:
    """Within this, sampling, tuning and experiments that were done before are not done again.

    The numbers are the same either way. Results are kept for 30 days after their last use, and up
    to 2 GB.

    Parameters
    ----------
    folder
        Where to keep them; by default in the user's cache folder.
    fresh
        Replace the kept results instead of reading them.

    Returns
    -------
    context manager
        Its value's ``reused`` counts the results that were read.

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey = ss.examples.preparedness().survey
    >>> with ss.reuse() as kept:
    ...     first = ss.classify("prepared ~ age", survey, models="logistic", folds=3)
    ...     again = ss.classify("prepared ~ age", survey, models="logistic", folds=3)
    >>> kept.reused
    1
    """
    active = ResultCache(Path(folder or _default_folder()).expanduser(), fresh)
    token = ACTIVE_CACHE.set(active)
    try:
        yield active
    finally:
        ACTIVE_CACHE.reset(token)
        _trim(active.folder)


def is_kept(key: object) -> bool:
    """Whether `recall` would find a result for these inputs."""
    active = ACTIVE_CACHE.get()
    return active is not None and not active.fresh and _path(active.folder, key).exists()


def recall(inputs: Callable[[], object], compute: Callable[[], Tree]) -> Tree:
    """The kept result for these inputs if `reuse` is on and there is one, or else a new one.

    ``inputs`` gives plain values and arrays, or None if the result must not be kept.
    """
    active = ACTIVE_CACHE.get()
    if active is None:
        return compute()
    key = inputs()
    if key is None:
        return compute()
    path = _path(active.folder, key)
    if not active.fresh and (kept := _read(path)) is not None:
        active.reused += 1
        return kept
    result = compute()
    _write(path, result)
    return result


def checkpointed(
    key: object, compute_from: Callable[[int], Iterable[TaskResult]]
) -> list[TaskResult]:
    """The results of a series of tasks, which resumes after an interruption, `reuse` or not.

    ``compute_from(n)`` yields the results that follow the first n. They and the ``key`` are plain
    values and arrays. The checkpoint is removed when the last task ends.
    """
    path = _path(_default_folder(), {"checkpoint": key})
    checkpoint = _read(path)
    results: list[TaskResult] = checkpoint["results"] if checkpoint else []
    due = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
    try:
        for result in compute_from(len(results)):
            results.append(result)
            now = time.monotonic()
            if now >= due:  # A process that is killed has no chance to write at its end.
                _write(path, {"results": results})
                writing = time.monotonic() - now
                due = now + max(_SECONDS_BETWEEN_CHECKPOINTS, _WORK_PER_CHECKPOINT * writing)
    except BaseException:
        if results:
            _write(path, {"results": results})
        raise
    with suppress(OSError):
        path.unlink()
    _trim(path.parent)
    return results
