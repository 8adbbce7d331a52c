"""Workbooks, labelled files, Parquet, and exports with more than one row of headings."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import survey_stats as ss
from survey_stats.core.errors import DataError, OptionError

CLEAN = pd.DataFrame(
    {
        "zip": ["02134", "33101", "70112"],
        "age": [41, np.nan, 67],
        "income": [1200.5, 35000, 0.1 + 0.2],
        "plan": ["None", "Kit, radio", "NA"],
    }
)
WRITERS = {
    "xlsx": lambda d, p: d.to_excel(p, index=False),
    "tsv": lambda d, p: d.to_csv(p, sep="\t", index=False),
    "dta": lambda d, p: d.to_stata(p, write_index=False),
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "parquet": pd.DataFrame.to_parquet,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_every_format_gives_the_same_frame(ending, tmp_path):
    WRITERS[ending](CLEAN, path := tmp_path / f"survey.{ending}")
    pd.testing.assert_frame_equal(ss.read(path), CLEAN)
    assert ss.read(path, missing=["none", 67]).count().tolist() == [3, 1, 3, 2]


@pytest.mark.parametrize("ending", ["xlsx", "dta", "sav", "xpt", "sas7bdat", "parquet"])
def test_a_damaged_or_absent_file_is_named(ending, tmp_path):
    (path := tmp_path / f"survey.{ending}").write_text("a,b\n1,2\n")
    with pytest.raises(DataError, match=f"survey.{ending} cannot be read"):
        ss.read(path)
    with pytest.raises(DataError, match="Did you mean 'survey"):
        ss.read(tmp_path / f"survy.{ending}")


CODES = pd.DataFrame(
    {
        "trust": [3, 1, 2, 4, 9, 3],
        "age": [30, 999, 45, 61, 52, 18],
        "scale": [1, 2, 3, 4, 5, 98],
        "race": [1, 2, 3, 3, 7, 1],
    }
)
VALUE_LABELS = {
    "trust": {1: "Low", 2: "Medium", 3: "High", 4: "High", 9: "Refused"},
    "age": {999: "Refused"},
    "scale": {1: "Never", 5: "Always", 98: "Don't know"},
    "race": {1: "White", 2: "Black", 3: "Asian"},
}


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_labels_and_declared_missing_codes(ending, tmp_path):
    path, options = tmp_path / f"a.{ending}", {"column_labels": {"trust": "Trust in FEMA"}}
    if ending == "sav":
        pyreadstat.write_sav(
            CODES,
            path,
            variable_value_labels=VALUE_LABELS,
            missing_ranges={"trust": [9]},
            **options,
        )
    else:
        codes = CODES.assign(trust=CODES.trust.astype(object).replace(9, "r"))
        pyreadstat.write_dta(
            codes,
            path,
            variable_value_labels=VALUE_LABELS,
            missing_user_values={"trust": ["r"]},
            **options,
        )
    data = ss.read(path)
    assert data.trust.cat.codes.tolist() == [2, 0, 1, 2, -1, 2] and not data.trust.cat.ordered
    assert list(data.trust.cat.categories) == ["Low", "Medium", "High"]
    np.testing.assert_array_equal(data.age, [30, np.nan, 45, 61, 52, 18])
    np.testing.assert_array_equal(data.scale, [1, 2, 3, 4, 5, np.nan])
    assert list(data.race.cat.categories) == ["White", "Black", "Asian", "7"]
    assert "999 = Refused" in repr(ss.sample_flow(data))
    assert ss.read(path, missing={"race": ["Asian", 7]}).race.count() == 3
    assert ss.read(path, value_labels=False).race.tolist() == CODES.race.tolist()


def test_variable_labels_reach_the_tables_unless_a_rule_changes_the_meaning(survey, tmp_path):
    labels = {"x": "Risk score", "g": "Region", "k": "Region"}
    survey[["y", "x", "g", "k"]].to_stata(
        tmp_path / "a.dta", variable_labels=labels, write_index=False
    )
    data = ss.recode(ss.read(tmp_path / "a.dta"), {"risk": {"from": "x"}, "k": {"yes": [1]}})
    stub = [row.cells[0] for row in ss.table(ss.logit("y ~ risk + g + k", data)).summary().rows]
    assert {"Risk score", "Region (g)", "k"} <= set(stub)


def test_femas_workbook(shared):
    path = shared / "data/nhs/nhs2023_workbook_excerpt.xlsx"
    book, text = ss.read(path, sheet="core survey"), ss.read(shared / "data/nhs/nhs2023.csv")
    shared_columns = book.columns.intersection(text.columns)
    assert len(shared_columns) > 20
    pd.testing.assert_frame_equal(book[shared_columns], text[shared_columns])
    labels = ss.codebook(book).tidy().set_index("variable").label
    assert labels.dis_prep == "Have you considered preparing for a disaster?"
    with pytest.raises(OptionError, match=r"'Instructions', 'Codebook', 'Core Survey'.*sheet="):
        ss.read(path)


NAMES = ["StartDate", "Q1", "Q2"]
QUESTIONS = ["Start Date", "How old are you?\nIn years.", "Do you have a kit?"]
IMPORT_IDS = [
    '{"ImportId":"startDate","timeZone":"Z"}',
    '{"ImportId":"QID1"}',
    '{"ImportId":"QID2"}',
]
ANSWERS = [[f"2023-05-{day:02} 10:00:00", 20 + day, ["Yes", "No"][day % 2]] for day in range(1, 13)]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "headings",
    [
        [NAMES, QUESTIONS, IMPORT_IDS],
        [NAMES, QUESTIONS],
        [["when", *NAMES[1:]], ["When did you start?", *QUESTIONS[1:]]],
        [QUESTIONS, NAMES],
        [["Household survey", None, None], [None] * 3, QUESTIONS, NAMES],
    ],
)
def test_questions_above_or_below_the_names(headings, ending, tmp_path):
    table, path = pd.DataFrame([*headings, *ANSWERS]), tmp_path / f"a.{ending}"
    (table.to_csv if ending == "csv" else table.to_excel)(path, index=False, header=False)
    options = {}
    if headings[0] != NAMES:  # Only Qualtrics's layout is known.
        with pytest.raises(DataError) as refusal:
            ss.read(path)
        option, line = re.search(r"(header|start)=(\d+)", str(refusal.value)).groups()
        options = {option: int(line)}
    data = ss.read(path, **options)
    assert data.to_numpy().tolist() == ANSWERS and data.Q1.dtype == np.int64
    assert ss.codebook(data).tidy().label[1] == "How old are you? In years."


@pytest.mark.parametrize(
    "first", ["Don't know,Prefer not to say", "Over 65,More than 200", "old,rich"]
)
def test_an_odd_first_respondent_is_not_taken_for_a_heading(first, tmp_path):
    (tmp_path / "a.csv").write_text(
        "\n".join(["age,income", first, *(f"{n},{n}" for n in range(20))])
    )
    assert len(ss.read(tmp_path / "a.csv")) == 21


def test_a_sheet_with_a_title_empty_rows_and_typed_cells(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Survey\nof 2023"],
        [],
        [None, "ok", " n "],
        [None, True, "1,200"],
        [],
        [None, False, 3],
    ]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(tmp_path / "a.xlsx")
    for options in ({}, {"header": 3}):
        assert ss.read(tmp_path / "a.xlsx", **options).to_dict("list") == {
            "ok": [True, False],
            "n": [1200, 3],
        }


def test_a_cell_that_is_merged_downwards_serves_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["state", "n"], ["Ohio", 1], [None, 2], [None, 3]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    assert ss.read(tmp_path / "a.xlsx").state.fillna("").tolist() == ["Ohio", "Ohio", ""]


def test_a_sas_data_set(root):
    data = ss.read(root / "tests/reference/simulated.sas7bdat")
    pd.testing.assert_frame_equal(data, CLEAN[["zip", "age"]])
    assert ss.codebook(data).tidy().label[1] == "Age in years"


def test_a_labelled_code_beyond_a_scale_is_never_averaged(survey, tmp_path):
    rows = pd.DataFrame(
        {
            "y": survey.y,
            "lr": np.resize(range(1, 10), 400),
            "days": np.resize([*range(1, 31), 88], 400),
        }
    )
    labels = {"lr": {1: "Left", 7: "Right", 8: "Neither", 9: "9. Don't know"}, "days": {88: "None"}}
    pyreadstat.write_sav(rows, path := tmp_path / "a.sav", variable_value_labels=labels)
    for term, word in (("lr", "Neither"), ("days", "None")):
        with pytest.raises(DataError, match=f"mostly numbers, but also holds '{word}'"):
            ss.logit(f"y ~ {term}", ss.read(path))
    assert (
        ss.logit("y ~ lr", ss.read(path, missing=["Neither"])).llf
        == ss.logit("y ~ lr", rows[rows.lr < 8]).llf
    )
    assert "7 = Right" in repr(ss.codebook(ss.read(path)))


def test_waves_whose_scale_was_turned_round_are_refused(tmp_path):
    for name, ends in {"a": ("Agree", "Disagree"), "b": ("Disagree", "Agree")}.items():
        labels = {"q": dict(zip([1, 5], ends, strict=True))}
        pyreadstat.write_sav(
            pd.DataFrame({"q": range(1, 6)}), tmp_path / f"{name}.sav", variable_value_labels=labels
        )
    with pytest.raises(DataError, match="'agree' is 1 in a, but 5 in b"):
        ss.stack({name: ss.read(tmp_path / f"{name}.sav") for name in "ab"})


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "age", "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(DataError, match="stray cells"):
        ss.read(tmp_path / "a.xlsx")
