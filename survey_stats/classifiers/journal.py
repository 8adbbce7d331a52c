"""Finished tasks of an experiment, kept in the user's cache so that an interrupted one resumes.

A journal holds scores alone, and is removed when its experiment ends.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

Scores = list[list[float]]


@dataclass
class Journal:
    path: Path
    done: dict[int, Scores]

    def add(self, task: int, scores: Scores) -> None:
        self.done[task] = scores
        with suppress(OSError):  # A cache that cannot be written costs only the chance to resume.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="ascii") as file:
                file.write("\n" + json.dumps([task, scores]))


@contextmanager
def journal(fingerprint: str) -> Iterator[Journal]:
    found = Journal(platformdirs.user_cache_path("survey_stats") / f"{fingerprint}.jsonl", {})
    with suppress(OSError):
        for line in found.path.read_bytes().splitlines():
            with suppress(ValueError):  # The interruption may have cut a line short.
                task, scores = json.loads(line)
                found.done[task] = scores
    yield found
    with suppress(OSError):
        found.path.unlink()
