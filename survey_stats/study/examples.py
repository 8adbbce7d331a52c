"""The study files that come with the package."""

from pathlib import Path

from survey_stats.core.errors import StudyError, suggestion

_HERE = Path(__file__).parent
# A wheel carries a copy of formulas/; an editable install uses the checkout's own.
_FOLDER = _HERE / "formulas" if (_HERE / "formulas").is_dir() else _HERE.parents[1] / "formulas"


def write_example(name: str, folder: Path) -> Path:
    """Copy a study file into a folder, without replacing a different file of that name."""
    studies = {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}
    source = studies.get(name.removesuffix(".toml"))
    if source is None:
        raise StudyError(f"There is no example {name!r}. {suggestion(name, studies)}")
    target = folder / source.name
    try:
        if target.exists() and target.read_bytes() != source.read_bytes():
            raise StudyError(
                f"{target} already exists and differs from the example. Move it first."
            )
        folder.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read_bytes())
    except OSError as problem:
        raise StudyError(f"Cannot write {target}: {problem.strerror}.") from None
    return target
