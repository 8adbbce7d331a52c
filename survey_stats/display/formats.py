"""A table as a file, in the format that the extension names."""

import hashlib
import io
import re
import zipfile
from pathlib import Path

from survey_stats.core import files
from survey_stats.core.errors import OptionError, listing
from survey_stats.display import spreadsheet, web
from survey_stats.display.table import Table

TABLE_FORMATS = ("tex", "docx", "html", "md", "xlsx", "csv", "txt")
_MARK = "Table made with survey_stats, 00000000"


def render(table: Table, path: Path, standalone: bool = False) -> bytes:
    match path.suffix.lower():
        case ".tex":
            text = f"% {_MARK}\n{table.latex(f'tab:{path.stem}', standalone)}"
        case ".docx":
            from survey_stats.display import word

            return _sealed(_commented(word.document(table)))
        case ".xlsx":
            return _sealed(_commented(spreadsheet.workbook(table)))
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
    return _sealed(text.encode())


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:8].encode()


def _sealed(content: bytes) -> bytes:
    """With a digest of the rest in place of the mark's zeros, by which an edit shows."""
    return content.replace(_MARK.encode(), _MARK.encode()[:-8] + _digest(content))


def _is_unedited(content: bytes) -> bool:
    blank = re.sub(_MARK.encode()[:-8] + b"[0-9a-f]{8}", _MARK.encode(), content)
    return _MARK.encode() in blank and _sealed(blank) == content


def _commented(archive: bytes) -> bytes:
    """Word and Excel files are archives, whose comment can hold the mark."""
    with zipfile.ZipFile(content := io.BytesIO(archive), "a") as parts:
        parts.comment = _MARK.encode()
    return content.getvalue()


def save(table: Table, path: Path, overwrite: bool, standalone: bool) -> Path:
    refusal = (
        "has been edited, or is not a table from survey_stats. Choose another name, or pass "
        "overwrite=True."
    )
    content = render(table, path, standalone)
    return files.write(path, content, lambda old: overwrite or _is_unedited(old), refusal)
