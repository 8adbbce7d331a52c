"""The options of `survey_stats.read`, for each command that takes a survey file."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import BadParameter, Option

_OPTIONS: dict[str, tuple[Any, str]] = {
    "sheet": (str, "The sheet of a workbook."),
    "missing": (list[str], "An answer that means none, in any column; repeat it for more."),
    "missing_in": (list[str], "The same for one column, as COLUMN=ANSWER; repeat it for more."),
    "encoding": (str, "For text that is not UTF-8, such as cp1252."),
    "sep": (str, "The separator."),
    "decimal": (str, "The decimal mark."),
    "header": (int, "The number of the line that holds the names, or 0 if none does."),
    "start": (int, "The number of the first respondent's line."),
    "end": (int, "The number of the last respondent's line."),
    "skip": (list[int], "The number of a line to leave out; repeat it for more."),
    "names": (list[str], "A column's name, in place of the file's; repeat it for each column."),
    "text": (list[str], "A column to keep as it was typed; repeat it for more."),
    "quotes": (bool, "Whether quotation marks enclose answers, or are plain text."),
    "value_labels": (bool, "Whether to use a Stata, SPSS or SAS file's value labels."),
}


def _as_read_takes(given: dict[str, Any]) -> dict[str, Any]:
    reading = {name: value for name, value in given.items() if value not in (None, [])}
    by_column: dict[str, list[str]] = {}
    for pair in reading.pop("missing_in", ()):
        column, equals, answer = pair.rpartition("=")
        if not equals:
            raise BadParameter(f"write COLUMN=ANSWER; got {pair!r}.", param_hint="--missing-in")
        by_column.setdefault(column, []).append(answer)
    if by_column:
        everywhere = {"*": reading["missing"]} if "missing" in reading else {}
        reading["missing"] = everywhere | by_column
    return reading


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options. It gets those that were set as ``reading``."""

    @wraps(command)
    def run(**given: Any) -> None:
        reading = {name: given.pop(name) for name in _OPTIONS}
        command(**given, reading=_as_read_takes(reading))

    *own, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, Option(help=text, rich_help_panel="Reading")],
        )
        for name, (kind, text) in _OPTIONS.items()
    ]
    vars(run)["__signature__"] = inspect.Signature([*own, *added])
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return run


def as_flags(message: str) -> str:
    """How the options that an error names are written on the command line."""
    flags = []
    for name, value in re.findall(rf"\b({'|'.join(_OPTIONS)})=(False|\{{)?", message):
        flag = name.replace("_", "-")
        if value == "{":
            flags.append("--missing-in COLUMN=ANSWER")
        elif value == "False":
            flags.append(f"--no-{flag}")
        else:
            flags.append(f"--{flag}")
    return f"On the command line, use {' or '.join(dict.fromkeys(flags))}." if flags else ""
