"""A file's bytes as text, or an error that says why they cannot be had."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from survey_stats.core.errors import DataError, OptionError, closest

_PIECE = 1 << 16
"""Characters at a time. So few stay in the cache, and a large file is never held twice."""


@contextmanager
def opening(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        near = closest(path.name, (other.name for other in path.parent.glob("*")))
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise DataError(f"There is no file {path}.{hint}") from None
    except OSError as problem:
        raise DataError(f"{path} cannot be read: {problem.strerror or problem}.") from None
    except (EOFError, zlib.error) as problem:
        raise DataError(f"{path} cannot be read: {problem}.") from None


def _pieces(path: Path, encoding: str, remedy: str) -> Iterator[str]:
    not_text = DataError(f"{path.name} is not {encoding} text. {remedy}")
    try:
        name = codecs.lookup(encoding).name
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with (
            opening(path),
            opener(path, "rt", encoding="utf-8-sig" if name == "utf-8" else name) as file,
        ):
            while piece := file.read(_PIECE):
                if "\0" in piece:
                    raise not_text
                yield piece
    except LookupError:
        raise OptionError(f"encoding={encoding!r} is not a text encoding. {remedy}") from None
    except UnicodeError:
        raise not_text from None


def read_text(path: Path, encoding: str, remedy: str) -> str:
    return "".join(_pieces(path, encoding, remedy))


def read_utf8(path: Path, encoding: str, remedy: str) -> pa.Buffer:
    """The same text in the form that Arrow parses."""
    with opening(path):
        text = pa.allocate_buffer(path.stat().st_size, resizable=True)
    end = 0
    for piece in map(str.encode, _pieces(path, encoding, remedy)):
        start, end = end, end + len(piece)
        if end > len(text):
            text.resize(2 * end)
        memoryview(text).cast("B")[start:end] = piece
    return text[:end]
