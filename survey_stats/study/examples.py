"""The study files that come with the package."""

from pathlib import Path

from survey_stats.core import files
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
    refusal = "already exists and differs from the example. Move it first."
    return files.write(folder / source.name, source.read_bytes(), lambda old: False, refusal)
