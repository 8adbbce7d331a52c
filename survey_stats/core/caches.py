"""Folders for what is costly to make again, on machines where most folders are read-only too."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs


def is_writable(folder: Path) -> bool:
    """It makes the folder if it can."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def give_libraries_a_cache() -> None:
    """ArviZ and PyTensor write under the home folder when imported, and fail if they cannot."""
    if is_writable(platformdirs.user_cache_path("arviz")) and os.access(Path.home(), os.W_OK):
        return
    scratch = tempfile.mkdtemp(prefix="survey-stats-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    if not is_writable(platformdirs.user_cache_path("arviz")):
        os.environ["XDG_CACHE_HOME"] = scratch
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if "compiledir" not in flags:
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={scratch},{flags}".rstrip(",")
