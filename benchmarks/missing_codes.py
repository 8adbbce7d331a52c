"""Misses and false alarms of the rule for undeclared missing codes, on every real column.

    python benchmarks/missing_codes.py DATA_DIR

What is truly no answer comes from ANES's labels, NIST's dictionary and the Census Bureau's
annotations. For FEMA's words and NHANES's codes it is model-labelled, from the questions.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import survey_stats as ss
from survey_stats.core import frames
from survey_stats.core.nonanswers import likely_missing_codes, non_answers

FEMA = {"Don't know", "Don't know (e.g., undecided)", "Prefer not to answer", "Unknown", "N/A"}
WORDS = {"nhs": FEMA, "pums": {"N"}, "ACS": {"(X)", "-", "N", "**", "***", "*****"}}
SHEETS = [
    "Core Survey",
    "Coastal Flooding",
    "Earthquake",
    "Hurricane",
    "Radiological Emergency",
    "Riverine Flooding",
    "Wildfire",
]


def flagged(column: pd.Series) -> set[str]:
    if frames.is_numeric(column):
        return set(map(str, likely_missing_codes(frames.as_floats(column))))
    return set(non_answers(frames.as_answers(column)))


def truth(file: str, column: pd.Series) -> set[str]:
    held = set(frames.as_answers(column).categories)
    if file.startswith("nhanes") and column.name == "hlthstat":
        return {"8"}
    return next((held & words for start, words in WORDS.items() if file.startswith(start)), set())


def anes(path: Path) -> Iterator[tuple[str, str, set[str], set[str]]]:
    """With its labels, and as bare codes, as a CSV of it would be."""
    labelled, bare = ss.read(path), ss.read(path, value_labels=False)
    labels = pd.read_stata(path)
    for name in bare:
        true = {
            text
            for text in map(str, labels[name].unique())
            if text.startswith("-") or "Specified as refused" in text or "as don't know" in text
        }
        # Beside numbers, the reader has set them aside already.
        aside = set(labels[name][labelled[name].isna()].dropna())
        yield "ANES, labelled", name, flagged(labelled[name]) | aside, true
        yield "ANES, codes alone", name, flagged(bare[name]), {x.partition(".")[0] for x in true}


def columns(folder: Path) -> Iterator[tuple[str, str, set[str], set[str]]]:
    yield from anes(folder / "surveys/anes2020.dta")
    for path in sorted(folder.rglob("*")):
        if path.name.endswith((".csv", ".gz", "nhanes2.dta", "workbook.xlsx")):
            for sheet in SHEETS if path.suffix == ".xlsx" else [None]:
                for name, column in ss.read(path, sheet=sheet).items():
                    group = path.relative_to(folder).parts[0].replace("surveys", "NHANES")
                    yield group, name, flagged(column), truth(path.name, column)


def main(folder: str) -> None:
    rows, wrong = [], Counter[tuple[str, str, str]]()
    for group, _, found, true in columns(Path(folder)):
        rows.append((group, 1, len(true), len(true - found), len(found - true)))
        wrong.update((group, "missed", x) for x in true - found)
        wrong.update((group, "false alarm", x) for x in found - true)
    names = ["files", "columns", "non-answers", "missed", "false alarms"]
    print(pd.DataFrame(rows, columns=names).groupby("files").sum().to_string())
    for (group, kind, answer), count in sorted(wrong.items()):
        print(f"{group}: {kind}, {answer!r}, in {count} columns")


if __name__ == "__main__":
    main(sys.argv[1])
