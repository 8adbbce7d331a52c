"""Stata, SPSS and SAS files, with their labels and declared missing codes."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from survey_stats.core import frames
from survey_stats.core.answers import answer_key, answer_text, looks_unanswered
from survey_stats.core.errors import DataError, listing
from survey_stats.core.provenance import Provenance
from survey_stats.data import numerals
from survey_stats.data.missing import Declared, Missing, by_column

READERS = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}


def _open(path: Path, encoding: str | None) -> tuple[pd.DataFrame, Any, Mapping[str, Any]]:
    """The codes, their description, and the sets of value labels, which SAS keeps apart."""
    options = {"encoding": encoding} if encoding and path.suffix.lower() != ".por" else {}
    reader = getattr(pyreadstat, f"read_{READERS[path.suffix.lower()]}")
    try:
        data, about = reader(str(path), dates_as_pandas_datetime=True, **options)
        sets = about.value_labels
        catalogues = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
        if path.suffix.lower() == ".sas7bdat" and (found := [x for x in catalogues if x.exists()]):
            sets = pyreadstat.read_sas7bcat(str(found[0]), **options)[1].value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as problem:
        raise DataError(
            f"{path.name} cannot be read: {problem}. If the file is whole and its ending is right, "
            'name its encoding, as in encoding="cp1252".'
        ) from None
    return data, about, sets


def _are_levels(codes: list[Any], labels: Mapping[Any, str]) -> bool:
    """Not if the labels only mark a number's ends, or its codes for no answer."""
    answers = [code for code in codes if not looks_unanswered(labels.get(code, ""))]
    worded = [i for i, code in enumerate(answers) if code in labels]
    if len(worded) == len(answers) or len(worded) < 2:
        return len(worded) == len(answers) > 0
    unbroken = worded[-1] - worded[0] < len(worded)
    return len(worded) > 0.7 * len(answers) or (unbroken and len(worded) >= len(answers) / 2)


def _off_the_scale(codes: list[Any], labels: Mapping[Any, str]) -> list[Any]:
    """Labelled codes beyond a number's ends, as 88 for "None" is. An end lies near the rest."""
    if not (plain := [code for code in codes if code not in labels]):
        return []
    found = []
    for side, edge in ((1, max(plain)), (-1, min(plain))):
        beyond = sorted((x for x in codes if side * (x - edge) > 0), key=lambda x: side * x)
        found += beyond[bool(beyond and abs(beyond[0] - edge) <= 2) :]
    return [
        x
        for x in found
        if not re.search(rf"(?<!\d){abs(x):g}(?![\d.)])", labels[x].replace(",", ""))
    ]


def _column(
    codes: pd.Series, labels: Mapping[Any, str], declared: Declared
) -> tuple[Any, dict[str, str]]:
    """Levels in the codes' order; or else numbers, and the labels that some of those had."""
    named = {code: answer_text(text) for code, text in labels.items()}
    named = {code: x for code, x in named.items() if x and answer_key(x) != answer_key(code)}
    gone = [code for code, text in named.items() if answer_key(text) in declared.keys]
    if not frames.is_numeric(codes):
        codes = codes.astype("str").str.strip().replace("", None)
        codes = codes.mask(codes.isin(gone) | codes.map(answer_key).isin(declared.keys))
        return codes.replace(named), {}
    codes = declared.blank(codes.astype(float)).mask(codes.isin(gone))
    present = sorted(codes.dropna().unique())
    if _are_levels(present, named):
        texts = {code: named.get(code, answer_text(code)) for code in present}
        return pd.Categorical(
            codes.map(texts), list(dict.fromkeys(texts.values())), ordered=True
        ), {}
    kept = {answer_text(code): named[code] for code in present if code in named}
    answers = [code for code in present if not looks_unanswered(named.get(code, ""))]
    codes = codes.where(codes.isin(answers))
    if odd := _off_the_scale(answers, named):
        # As words among numbers they are not lost, and a model names them instead of averaging.
        return codes.map({x: named[x] if x in odd else answer_text(x) for x in answers}).astype(
            "str"
        ), kept
    return numerals.tidy_numbers(codes.to_numpy()), kept


def read_labelled(
    path: Path, missing: Missing, encoding: str | None, value_labels: bool
) -> tuple[pd.DataFrame, Provenance]:
    data, about, sets = _open(path, encoding)
    declared, columns, notes, blanked = by_column(missing, list(data.columns)), {}, [], []
    marks: dict[str, dict[str, str]] = {}
    for name, codes in data.items():
        columns[name] = codes
        if frames.is_numeric(codes) or pd.api.types.is_string_dtype(codes.dropna()):
            labels = sets.get(about.variable_to_label.get(name), {}) if value_labels else {}
            columns[name], marks[name] = _column(codes, labels, declared.get(name, Declared.of(())))
            blank = [f"{code} ({x})" for code, x in marks[name].items() if looks_unanswered(x)]
            notes += [f"In {name}, {listing(blank)} is no number, and counts as missing."] * bool(
                blank
            )
            blanked += [name] * bool(
                name in declared and pd.isna(columns[name]).sum() > frames.is_missing(codes).sum()
            )
    labels = {
        name: answer_text(x) for name, x in about.column_names_to_labels.items() if x and x.strip()
    }
    record = Provenance(labels, notes=tuple(notes), blanked=tuple(blanked))
    return pd.DataFrame(columns), replace(record, codes={name: x for name, x in marks.items() if x})
