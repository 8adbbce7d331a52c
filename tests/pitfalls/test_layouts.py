import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import survey_stats as ss
from survey_stats.core.errors import DataError

SHEETS = {
    "Instructions": (9, "Instructions for Using Data"),
    "Codebook": (309, "Variable"),
    "Core Survey": (7604, "state"),
    "Coastal Flooding": (507, "id"),
    "Earthquake": (502, "id"),
    "Hurricane": (501, "id"),
    "Radiological Emergency": (505, "id"),
    "Riverine Flooding": (505, "id"),
    "Wildfire": (509, "id"),
}
ROWS = "".join(f"{i},{20 + i},{'Yes' if i % 2 else 'No'}\n" for i in range(1, 21))


@pytest.mark.parametrize("sheet", SHEETS)
def test_every_sheet_of_femas_workbook(sheet, shared):
    path = shared / "data/nhs/nhs2023_workbook.xlsx"
    data, (rows, first) = ss.read(path, sheet=sheet), SHEETS[sheet]
    assert len(data) == rows and data.columns[0].startswith(first)
    if sheet == "Codebook":
        assert {"Hurricane", "Additional Details"} <= set(data.columns)
    elif sheet != "Instructions":
        book = openpyxl.load_workbook(path, read_only=True)
        [names] = book[sheet].iter_rows(min_row=2, max_row=2, values_only=True)
        book.close()
        assert list(data.columns) == [name.strip() for name in names]


def test_femas_layout_when_an_answer_is_its_columns_name(typed):
    text = "Who are you?,Your weight,Which sample?\nid,hazard_weight,sample\n1,0.5,sample\n2,1,b\n"
    assert ss.read(typed(text)).to_dict("list") == {
        "id": [1, 2],
        "hazard_weight": [0.5, 1],
        "sample": ["sample", "b"],
    }


@pytest.mark.parametrize("name", ["anes2020", "nhanes2"])
def test_the_stata_files_have_the_rows_and_names_that_pandas_finds(name, shared):
    path = shared / f"data/surveys/{name}.dta"
    data, expected = ss.read(path), pd.read_stata(path, convert_categoricals=False)
    assert (len(data), list(data.columns)) == (len(expected), list(expected.columns))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("unusual_first_row.csv", (300, 5)),
        ("surveymonkey_ticks.csv", (60, 7)),
        ("surveymonkey_grid.csv", (60, 29)),
        ("kobo_tags.csv", (60, 4)),
        ("redcap_repeats.csv", (60, 5)),
        ("last_answer_total.csv", (60, 3)),
    ],
)
def test_every_row_and_column_is_there_once(name, shape, inputs):
    data = ss.read(inputs / name)
    assert data.shape == shape and data.columns.is_unique
    assert not data.columns.str.startswith("Unnamed").any()


def test_an_unusual_first_respondent_is_a_respondent(typed):
    text = "job,home,faith\nLighthouse keeper,A house boat,Old Norse ways\n"
    assert len(ss.read(typed(text + "Clerk,Flat,None\nNurse,House,Other\n" * 15))) == 31


def test_surveymonkeys_columns_are_known_by_question_and_item(inputs, tmp_path):
    assert ss.read(inputs / "surveymonkey_grid.csv").columns[6] == "How worried are you? - Hazard 2"
    rows = [
        ["RespondentID", "CollectorID", "Pets?", None, "Age?"],
        [None, None, "Cat", "Other (please specify)", "Open-Ended Response"],
        [1, 7, "Cat", None, 30],
        [2, 7, None, "A goat", 41],
    ]
    pd.DataFrame(rows).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    data = ss.read(tmp_path / "a.xlsx")
    assert list(data.columns[2:]) == ["Pets? - Cat", "Pets? - Other (please specify)", "Age?"]
    assert data["Age?"].tolist() == [30, 41]


def test_kobos_tags_are_set_aside_and_the_summary_says_so(inputs, typed):
    assert ss.read(inputs / "kobo_tags.csv").age.dtype == np.int64
    data = ss.read(typed("_id,age,y\n,#age +years,\n" + ROWS))
    assert "headings from KoboToolbox" in ss.logit("y ~ age", data).summary().small_print
    assert len(ss.read(typed("id,age,y\n,#blessed,\n" + ROWS))) == 21


