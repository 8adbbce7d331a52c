"""Stacking the waves of a survey. Codings that differ between them are never mixed unasked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from survey_stats.core import frames
from survey_stats.core.answers import answer_key, answer_text, code_of, listed
from survey_stats.core.errors import DataError, OptionError, listing, suggestion
from survey_stats.core.nonanswers import looks_unanswered
from survey_stats.core.provenance import Provenance, Step
from survey_stats.formula import values

_MOST_COMPARED = 20
"""A column with more answers than this is open-ended, and waves may differ in it."""
_PLACES = ("state", "county", "fips", "zip")


def _merged_order(name: str, orders: Sequence[Sequence[str]]) -> list[str]:
    graph: TopologicalSorter[str] = TopologicalSorter({x: () for order in orders for x in order})
    for order in orders:
        for earlier, later in pairwise(order):
            graph.add(later, earlier)
    try:
        return list(graph.static_order())
    except CycleError:
        raise DataError(f"{name!r} has its levels in different orders.") from None


def _compare(name: str, levels: Mapping[str, Sequence[str]]) -> None:
    for (a, ours), (b, theirs) in combinations(levels.items(), 2):
        only_a = [x for x in ours if x not in theirs and not looks_unanswered(x)]
        only_b = [x for x in theirs if x not in ours and not looks_unanswered(x)]
        if only_a and only_b:
            raise DataError(
                f"{name!r} has {listing(only_a)} only in {a}, and {listing(only_b)} only in {b}."
            )


def _codes_by_label(name: str, part: pd.Series) -> dict[str, str]:
    value_labels = Provenance.of(part.to_frame()).codes.get(name, {})
    return {answer_key(text): code for code, text in value_labels.items()}


def _compare_numbers(name: str, parts: Mapping[str, pd.Series]) -> None:
    """Refuse a short scale whose labels have moved, or that is shifted, as 1-2 is from 0-1."""
    for (a, ours), (b, theirs) in combinations(parts.items(), 2):
        x, y = (np.unique(frames.as_floats(part.dropna())) for part in (ours, theirs))
        if 1 < len(x) == len(y) < 12 and abs(y[0] - x[0]) == 1 and np.all(y - x == y[0] - x[0]):
            raise DataError(
                f"{name!r} runs from {x[0]:g} to {x[-1]:g} in {a}, but from {y[0]:g} to {y[-1]:g} "
                f"in {b}."
            )
        first = _codes_by_label(name, ours)
        second = _codes_by_label(name, theirs)
        for text, code in first.items():
            if second.get(text, code) != code and not looks_unanswered(text):
                raise DataError(
                    f"In {name!r}, {text!r} is {code} in {a}, but {second[text]} in {b}."
                )


def _codes_agree(parts: Iterable[pd.Series]) -> bool:
    """If not, the stacked column is known by its labels alone."""
    levels = (level for part in parts for level in frames.as_answers(part).categories)
    pairs = {(answer_key(level), getattr(level, "codes", ())) for level in levels}
    coded = [codes for _, codes in pairs if codes]
    return len({key for key, _ in pairs}) == len(pairs) and len(set(coded)) == len(coded)


def _spelt_alike(
    answers: Mapping[str, pd.Categorical],
) -> tuple[dict[str, pd.Categorical], list[str]]:
    """Each wave's answers as the first wave that has them spells them, and all those levels."""
    respelt = {}
    known: list[str] = []
    for wave, x in answers.items():
        places = values.positions(known, x.categories)
        spelt = [known[i] if i >= 0 else own for own, i in zip(x.categories, places, strict=True)]
        levels = list(dict.fromkeys(spelt))  # A code and its label are one answer.
        codes = frames.per_answer(x, np.array([levels.index(own) for own in spelt], int), -1)
        respelt[wave] = frames.with_levels(codes, levels, x.ordered)
        known = list(dict.fromkeys([*known, *spelt]))
    return respelt, known


