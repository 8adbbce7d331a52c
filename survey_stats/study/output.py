"""The output folder. A run replaces only what an earlier run wrote, once it has finished."""

import hashlib
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from survey_stats.core.errors import StudyError, listing
from survey_stats.core.files import create, staging

_RECORD = ".survey-stats"
"""Lists the SHA-256 of each file that a run wrote here, and of its name."""


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise StudyError(f"Cannot write to {folder}: {problem.strerror}.") from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _recorded_digests(folder: Path) -> list[str]:
    record = folder / _RECORD
    return record.read_text(encoding="ascii", errors="replace").split() if record.exists() else []


def files_in(folder: Path, subfolders: Collection[str]) -> list[str]:
    with _writing(folder):
        paths = [folder / part for part in subfolders if part != "."]
        if in_the_way := [path for path in paths if path.is_file()]:
            raise StudyError(f"{in_the_way[0]} is a file, where a folder is needed. Move it away.")
        return [
            p.relative_to(folder).as_posix()
            for part in subfolders
            for p in (folder / part).glob("*")
            if p.is_file()
        ]


def unedited(folder: Path, names: Collection[str], inputs: Collection[Path]) -> list[str]:
    """Those of the files that are as a run wrote them, and that this run does not read."""
    with _writing(folder):
        recorded = _recorded_digests(folder)
        return [
            name
            for name in names
            if (path := folder / name).exists()
            and not any(map(path.samefile, inputs))
            and _digest(path.read_bytes()) in recorded
        ]


def written_earlier(folder: Path, names: Collection[str], inputs: Collection[Path]) -> list[str]:
    """The unedited files that a run wrote under those very names. A renamed one is the user's."""
    with _writing(folder):
        recorded = _recorded_digests(folder)
    return unedited(folder, [name for name in names if _digest(name.encode()) in recorded], inputs)


def check_folder(folder: Path, names: Collection[str], inputs: Collection[Path]) -> None:
    """Refuse a folder that cannot be written, or in which writing would destroy something."""
    with _writing(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
        present = {name for name in names if (folder / name).exists()}
    not_ours = sorted(present.difference(unedited(folder, present, inputs)))
    if not_ours:
        raise StudyError(
            f"{folder} holds {listing(not_ours)}, which is an input, was edited, or was not "
            "written by survey-stats. Move it away, or choose another --out folder."
        )


def _swap(folder: Path, aside: Path, names: Collection[str]) -> None:
    """Put each old file away and its new one, if any, in its place. An interrupt undoes it all."""
    paths = [(folder / name, aside / f"old-{i}", aside / name) for i, name in enumerate(names)]
    started: list[tuple[Path, Path, bool]] = []
    try:
        for path, old, new in paths:
            existed = path.exists()
            started.append((path, old, existed))
            if existed:
                path.replace(old)
            if new.exists():
                path.parent.mkdir(exist_ok=True)
                new.replace(path)
    except BaseException:
        for path, old, existed in reversed(started):
            if old.exists():
                old.replace(path)
            elif not existed:
                path.unlink(missing_ok=True)
        raise


def write_files(folder: Path, files: Mapping[str, bytes | None], inputs: Collection[Path]) -> None:
    """Write all the files aside, then move them in. None removes a file left by an earlier run."""
    check_folder(folder, files, inputs)
    contents = {name: content for name, content in files.items() if content is not None}
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # The record goes first and keeps the old digests, so even a killed run locks no one out.
        old = [_digest((folder / name).read_bytes()) for name in files if (folder / name).exists()]
        new = map(_digest, [*contents.values(), *map(str.encode, files)])
        contents = {_RECORD: "\n".join([*old, *new]).encode()} | contents
        with staging(folder, f"{_RECORD}-") as aside:
            for name, content in contents.items():
                private = name.endswith(".fit")  # It holds respondents' rows.
                (aside / name).parent.mkdir(0o700 if private else 0o777, exist_ok=True)
                create(aside / name, content, private)
            _swap(folder, aside, [_RECORD, *files])
