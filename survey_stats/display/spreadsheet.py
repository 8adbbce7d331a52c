"""CSV that a spreadsheet opens safely."""

import pandas as pd

_RUNS_AS_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_RUNS_AS_FORMULA) else value


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = table.astype(object).map(_as_text).rename(columns=_as_text)
    return str(safe.to_csv(index=False, lineterminator="\n"))
