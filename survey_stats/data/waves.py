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
    for earlier, later in (pair for order in orders for pair in pairwise(order)):
        graph.add(later, earlier)
    try:
        return list(graph.static_order())
    except CycleError:
        raise DataError(f"{name!r} has its levels in different orders.") from None


def _compare(name: str, levels: Mapping[str, Sequence[str]]) -> None:
    for (a, ours), (b, theirs) in combinations(levels.items(), 2):
        only_a, only_b = (
            [x for x in one if x not in other and not looks_unanswered(x)]
            for one, other in ((ours, theirs), (theirs, ours))
        )
        if only_a and only_b:
            raise DataError(
                f"{name!r} has {listing(only_a)} only in {a}, and {listing(only_b)} only in {b}."
            )


def _compare_numbers(name: str, parts: Mapping[str, pd.Series]) -> None:
    """Refuse a short scale whose labels have moved, or that is shifted, as 1-2 is from 0-1."""
    for (a, ours), (b, theirs) in combinations(parts.items(), 2):
        x, y = (np.unique(frames.as_floats(part.dropna())) for part in (ours, theirs))
        if 1 < len(x) == len(y) < 12 and abs(y[0] - x[0]) == 1 and np.all(y - x == y[0] - x[0]):
            raise DataError(
                f"{name!r} runs from {x[0]:g} to {x[-1]:g} in {a}, but from {y[0]:g} to {y[-1]:g} "
                f"in {b}."
            )
        first, second = (
            {
                answer_key(text): code
                for code, text in Provenance.of(part.to_frame()).codes.get(name, {}).items()
            }
            for part in (ours, theirs)
        )
        for text in (
            text
            for text in first
            if second.get(text, first[text]) != first[text] and not looks_unanswered(text)
        ):
            raise DataError(
                f"In {name!r}, {text!r} is {first[text]} in {a}, but {second[text]} in {b}."
            )


def _codes_agree(parts: Iterable[pd.Series]) -> bool:
    """If not, the stacked column is known by its labels alone."""
    levels = (level for part in parts for level in frames.as_answers(part).categories)
    pairs = {(answer_key(level), getattr(level, "codes", ())) for level in levels}
    coded = [codes for _, codes in pairs if codes]
    return len({key for key, _ in pairs}) == len(pairs) and len(set(coded)) == len(coded)


def _alike(name: str, parts: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    """One column of several waves, in one type."""
    if len(parts) < 2 or len({str(x.dtype) for x in parts.values()} | {"bool"}) == 1:
        return dict(parts)
    if all(x.dtype.kind == "M" for x in parts.values()):
        return dict(parts)
    if all(map(frames.is_numeric, parts.values())):
        _compare_numbers(name, parts)
        return dict(parts)
    answers = {wave: frames.as_answers(x) for wave, x in parts.items()}
    coded = {wave: values.zero_one(x) for wave, x in answers.items()}
    if (
        all(x is not None for x in coded.values())
        and len({answer_key(y) for x in answers.values() for y in x.categories}) > 2
    ):
        return {wave: pd.Series(x, dtype="Int8") for wave, x in coded.items()}
    worded = [
        wave for wave, x in answers.items() if not x.categories.str.fullmatch(r"[-\d.]+").all()
    ]
    if worded and (numeric := [wave for wave, x in parts.items() if frames.is_numeric(x)]):
        raise DataError(f"{name!r} is numbers in {numeric[0]}, but words in {worded[0]}.")
    if name.lower() in _PLACES or max(len(x.categories) for x in answers.values()) > _MOST_COMPARED:
        if not any(isinstance(x.dtype, pd.CategoricalDtype) for x in parts.values()):
            return {
                wave: x.map(answer_text, na_action="ignore").astype("str")
                for wave, x in parts.items()
            }
        compared = False
    else:
        compared = True
    known: list[str] = []
    for wave, x in answers.items():
        spelt = [
            known[i] if i >= 0 else own
            for own, i in zip(x.categories, values.positions(known, x.categories), strict=True)
        ]
        answers[wave] = frames.with_levels(x.codes, spelt, x.ordered)
        known = list(dict.fromkeys([*known, *spelt]))
    if compared:
        _compare(name, {wave: list(x.categories) for wave, x in answers.items()})
    declared = [
        list(answers[w].categories)
        for w, x in parts.items()
        if isinstance(x.dtype, pd.CategoricalDtype)
    ]
    if not declared:
        return {wave: pd.Series(x).astype("str") for wave, x in answers.items()}
    orders = [list(x.categories) for x in answers.values() if x.ordered]
    if not orders and all(map(values.has_codes, answers.values())) and _codes_agree(parts.values()):
        declared = [sorted(known, key=code_of)]
    order = list(dict.fromkeys([*(_merged_order(name, orders) if orders else declared[0]), *known]))
    levels = pd.Index(order if _codes_agree(parts.values()) else list(map(str, order)), object)
    return {
        wave: pd.Series(x.set_categories(levels, ordered=bool(orders)))
        for wave, x in answers.items()
    }


def _record(waves: Mapping[str, pd.DataFrame], data: pd.DataFrame) -> Provenance:
    records = {wave: Provenance.of(rows) for wave, rows in waves.items()}
    notes, scales = [], [record.scales for record in records.values()]
    for wave, record in records.items():
        flow = "; ".join(f"{step.name}: {step.left:,}" for step in record.steps)
        notes += [f"Wave {wave}. {note}" for note in (f"{flow}.", *record.notes)]
    changes: dict[str, list[str]] = {}
    for wave, record in records.items():
        for name, own in record.changes.items():
            changes.setdefault(name, []).append(f"Wave {wave}: {' '.join(own)}")
    labels, descriptions, codes = (
        {
            name: text
            for record in reversed(records.values())
            for name, text in getattr(record, part).items()
        }
        for part in ("labels", "descriptions", "codes")
    )
    return Provenance(
        labels,
        descriptions,
        {name: x for name, x in scales[0].items() if all(own.get(name) == x for own in scales)},
        (Step(f"Rows in {len(waves)} waves", len(data)),),
        tuple(notes),
        tuple(name for record in records.values() for name in record.blanked),
        any(record.simulated for record in records.values()),
        codes=codes,
        changes=changes,
        layout=tuple(x for record in records.values() for x in record.layout),
    )


def stack(
    waves: Mapping[str, pd.DataFrame], *, columns: Sequence[str] | None = None, name: str = "wave"
) -> pd.DataFrame:
    """Put waves one under another, after `recode` has given them the same names and answers.

    A column that a wave lacks is missing there. One that is coded differently is an error.

    Parameters
    ----------
    columns
        The columns to keep; by default all.
    name
        The new column that says which wave each row is from.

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
        rows = tables[str(wave)] = frames.respelt(rows, names).reset_index(drop=True)
        names += [x for x in rows.columns if x not in names] if columns is None else []
    known = dict.fromkeys(x for rows in tables.values() for x in rows.columns)
    for absent in (x for x in names if x not in known):
        raise DataError(f"No wave has a column {absent!r}. {suggestion(absent, known)}")
    if name in names:
        raise DataError(f"The waves already have a column {name!r}. Choose another with name=.")
    found: dict[str, dict[str, pd.Series]] = {wave: {} for wave in tables}
    problems = []
    for column in names:
        parts = {wave: frames.column(x, column) for wave, x in tables.items() if column in x}
        try:
            for wave, part in _alike(column, {w: x for w, x in parts.items() if x.count()}).items():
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