def test_a_repeated_name_is_told_apart_and_never_picked_unasked(typed):
    data = ss.read(typed("Timestamp,Why?,Why?\n" + ROWS))
    assert list(data.columns) == ["Timestamp", "Why? (1)", "Why? (2)"]
    with pytest.raises(ss.SurveyStatsError, match=r"Did you mean 'Why\? \(\d\)'"):
        ss.logit("`Why?` ~ 1", data)


@pytest.mark.parametrize("answer", ["Totally agree", "Total blindness", "Average", "All"])
def test_a_last_answer_is_no_row_of_totals(answer, typed):
    assert len(ss.read(typed("grade,age,y\n" + ROWS + f"{answer},33,No\n"))) == 21


def test_a_row_that_may_be_totals_can_be_kept_or_left_out(typed):
    path = typed("grade,age,y\n" + ROWS + "Total,33,No\n")
    with pytest.raises(DataError, match=r"end=21.*end=22"):
        ss.read(path)
    assert [len(ss.read(path, end=line)) for line in (21, 22)] == [20, 21]


def test_ticks_in_one_cell_are_counted(inputs):
    data = ss.read(inputs / "ticks_in_one_cell.csv")
    assert ss.recode(data, {"n": {"count_of": ["supplies"]}}).n.sum() == 120


def test_ticks_in_one_cell_beside_none_and_dont_know():
    cells = ["TV, Radio", "Radio", "None", "Don't know", None, "TV, None"]
    data = pd.DataFrame({"heard": cells})
    with pytest.raises(DataError, match="separator="):
        ss.recode(data, {"n": {"count_of": "heard"}})
    with pytest.raises(DataError, match="dont_know="):
        ss.recode(data, {"n": {"count_of": "heard", "separator": ","}})
    keys = {"separator": ",", "none": "None", "dont_know": "Don't know"}
    rules = {"n": {"count_of": "heard", **keys}, "tv": {"any_of": "heard", "ticked": "TV", **keys}}
    made = ss.recode(data, rules).fillna({"n": -1, "tv": -1})
    assert (made.n.tolist(), made.tv.tolist()) == ([2, 1, 0, -1, -1, -1], [1, 0, 0, -1, -1, -1])


def test_lists_of_codes_stay_text(inputs, typed):
    assert "1,3" in set(ss.read(inputs / "ticked_codes.tsv").sources)
    path = typed('id,codes\n1,1\n2,2\n3,"1,100"\n4,100\n')
    assert ss.recode(ss.read(path), {"n": {"count_of": "codes"}}).n.tolist() == [1, 1, 2, 1]
    assert ss.read(path, decimal=".").codes[2] == 1100
    european = ss.read(typed("weight;codes\n0,85;1\n1,20;2,4\n"))
    assert european.to_dict("list") == {"weight": [0.85, 1.2], "codes": ["1", "2,4"]}


def test_numbers_stay_numbers_until_they_are_used_as_places(inputs, typed):
    assert ss.read(inputs / "rent_by_zip.csv").median_rent_zip[0] == 600
    data = ss.read(typed("zip,fips\n8001,1001\n1201,12086\n"))
    assert data.zip.tolist() == [8001, 1201]
    assert ss.fips(data[["fips"]], county="fips", state=None).fips.tolist() == ["01001", "12086"]


def test_a_date_beyond_the_calendar_loses_no_row(inputs, tmp_path):
    assert len(ss.read(inputs / "far_date.sav")) == 60
    rows = pd.DataFrame({"far": [0, 2e9], "near": [0, 366.0]})
    pyreadstat.write_dta(rows, tmp_path / "a.dta", variable_format=dict.fromkeys(rows, "%td"))
    data = ss.read(tmp_path / "a.dta")
    assert data.far.tolist() == [0, 2e9] and data.near[1] == pd.Timestamp("1961-01-01")


def test_nor_does_a_huge_duration(tmp_path):
    book = openpyxl.Workbook()
    for row in [["id", "took"], *([i, 1e12 if i == 5 else 0.01] for i in range(60))]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 2).number_format = "[h]:mm:ss"
    book.save(tmp_path / "a.xlsx")
    assert ss.read(tmp_path / "a.xlsx").id.tolist() == list(range(60))


@pytest.mark.parametrize(("name", "version"), [("h224.ssp", 5), ("H224.SSP", 8)])
def test_a_sas_transport_file_by_its_other_ending(name, version, tmp_path):
    rows = pd.DataFrame({"AGE": [30, 41]})
    pyreadstat.write_xport(rows, tmp_path / name, file_format_version=version)
    pd.testing.assert_frame_equal(ss.read(tmp_path / name), rows)
