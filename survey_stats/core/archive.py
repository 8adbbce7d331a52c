"""Plain values and arrays as a ZIP of one JSON file and some .npy files. Reading runs no code."""

import io
import json
import zipfile
import zlib
from typing import Any

import numpy as np

from survey_stats.core import limits

Tree = dict[str, Any]
_INDEX, _ARRAY = "index.json", "$array"


def pack(tree: Tree) -> bytes:
    """The same tree gives the same bytes."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:

        def plain(value: object) -> object:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray):
                raise TypeError(f"{value!r} is not a plain value")
            np.save(array := io.BytesIO(), value, allow_pickle=False)
            name = f"{len(archive.filelist)}.npy"
            # Draws hardly compress, and trying takes seconds.
            noise = value.dtype.kind == "f" and value.ndim > 1
            method = zipfile.ZIP_STORED if noise else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), array.getvalue(), method, 1)
            return {_ARRAY: [name]}

        index = json.dumps(tree, default=plain)
        archive.writestr(zipfile.ZipInfo(_INDEX), index, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def unpack(content: bytes) -> Tree:
    """Anything that is not such an archive, or is damaged, raises ValueError."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            limits.STORED.check(sum(part.file_size for part in archive.filelist) // 8, "This file")

            def array(table: Tree) -> object:
                if not isinstance(table.get(_ARRAY), list):
                    return table
                return np.load(io.BytesIO(archive.read(*table[_ARRAY])), allow_pickle=False)

            return dict(json.loads(archive.read(_INDEX), object_hook=array))
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        TypeError,
        RuntimeError,
        MemoryError,
    ) as problem:
        raise ValueError(str(problem)) from None
