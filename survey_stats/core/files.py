"""Writing one file so that a failure, or a slip of its name, loses nothing."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from survey_stats.core.errors import OptionError


def write(
    path: Path,
    content: bytes,
    replaceable: Callable[[bytes], bool] = lambda old: True,
    refusal: str = "",
) -> Path:
    """Write aside and move into place. Other content is replaced only if ``replaceable``."""
    path = path.expanduser()
    try:
        old = path.read_bytes() if path.exists() else b""
        if old and old != content and not replaceable(old):
            raise OptionError(f"{path} {refusal}")
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".survey-stats-", dir=target.parent) as aside:
            Path(aside, "new").write_bytes(content)
            Path(aside, "new").replace(target)
    except OSError as problem:
        raise OptionError(f"Cannot write {path}: {problem.strerror}.") from None
    return path
