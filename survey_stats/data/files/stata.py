"""The rows of a Stata file, which are records of a fixed width.

ReadStat reads the file's dictionary. It would hand over the cells one by one, where NumPy takes
each column whole.
"""

import codecs
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

_NUMBERS = {"int8": "i1", "int16": "i2", "int32": "i4", "float": "f4", "double": "f8"}
_POINTER = 8
"""The bytes in a record that stand for a long string (strL), which is kept elsewhere."""
_MISSING_VALUES = 27
"""Stata's . and .a to .z, which are the largest values of each integer type."""


class _Header(NamedTuple):
    release: int
    byte_order: Literal["little", "big"]
    first_record: int


def _tagged_header(start: bytes) -> _Header:
    """From Stata 13 on, a map says where each part of the file is. The rows are its tenth."""
    byte_order: Literal["little", "big"] = "big" if b"<byteorder>MSF" in start[:64] else "little"
    release = int(start.partition(b"<release>")[2][:3])
    places = start.partition(b"</header><map>")[2]
    return _Header(release, byte_order, int.from_bytes(places[72:80], byte_order) + len("<data>"))


def _older_header(start: bytes, file: BinaryIO, variables: int) -> _Header:
    """The rows follow a dictionary of a known size, and then any number of notes."""
    release = start[0]
    byte_order: Literal["little", "big"] = "big" if start[1] == 1 else "little"
    name = 33 if release >= 110 else 9
    label = 81 if release >= 108 else 32
    display_format = 49 if release >= 114 else 12 if release >= 105 else 7
    timestamp = 18 if release >= 105 else 0
    # A variable has a type, a name, a format, the name of its value labels, and its own label.
    dictionary = variables * (1 + name + display_format + name + label)
    sort_order = 2 * (variables + 1)
    file.seek(10 + label + timestamp + dictionary + sort_order)
    has_more_notes = release >= 105
    while has_more_notes:
        has_more_notes = any(file.read(1))
        length = int.from_bytes(file.read(4 if release >= 110 else 2), byte_order)
        file.seek(length, 1)
    return _Header(release, byte_order, file.tell())


def _header(path: Path, variables: int) -> _Header:
    with path.open("rb") as file:
        start = file.read(1024)
        if start.startswith(b"<stata_dta>"):
            return _tagged_header(start)
        return _older_header(start, file, variables)


def long_strings(about: Any) -> list[str]:
    """The columns of type strL, whose text is not in the records."""
    return [name for name, width in about.variable_storage_width.items() if not width]


def _record(about: Any, byte_order: Literal["little", "big"]) -> np.dtype:
    fields = []
    for name in about.column_names:
        kind, width = about.readstat_variable_types[name], about.variable_storage_width[name]
        # ReadStat counts a byte to end a string, which the file does not hold.
        fields.append((name, _NUMBERS.get(kind) or f"S{width - 1 if width else _POINTER}"))
    return np.dtype(fields).newbyteorder(byte_order)


def _numbers(stored: np.ndarray, release: int) -> np.ndarray:
    """With NaN for Stata's missing values. Before Stata 8, each type had only one."""
    if stored.dtype.kind == "f":
        values = stored.astype(stored.dtype.newbyteorder("="))
        values[values >= 2.0 ** (np.finfo(values.dtype).maxexp - 1)] = np.nan
        return values
    values = stored.astype(np.int64)
    largest = np.iinfo(stored.dtype).max - (_MISSING_VALUES if release >= 113 else 1)
    is_missing = values > largest
    return np.where(is_missing, np.nan, values) if is_missing.any() else values


def _strings(stored: np.ndarray, release: int, encoding: str | None) -> Any:
    """Stata may cut a string in mid-character. That passes only if the encoding was given."""
    decoder = codecs.getincrementaldecoder(encoding or ("utf-8" if release >= 118 else "cp1252"))
    cells = [None, pa.py_buffer(stored.tobytes())]
    coded = pa.Array.from_buffers(pa.binary(stored.itemsize), len(stored), cells)
    coded = coded.dictionary_encode()
    texts = [
        decoder().decode(cell.partition(b"\0")[0], final=not encoding)
        for cell in coded.dictionary.to_pylist()
    ]
    return pd.array(pa.array(texts, pa.large_string()).take(coded.indices), dtype="str")


def read_records(
    path: Path, about: Any, encoding: str | None, *, without: Collection[str]
) -> dict[str, Any]:
    """Each column's numbers or text. ``about`` is ReadStat's description of the file."""
    release, byte_order, first_record = _header(path, about.number_columns)
    record = _record(about, byte_order)
    if first_record + about.number_rows * record.itemsize > path.stat().st_size:
        raise EOFError("it ends before its last row")
    records = np.fromfile(path, record, about.number_rows, offset=first_record)
    columns = {}
    for name in about.column_names:
        if name in without:
            continue
        if record[name].kind == "S":
            columns[name] = _strings(records[name], release, encoding)
        else:
            columns[name] = _numbers(records[name], release)
    return columns
