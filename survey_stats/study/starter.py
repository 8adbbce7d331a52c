"""A first study file for a survey: it runs as it is, and shows the next steps as comments."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

import survey_stats as ss
from survey_stats.core import files, frames
from survey_stats.data.codebook import CodebookEntry, entry
from survey_stats.display.table import printable

_MOST_DESCRIBED = 30
_LONGEST_COMMENT = 200
_NOT_ANSWERS = re.compile(
    r"(.*[\W_])?(id|zip|fips|weight|wt|psu|stratum|strata|county|state)([\W_].*)?", re.I
)
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _term(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"


def _comments(*lines: str) -> Iterator[str]:
    return (f"# {printable(line)}".rstrip() for line in lines)


def _survey(
    file: str, options: Mapping[str, Any], entries: Mapping[str, CodebookEntry]
) -> Iterator[str]:
    yield from ("[survey]", f"file = {_toml(file)}")
    yield from (f"{key} = {_toml(value)}" for key, value in options.items() if key != "missing")
    yield from _comments('keep = "age >= 18"  # a condition that rows must meet')
    given = options.get("missing", {})
    missing = dict(given) if isinstance(given, dict) else {"*": given}
    for name, own in entries.items():
        if own.likely_missing:
            missing[name] = [*missing.get(name, ()), *own.likely_missing]
    if missing:
        yield from ("", "# These look like codes for no answer. Delete any that is a real answer.")
        yield "[survey.missing]"
        yield from (f"{_key(name)} = {_toml(codes)}" for name, codes in missing.items())
    places = {x: frames.spelling(x, entries) or x for x in ("county", "state")}
    yield ""
    yield from _comments("For county estimates, this adds the column fips.", "[survey.place]")
    yield from _comments(*(f"{key} = {_toml(name)}" for key, name in places.items()))
    yield from _comments(
        'unmatched = "unknown"  # keeps those whose place matches none, or several'
    )


def _bands(data: pd.DataFrame, entries: Mapping[str, CodebookEntry]) -> Iterator[str]:
    """As text, "$100,000 or more" would come before "$15,000 to $24,999"."""
    for name, own in entries.items():
        if own.kind != "levels" or own.has_rare or data[name].dtype == "category":
            continue
        answers = [
            x for x in frames.as_answers(data[name]).categories if x not in own.likely_missing
        ]
        ends = {x: [float(y.replace(",", "")) for y in _NUMBER.findall(x)] for x in answers}
        ordered = sorted(answers, key=ends.__getitem__)
        if all(ends.values()) and ordered != answers:
            yield from ("", f"[variables.{_key(name)}]  # in the order of their numbers")
            yield f"levels = {_toml(ordered)}"


def _analysis(entries: Mapping[str, CodebookEntry]) -> Iterator[str]:
    usable = [
        name
        for name, x in entries.items()
        if x.kind not in ("text", "date", "empty") and x.usable and not _NOT_ANSWERS.fullmatch(name)
    ]
    outcome = next((name for name in usable if entries[name].kind == "yes/no"), "outcome")
    terms = " + ".join([_term(name) for name in usable if name != outcome][:3]) or "1"
    yield from _comments(
        "Recode answers like this. Other rules are values, breaks, levels, when and any_of.",
        "[variables.prepared]",
        'from = "question"',
        'yes = ["Agree", "Strongly agree"]',
        'label = "Prepared"',
        "",
        "A predictor of county estimates also says how to get it from the census.",
        "[variables.degree]",
        'from = "education"',
        'yes = ["College", "Postgraduate"]',
        'census = { from = "education", yes = ["bachelor", "graduate"] }',
    )
    yield from ("", "[tables.descriptives]", 'kind = "descriptives"')
    yield from (f"variables = {_toml(usable[:_MOST_DESCRIBED])}", "")
    yield from _comments(
        "[models.main]",
        'kind = "logit"  # or probit, biprobit, or any of them after "bayes."',
        f"formula = {_toml(f'{_term(outcome)} ~ {terms}')}",
        'weights = "weight"',
        "",
        "[tables.main]",
        'kind = "models"',
        'models = ["main"]',
        "effects = true",
        "",
        "survey-stats census writes the margins.",
        "[population]",
        'margins = "county_margins.csv"',
        'area = "fips"',
        'total = "adults"',
        "",
        "[estimates]",
        'model = "main"',
        'highlight = ["Miami-Dade County"]  # the areas that get a brief',
        "",
        "[report]",
        'formats = ["html", "docx", "pdf"]',
        'wording = "prepared"  # what people with the outcome are',
    )


def study_text(data: pd.DataFrame, file: str, name: str, options: Mapping[str, Any]) -> str:
    entries = {column: entry(data[column]) for column in data.columns}
    columns = []
    for column, own in entries.items():
        line = f"{column}: {own.kind}. {'; '.join((*own.doubts, *own.holds))}"
        columns.append(line[:_LONGEST_COMMENT])
    lines = [
        *_comments(f"Run this with: survey-stats run {name}"),
        "",
        f"title = {_toml(Path(file).stem)}",
        "seed = 1",
        "",
        *_survey(file, options, entries),
        *_bands(data, entries),
        "",
        *_analysis(entries),
        "",
        *_comments("The file's columns:", *columns),
    ]
    return "\n".join(lines) + "\n"


def write_starter(survey: Path, out: Path, options: Mapping[str, Any]) -> Path:
    data = ss.read(survey, **options)
    file = survey.expanduser().resolve()
    folder = out.expanduser().resolve().parent
    path = Path(os.path.relpath(file, folder)) if file.drive == folder.drive else file
    text = study_text(data, path.as_posix(), out.name, options)
    refusal = "exists, and holds something else. Move it, or choose another --out."
    return files.write(out, text.encode(), lambda old: False, refusal)
