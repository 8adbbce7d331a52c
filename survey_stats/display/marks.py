"""A mark with a digest, by which a file shows that this package wrote it and nobody edited it."""

import hashlib
import io
import re
import zipfile
from dataclasses import dataclass


@dataclass(frozen=True)
class Mark:
    kind: str

    def __str__(self) -> str:
        return f"{self.kind} made with survey_stats, 00000000"

    def sealed(self, content: bytes) -> bytes:
        """With a digest of the rest in place of the mark's zeros."""
        blank = str(self).encode()
        digest = hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:8].encode()
        return content.replace(blank, blank[:-8] + digest)

    def on_archive(self, archive: bytes) -> bytes:
        """Word and Excel files are archives, whose comment can hold the mark."""
        content = io.BytesIO(archive)
        with zipfile.ZipFile(content, "a") as parts:
            parts.comment = str(self).encode()
        return self.sealed(content.getvalue())

    def is_unedited(self, content: bytes) -> bool:
        mark = str(self).encode()
        blank = re.sub(mark[:-8] + b"[0-9a-f]{8}", mark, content)
        return mark in blank and self.sealed(blank) == content
