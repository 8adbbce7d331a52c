"""A file's bytes as text, or an error that says why they cannot be had."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from survey_stats.core.errors import DataError, OptionError, closest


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


def read_text(path: Path, encoding: str, remedy: str) -> str:
    try:
        name = codecs.lookup(encoding).name
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with (
            opening(path),
            opener(path, "rt", encoding="utf-8-sig" if name == "utf-8" else name) as file,
        ):
            text: str = file.read()
    except LookupError:
        raise OptionError(f"encoding={encoding!r} is not a text encoding. {remedy}") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise DataError(f"{path.name} is not {encoding} text. {remedy}")
    return text
