"""Writing one file so that a failure, or a slip of its name, loses nothing."""

import glob
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from survey_stats.core.errors import OptionError

OWNER_ONLY = 0o600


@contextmanager
def staging(folder: Path, prefix: str, private: bool = False) -> Iterator[Path]:
    """A hidden folder to write in first. Any that a killed run left with this prefix goes too.

    On Windows a file keeps the rights of the folder that it was made in, so this one is private
    only if its files are to be.
    """
    aside = folder / f"{prefix}{secrets.token_hex(4)}"
    aside.mkdir(0o700 if private else 0o777)
    try:
        yield aside
    finally:
        for left in folder.glob(glob.escape(prefix) + "?" * 8):
            shutil.rmtree(left, ignore_errors=True)


def create(path: Path, content: bytes, private: bool = False) -> None:
    """A private file is its owner's alone before anything is in it."""
    path.touch(OWNER_ONLY if private else 0o666, exist_ok=False)
    path.write_bytes(content)


def write(
    path: Path,
    content: bytes,
    replaceable: Callable[[bytes], bool] = lambda old: True,
    refusal: str = "",
    private: bool = False,
) -> Path:
    """Write aside and move into place. Other content is replaced only if ``replaceable``."""
    path = path.expanduser()
    try:
        old = path.read_bytes() if path.exists() else b""
        if old and old != content and not replaceable(old):
            raise OptionError(f"{path} {refusal}")
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with staging(target.parent, f".{target.name[:64]}.new-", private) as aside:
            create(aside / "new", content, private)
            if target.exists() and not private:
                shutil.copymode(target, aside / "new")
            (aside / "new").replace(target)
    except OSError as problem:
        raise OptionError(f"Cannot write {path}: {problem.strerror}.") from None
    return path
