"""A table as a file, in the format that the extension names."""

from pathlib import Path

from survey_stats.core import files
from survey_stats.core.errors import OptionError, listing
from survey_stats.display import spreadsheet, web
from survey_stats.display.marks import Mark
from survey_stats.display.table import Table

TABLE_FORMATS = ("tex", "docx", "html", "md", "xlsx", "csv", "txt")
_MARK = Mark("Table")


def render(table: Table, path: Path, standalone: bool = False) -> bytes:
    match path.suffix.lower():
        case ".tex":
            text = f"% {_MARK}\n{table.latex(f'tab:{path.stem}', standalone)}"
        case ".docx":
            from survey_stats.display import word

            return _MARK.on_archive(word.document(table))
        case ".xlsx":
            return _MARK.on_archive(spreadsheet.workbook(table))
        case ".html" | ".htm":
            text = web.page(table, str(_MARK))
        case ".md":
            text = f"<!-- {_MARK} -->\n\n{table.markdown()}\n"
        case ".csv":  # Excel needs the byte-order mark to see UTF-8.
            text = "\ufeff" + spreadsheet.csv_table(table, str(_MARK))
        case ".txt":
            text = f"{table.text()}\n{_MARK}\n"
        case _:
            raise OptionError(
                f"The ending of {path.name!r} chooses its format. It must be one of "
                f"{listing(f'.{name}' for name in TABLE_FORMATS)}."
            )
    return _MARK.sealed(text.encode())


def save(table: Table, path: Path, overwrite: bool, standalone: bool) -> Path:
    refusal = (
        "has been edited, or is not a table from survey_stats. Choose another name, or pass "
        "overwrite=True."
    )
    content = render(table, path, standalone)
    return files.write(path, content, lambda old: overwrite or _MARK.is_unedited(old), refusal)
