"""A table fits the terminal that it is printed in, and loses nothing."""

import sys
from collections import Counter

import pytest

from survey_stats.display import terminal
from survey_stats.display.cells import fixed
from survey_stats.display.table import Row, Span, Table

LABEL = "Has put together supplies for three days or more, and keeps them up to date at home"
WIDE = Table(
    title="Estimates",
    header=("", *(f"Model{j}" for j in range(10))),
    spans=((Span(""), *(Span(f"Wave{j}", 2) for j in range(5))),),
    rows=tuple(
        Row((label, *(fixed(100 * i + j, 3) for j in range(10))))
        for i, label in enumerate(["Age", LABEL])
    ),
    facts=("Simulated data.",),
    notes=("Errors are clustered by the county of residence. " * 4,),
)


@pytest.mark.parametrize("width", [60, 80, 120, 160])
def test_every_line_fits_and_every_figure_stays_under_its_heading(width):
    text = terminal.text(WIDE, width)
    lines = text.splitlines()
    assert max(map(len, lines)) <= width
    words = Counter(text.split())
    assert words.keys() >= {*LABEL.split(), "residence."}
    assert words["Simulated"] == 1
    for j in range(10):
        [heading] = [k for k, line in enumerate(lines) if f"Model{j}" in line]
        end = lines[heading].index(f"Model{j}") + len(f"Model{j}")
        assert lines[heading + 2][:end].endswith(f" {j}.000")
        assert lines[heading + 3][:end].endswith(f" {100 + j}.000")
        assert f"Wave{j // 2}" in lines[heading - 2]


def test_a_table_that_fits_is_left_as_it_is():
    assert terminal.text(WIDE, 300) == WIDE.text()


def test_only_a_terminal_gets_wrapped_text(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: False)
    assert repr(WIDE) == WIDE.text()
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert max(map(len, repr(WIDE).splitlines())) <= 80
