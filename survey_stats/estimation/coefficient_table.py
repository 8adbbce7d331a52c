"""A fit's estimates as a table for people: labels, levels under their variable, references."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from survey_stats.display.cells import fixed, level_text, p_value
from survey_stats.display.precision import Precision
from survey_stats.display.table import Row, Table
from survey_stats.models.equation import Equation
from survey_stats.models.regression import Regression
from survey_stats.models.term_labels import coefficient_labels, stubs

_FORMATS: dict[str, tuple[str, Callable[[float], str]]] = {
    "statistic": ("z", partial(fixed, decimals=2)),
    "p_value": ("p", p_value),
    "fmi": ("FMI", partial(fixed, decimals=2)),
    "r_hat": ("R-hat", partial(fixed, decimals=3)),
    "ess_bulk": ("ESS", fixed),
}


def term_rows(spec: Regression, equation: Equation, cells: dict[str, tuple[str, ...]]) -> list[Row]:
    """One row per name in ``cells``; a factor's levels come under a heading with its reference."""
    labels = coefficient_labels(equation.model_matrix, spec.sample, {}, spec.rare_terms(equation))
    rows = [
        replace(row, cells=(*row.cells, *cells[term.names[0]])) if term else row
        for row, term in stubs(list(labels.values()))
    ]
    return rows + _closing_rows({name: row for name, row in cells.items() if name not in labels})


def _closing_rows(cells: dict[str, tuple[str, ...]]) -> list[Row]:
    return [Row((name, *cells[name]), "plain" if i else "footer") for i, name in enumerate(cells)]


def coefficient_table(
    estimates: pd.DataFrame, spec: Regression, frame: Table, *, level: float, digits: int | None
) -> Table:
    """Fill ``frame``, which has the title, notes and first two headings, with tidy estimates."""
    columns = {name: values.tolist() for name, values in estimates.items()}
    shown = {
        name: style
        for name, style in _FORMATS.items()
        if name in columns and pd.notna(columns[name]).any()
    }
    has_errors = pd.notna(columns["std_error"]).any()
    pairs = list(zip(columns["estimate"], columns["std_error"], strict=True))
    precision = Precision.of(pairs, digits, usual=4)

    def row_cells(row: dict[str, float]) -> tuple[str, ...]:
        ends = (row["conf_low"], row["conf_high"])
        printed = precision.printed(row["estimate"], row["std_error"], ends)
        errors = [printed.error] if has_errors else []
        others = (render(row[name]) for name, (_, render) in shown.items())
        return (printed.estimate, printed.interval, *errors, *others)

    def cells(part: list[dict[str, Any]]) -> dict[str, tuple[str, ...]]:
        return {row["term"]: row_cells(row) for row in part}

    rows: list[Row] = []
    left = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    ancillary = spec.ancillary_names
    for equation, role in zip(spec.equations, spec.family.equations, strict=True):
        name = equation.name
        own = [row for row in left if row["equation"] == name and row["term"] not in ancillary]
        panel = term_rows(spec, equation, cells(own))
        if name != equation.outcome.name:
            panel.insert(0, Row((role.label,), "panel"))
        elif len(spec.equations) > 1:
            panel.insert(0, Row((spec.sample.provenance.label(name),), "panel"))
        rows += [replace(row, rare=True) for row in panel] if role.is_rare else panel
        left = [row for row in left if row["equation"] != name or row["term"] in ancillary]
    rows += _closing_rows(cells(left))
    headings = [estimates.attrs.get(name, heading) for name, (heading, _) in shown.items()]
    if has_errors:
        headings.insert(0, estimates.attrs.get("std_error", "Std. error"))
    notes = (*frame.notes, *precision.notes(pairs))
    header = (*frame.header, f"{level_text(level)} interval", *headings)
    return replace(frame, header=header, rows=tuple(rows), notes=notes)
