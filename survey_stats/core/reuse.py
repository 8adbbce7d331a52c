"""Keeping the results of slow steps, under a digest of all that they depend on."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from os import PathLike
from pathlib import Path

import platformdirs

from survey_stats.core import archive, files
from survey_stats.core.archive import Tree
from survey_stats.core.errors import SurveyStatsError

_MOST_BYTES, _MOST_SECONDS = 2e9, 30 * 86400
_LIBRARIES = ("numpy", "scipy", "numba", "pymc", "nutpie", "scikit-learn", "xgboost", "xgboost-cpu")


@dataclass
class Shelf:
    folder: Path
    fresh: bool
    reused: int = 0
    """How many results this process has taken from it."""


SHELF: ContextVar[Shelf | None] = ContextVar("shelf", default=None)


@cache
def _software() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    installed = [x.version for name in _LIBRARIES for x in metadata.distributions(name=name)]
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, sources)) + str(installed).encode()
    ).hexdigest()


def _trim(folder: Path) -> None:
    total = 0
    with suppress(OSError):
        for path in sorted(folder.glob("*.reusable"), key=lambda path: -path.stat().st_mtime):
            total += path.stat().st_size
            if total > _MOST_BYTES or time.time() - path.stat().st_mtime > _MOST_SECONDS:
                path.unlink()


@contextmanager
def reuse(folder: str | PathLike[str] | None = None, *, fresh: bool = False) -> Iterator[Shelf]:
    """Within this, sampling, tuning and experiments that were done before are not done again.

    The numbers are the same either way. Results are kept in the user's cache folder, for 30 days
    after their last use and up to 2 GB. ``fresh`` replaces them instead of reading them.
    """
    place = Path(folder or platformdirs.user_cache_path("survey_stats") / "fits").expanduser()
    token = SHELF.set(shelf := Shelf(place, fresh))
    try:
        yield shelf
    finally:
        SHELF.reset(token)
        _trim(place)


def recall(inputs: Callable[[], object], compute: Callable[[], Tree]) -> Tree:
    """``inputs`` gives plain values and arrays, or None if the result must not be kept."""
    if (shelf := SHELF.get()) is None or (key := inputs()) is None:
        return compute()
    path = shelf.folder / f"{hashlib.sha256(archive.pack({_software(): key})).hexdigest()}.reusable"
    if not shelf.fresh:
        with suppress(OSError, ValueError):
            found = archive.unpack(path.read_bytes())
            path.touch()
            shelf.reused += 1
            return found
    result = compute()
    with suppress(OSError, SurveyStatsError):  # A cache that cannot be written costs only time.
        shelf.folder.mkdir(0o700, parents=True, exist_ok=True)
        files.write(path, archive.pack(result), private=True)
    return result
