"""A plain table comes back whole, or is refused with an option that then gets it back."""

import ast
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import survey_stats as ss
from survey_stats.core.errors import DataError

WORDS = [
    *["Yes", "No", "None", "NA", "Other", "Refused", "Don't know", "Declined a lot", "Response"],
    *["Total", "Total loss", "All", "Average", "age", "plan", "Why not?", "What is that?", "#tag"],
    *[
        "Water;Batteries",
        "Kit, radio",
        "a|b",
        'Rain of 12"',
        '"Be ready"',
        "Two\nlines",
        "Doña Ana",
    ],
    *["18-24", "65+", "$10,000 to $14,999", "Never went to school", "Lives with nine others"],
]
NAMES = ["id", "age", "plan", "zip", "q1", "Q2", "Water", "Do you have a kit?", "Age group", "2020"]
KINDS = [
    st.sampled_from(WORDS),
    st.sampled_from(WORDS[:3]),
    st.integers(0, 5),
    st.integers(-9, 100_000),
    st.integers(0, 10**5).map(lambda n: n / 100),
    st.sampled_from(["02134", "00601", "01001"]),
    st.sampled_from(["1,3", "2,3", "1,2,3"]),
]


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=5, unique=True))
    rows = draw(st.integers(1, 14))
    columns = {}
    for name in names:
        kind = draw(st.sampled_from(KINDS))
        cells = kind | st.none() if columns and draw(st.booleans()) else kind
        columns[name] = draw(st.lists(cells, min_size=rows, max_size=rows))
    return columns


def readings(path, tries=3, **options):
    """What the file gives, under each option that a refusal names."""
    try:
        yield ss.read(path, **options)
    except DataError as refusal:
        for name, value in re.findall(r"(\w+)=(\[.*?\]|'.+?'|\w+)", str(refusal)) if tries else ():
            yield from readings(path, tries - 1, **options | {name: ast.literal_eval(value)})


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@settings(max_examples=200)
@given(tables())
def test_a_plain_table_comes_back(ending, tmp_path_factory, columns):
    path = tmp_path_factory.getbasetemp() / f"table.{ending}"
    table = pd.DataFrame(columns, dtype=object)
    (table.to_csv if ending == "csv" else table.to_excel)(path, index=False)
    found = (x.astype(object).where(x.notna(), None).to_dict("list") for x in readings(path))
    assert columns in list(found)
