"""A fit's estimates as a table for people: labels, levels under their variable, references."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from survey_stats.core.provenance import Provenance
from survey_stats.display.table import Row, Table, level_text, number, p_value
from survey_stats.formula.design import Column, Design
from survey_stats.models.equation import Equation

_FORMATS = {
    "std_error": ("Std. error", number),
    "statistic": ("z", "{:.2f}".format),
    "p_value": ("p", p_value),
    "r_hat": ("R-hat", "{:.3f}".format),
    "ess_bulk": ("ESS", "{:,.0f}".format),
}


def _label(column: Column, record: Provenance) -> str:
    parts = [
        record.label(factor) + (f": {level.removeprefix('T.')}" if level else "")
        for factor, level in column.parts
    ]
    return " × ".join(parts) or column.name


def term_rows(design: Design, record: Provenance, cells: dict[str, tuple[str, ...]]) -> list[Row]:
    """One row per name in ``cells``; a factor's levels come under a heading with its reference."""
    rows: list[Row] = []
    levels = {node.text: coding.levels for node, coding in design.codings.items()}
    for column in design.columns:
        factor, level = column.parts[0] if len(column.parts) == 1 else ("", "")
        if not (levels.get(factor) and level.startswith("T.")):
            rows.append(Row((_label(column, record), *cells[column.name])))
            continue
        if level == f"T.{levels[factor][1]}":
            labelled = len(column.variables) == 1 and column.variables[0] in record.labels
            rows.append(
                Row((record.label(column.variables[0]) if labelled else factor,), "heading")
            )
            rows.append(Row((levels[factor][0], "(reference)"), "indented"))
        rows.append(Row((level[2:], *cells[column.name]), "indented"))
    names = set(design.names)
    return rows + _closing_rows({name: row for name, row in cells.items() if name not in names})


def _closing_rows(cells: dict[str, tuple[str, ...]]) -> list[Row]:
    return [Row((name, *cells[name]), "plain" if i else "footer") for i, name in enumerate(cells)]


def coefficient_table(
    estimates: pd.DataFrame,
    equations: Sequence[Equation],
    record: Provenance,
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
                ""
                if pd.isna(row["conf_low"])
                else f"[{number(row['conf_low'])}, {number(row['conf_high'])}]",
                *(
                    "" if pd.isna(row[name]) else render(row[name])
                    for name, (_, render) in shown.items()
                ),
            )
            for row in part.to_dict("records")
        }

    rows: list[Row] = []
    joint = estimates.iloc[-2:] if len(equations) > 1 else estimates.iloc[:0]
    for equation in equations:
        name = equation.outcome.name
        rows += [Row((record.label(name),), "panel")] * (len(equations) > 1)
        rows += term_rows(
            equation.design, record, cells(estimates.drop(joint.index).query("equation == @name"))
        )
    rows += _closing_rows(cells(joint))
    headings = [estimates.attrs.get(name, heading) for name, (heading, _) in shown.items()]
    header = (*frame.header, f"{level_text(level)} interval", *headings)
    return replace(frame, header=header, rows=tuple(rows))
