"""A fit's estimates as a table for people: labels, levels under their variable, references."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from survey_stats.display.cells import fixed, interval, level_text, number, p_value
from survey_stats.display.table import Row, Table
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.models.equation import Equation
from survey_stats.models.lines import coefficient_lines, stubs
from survey_stats.models.sample import Sample

_FORMATS: dict[str, tuple[str, Callable[[float], str]]] = {
    "std_error": ("Std. error", number),
    "statistic": ("z", partial(fixed, decimals=2)),
    "p_value": ("p", p_value),
    "r_hat": ("R-hat", partial(fixed, decimals=3)),
    "ess_bulk": ("ESS", fixed),
}


def term_rows(
    model_matrix: ModelMatrix, sample: Sample, cells: dict[str, tuple[str, ...]]
) -> list[Row]:
    """One row per name in ``cells``; a factor's levels come under a heading with its reference."""
    lines = coefficient_lines(model_matrix, sample, {})
    rows = [
        replace(row, cells=(*row.cells, *cells[line.names[0]])) if line else row
        for row, line in stubs(list(lines.values()))
    ]
    return rows + _closing_rows({name: row for name, row in cells.items() if name not in lines})


def _closing_rows(cells: dict[str, tuple[str, ...]]) -> list[Row]:
    return [Row((name, *cells[name]), "plain" if i else "footer") for i, name in enumerate(cells)]


def coefficient_table(
    estimates: pd.DataFrame,
    equations: Sequence[Equation],
    sample: Sample,
    frame: Table,
    level: float,
) -> Table:
    """Fill ``frame``, which has the title, notes and first two headings, with tidy estimates."""
    shown = {
        name: style
        for name, style in _FORMATS.items()
        if name in estimates and estimates[name].notna().any()
    }

    def cells(part: pd.DataFrame) -> dict[str, tuple[str, ...]]:
        return {
            row["term"]: (
                number(row["estimate"]),
                interval(number(row["conf_low"]), number(row["conf_high"])),
                *(render(row[name]) for name, (_, render) in shown.items()),
            )
            for row in part.to_dict("records")
        }

    rows: list[Row] = []
    joint = estimates.iloc[-2:] if len(equations) > 1 else estimates.iloc[:0]
    for equation in equations:
        name = equation.outcome.name
        rows += [Row((sample.provenance.label(name),), "panel")] * (len(equations) > 1)
        rows += term_rows(
            equation.model_matrix,
            sample,
            cells(estimates.drop(joint.index).query("equation == @name")),
        )
    rows += _closing_rows(cells(joint))
    headings = [estimates.attrs.get(name, heading) for name, (heading, _) in shown.items()]
    header = (*frame.header, f"{level_text(level)} interval", *headings)
    return replace(frame, header=header, rows=tuple(rows))
