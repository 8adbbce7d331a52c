"""A table as a file, in the format that the extension names."""

import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

from survey_stats.core.errors import OptionError, listing
from survey_stats.display import spreadsheet, web
from survey_stats.display.table import Table

TABLE_FORMATS = ("tex", "docx", "html", "md", "xlsx", "csv", "txt")
_MARK = "Table made with survey_stats"


def render(table: Table, path: Path, standalone: bool = False) -> bytes:
    match path.suffix.lower():
        case ".tex":
            text = f"% {_MARK}\n{table.latex(f'tab:{path.stem}', standalone)}"
        case ".docx":
            from survey_stats.display import word

            return word.document(table, _MARK)
        case ".xlsx":
            return spreadsheet.workbook(table, _MARK)
        case ".html" | ".htm":
            text = web.page(table, _MARK)
        case ".md":
            text = f"<!-- {_MARK} -->\n\n{table.markdown()}\n"
        case ".csv":  # Excel needs the byte-order mark to see UTF-8.
            text = "\ufeff" + spreadsheet.csv_table(table, _MARK)
        case ".txt":
            text = f"{table.text()}\n{_MARK}\n"
        case _:
            raise OptionError(
                f"The ending of {path.name!r} chooses its format. It must be one of "
                f"{listing(f'.{name}' for name in TABLE_FORMATS)}."
            )
    return text.encode()


def _is_ours(path: Path) -> bool:
    """Whether a file is a table as we wrote it, and not data, or a paper that has one pasted in."""
    mark = _MARK.encode()
    if path.suffix.lower() in (".docx", ".xlsx"):
        with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as parts:
            properties = parts.read("docProps/core.xml")
            # Word and Excel name whoever saves the file.
            return mark in properties and b"</cp:lastModifiedBy>" not in properties
        return False
    lines = path.read_bytes().splitlines() or [b""]
    ends = {".tex": lines[:1], ".md": lines[:1], ".html": lines[:5], ".htm": lines[:5]}
    return any(mark in line for line in ends.get(path.suffix.lower(), lines[-1:]))


def save(table: Table, path: Path, overwrite: bool, standalone: bool) -> Path:
    """The file is written aside and moved into place, so a failure leaves the old one whole."""
    path = path.expanduser()
    content = render(table, path, standalone)
    try:
        if path.exists() and path.stat().st_size and not (overwrite or _is_ours(path)):
            raise OptionError(
                f"{path} exists, and is not a table as survey_stats saved it. Choose another name, "
                "or pass overwrite=True."
            )
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as aside:
            Path(aside, "table").write_bytes(content)
            Path(aside, "table").replace(target)
    except OSError as problem:
        raise OptionError(f"Cannot write {path}: {problem.strerror}.") from None
    return path