def _alike(name: str, parts: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    """One column of several waves, in one type."""
    if len(parts) < 2 or all(str(x.dtype) == "bool" for x in parts.values()):
        return dict(parts)
    if all(x.dtype.kind == "M" for x in parts.values()):
        return dict(parts)
    if all(map(frames.is_numeric, parts.values())):
        _compare_numbers(name, parts)
        return dict(parts)

    answers = {wave: frames.as_answers(x) for wave, x in parts.items()}
    coded = {wave: values.zero_one(x) for wave, x in answers.items()}
    if all(x is not None for x in coded.values()):
        spellings = {answer_key(level) for x in answers.values() for level in x.categories}
        if len(spellings) > 2:
            return {wave: pd.Series(x, dtype="Int8") for wave, x in coded.items()}
    worded = [
        wave for wave, x in answers.items() if not x.categories.str.fullmatch(r"[-\d.]+").all()
    ]
    if worded and (numeric := [wave for wave, x in parts.items() if frames.is_numeric(x)]):
        raise DataError(f"{name!r} is numbers in {numeric[0]}, but words in {worded[0]}.")

    most_levels = max(len(x.categories) for x in answers.values())
    open_ended = name.lower() in _PLACES or most_levels > _MOST_COMPARED
    declared = [wave for wave, x in parts.items() if isinstance(x.dtype, pd.CategoricalDtype)]
    if open_ended and not declared:
        return {
            wave: x.map(answer_text, na_action="ignore").astype("str") for wave, x in parts.items()
        }
    answers, known = _spelt_alike(answers)
    if not open_ended:
        _compare(name, {wave: list(x.categories) for wave, x in answers.items()})
    if not declared:
        return {wave: pd.Series(x).astype("str") for wave, x in answers.items()}

    orders = [list(x.categories) for x in answers.values() if x.ordered]
    codes_agree = _codes_agree(parts.values())
    if orders:
        leading = _merged_order(name, orders)
    elif codes_agree and all(map(values.has_codes, answers.values())):
        leading = sorted(known, key=code_of)
    else:
        leading = list(answers[declared[0]].categories)
    order = list(dict.fromkeys([*leading, *known]))
    levels = pd.Index(order if codes_agree else list(map(str, order)), object)
    return {
        wave: pd.Series(x.set_categories(levels, ordered=bool(orders)))
        for wave, x in answers.items()
    }


def _record(waves: Mapping[str, pd.DataFrame], data: pd.DataFrame) -> Provenance:
    records = {wave: Provenance.of(rows) for wave, rows in waves.items()}
    notes = []
    for wave, record in records.items():
        flow = "; ".join(f"{step.name}: {step.left:,}" for step in record.steps)
        notes += [f"Wave {wave}. {note}" for note in (f"{flow}.", *record.notes)]
    changes: dict[str, list[str]] = {}
    for wave, record in records.items():
        for name, own in record.changes.items():
            changes.setdefault(name, []).append(f"Wave {wave}: {' '.join(own)}")
    labels: dict[str, str] = {}
    descriptions: dict[str, str] = {}
    codes: dict[str, dict[str, str]] = {}
    for record in reversed(records.values()):  # The earliest wave has the last word.
        labels |= record.labels
        descriptions |= record.descriptions
        codes |= record.codes
    scales = [record.scales for record in records.values()]
    shared = {name: x for name, x in scales[0].items() if all(own.get(name) == x for own in scales)}
    lacking = {
        name: [wave for wave, rows in waves.items() if frames.spelling(name, rows.columns) is None]
        for name in data.columns[1:]
    }
    return Provenance(
        labels=labels,
        descriptions=descriptions,
        scales=shared,
        steps=(Step(f"Rows in {len(waves)} waves", len(data)),),
        notes=tuple(notes),
        blanked=tuple(name for record in records.values() for name in record.blanked),
        simulated=any(record.simulated for record in records.values()),
        codes=codes,
        changes=changes,
        layout=tuple(x for record in records.values() for x in record.layout),
        unasked={name: own for name, own in lacking.items() if own},
    )


def stack(
    waves: Mapping[str, pd.DataFrame], *, columns: Sequence[str] | None = None, name: str = "wave"
) -> pd.DataFrame:
    """Put waves one under another, after `recode` has given them the same names and answers.

    A column that a wave lacks is missing there. One that is coded differently is an error.

    Parameters
    ----------
    waves
        Each wave's rows under its name, the earliest first.
    columns
        The columns to keep; by default all.
    name
        The new column that says which wave each row is from.

    Returns
    -------
    DataFrame
        All the waves' rows. Its first column holds the waves' names, as ordered levels.

    Examples
    --------
    >>> old, new = pd.DataFrame({"Kit": ["yes", "no"]}), pd.DataFrame({"kit": ["No"], "age": 30})
    >>> stack({"2022": old, "2023": new}).to_dict("list")
    {'wave': ['2022', '2022', '2023'], 'Kit': ['yes', 'no', 'no'], 'age': [nan, nan, 30.0]}
    """
    if not isinstance(waves, Mapping) or not waves:
        raise OptionError('The waves are a dict by name, such as {"2022": old, "2023": new}.')
    tables: dict[str, pd.DataFrame] = {}
    names = listed(columns or [])
    for wave, rows in waves.items():
        rows = frames.as_frame(rows, f"Wave {wave}")
        rows = frames.respelt(rows, names).reset_index(drop=True)
        tables[str(wave)] = rows
        if columns is None:
            names += [x for x in rows.columns if x not in names]
    known = dict.fromkeys(x for rows in tables.values() for x in rows.columns)
    if absent := [x for x in names if x not in known]:
        raise DataError(f"No wave has a column {absent[0]!r}. {suggestion(absent[0], known)}")
    if name in names:
        raise DataError(f"The waves already have a column {name!r}. Choose another with name=.")
    found: dict[str, dict[str, pd.Series]] = {wave: {} for wave in tables}
    problems = []
    for column in names:
        parts = {wave: frames.column(x, column) for wave, x in tables.items() if column in x}
        answered = {wave: part for wave, part in parts.items() if part.count()}
        try:
            for wave, part in _alike(column, answered).items():
                found[wave][column] = part
        except DataError as problem:
            problems.append(str(problem))
    if problems:
        remedy = (
            "Recode each wave alike, with values= or the same levels=, or keep only some columns=."
        )
        raise DataError("\n".join(["The waves are coded differently.", *problems, remedy]))
    stacked = (pd.DataFrame(found[wave], rows.index) for wave, rows in tables.items())
    data = pd.concat(stacked, ignore_index=True).reindex(columns=names)
    codes = np.repeat(np.arange(len(tables)), list(map(len, tables.values())))
    data.insert(0, name, pd.Categorical.from_codes(codes, list(tables), ordered=True))
    return replace(_record(tables, data), time=name).attach(data)
