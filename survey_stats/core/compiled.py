"""Compiling kernels with Numba, into a cache that is never stale and need not be writable.

Numba watches only a kernel's own file, though the kernel holds the code and constants of others.
So the cache's folder is named after all of those files.
"""

import hashlib
import re
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

from survey_stats.core.caches import is_writable

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from survey_stats\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _imports(file: Path) -> frozenset[Path]:
    modules = []
    for module, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
        modules += [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))]
    files = (_PACKAGE / f"{module.replace('.', '/')}.py" for module in modules)
    return frozenset(path for path in files if path.is_file())


def _sources(file: Path) -> set[Path]:
    """A file and those it imports; and so on, through those that have kernels themselves."""
    found = {file, *_imports(file)}
    for other in _imports(file):
        if Path(__file__) in _imports(other):
            found |= _sources(other)
    return found


@cache
def _folder(file: Path) -> Path | None:
    code = b"".join(source.read_bytes() for source in sorted(_sources(file)))
    digest = hashlib.sha256(code).hexdigest()
    homes = [file.parent / "__pycache__", platformdirs.user_cache_path("survey_stats")]
    if chosen := vars(numba.config)["CACHE_DIR"]:
        homes.insert(0, Path(chosen))
    for home in homes:
        folder = home / "kernels" / digest[:16]
        if is_writable(folder):
            return folder
    return None


def kernel(
    fastmath: Collection[str] = (),
    *,
    makes_arrays: bool = True,
    inline: bool = False,
    by_address: bool = False,
) -> Callable[[Callable[..., Any]], Any]:
    """A decorator. The kernel releases the GIL, and divides by zero as NumPy does.

    One that makes no arrays counts no references, which would cost time at every slice.
    With ``inline``, a kernel that calls it takes in its source, and it is not first compiled alone.
    With ``by_address``, it can be an argument of another kernel.
    """

    def compile_lazily(function: Callable[..., Any]) -> Any:
        folder = _folder(Path(function.__code__.co_filename))
        config = vars(numba.config)
        before = config["CACHE_DIR"]
        config["CACHE_DIR"] = str(folder or "")
        try:
            return numba.njit(
                cache=folder is not None,
                nogil=True,
                inline="always" if inline else "never",
                no_cfunc_wrapper=not by_address,
                _nrt=makes_arrays,  # Unsaid, it would take after a kernel that calls it.
                error_model="numpy",
                fastmath=set(fastmath) or False,
            )(function)
        finally:
            config["CACHE_DIR"] = before

    return compile_lazily


def inner_kernel(fastmath: Collection[str] = ()) -> Callable[[Function], Function]:
    """A decorator for a function that only kernels call, and that makes no array.

    It is written into its callers and cached with them. With no wrapper for Python and no counting
    of references, it compiles in a fraction of the time.
    """
    decorator: Any = numba.njit(
        error_model="numpy",
        fastmath=set(fastmath) or False,
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )
    return cast(Callable[[Function], Function], decorator)
