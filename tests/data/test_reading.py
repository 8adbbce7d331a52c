import ast
import re

import numpy as np
import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.core.errors import DataError

CLEAN = 'zip,age,income,plan\n02134,41,1200.5,None\n33101,,35000,"Kit, radio"\n70112,67,8.25,NA\n'
EXPECTED = {
    "zip": ["02134", "33101", "70112"],
    "age": [41, np.nan, 67],
    "income": [1200.5, 35000, 8.25],
    "plan": ["None", "Kit, radio", "NA"],
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "survey.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ss.read(path, **options)

    return write_and_read


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Household survey\n\n" + CLEAN,
    "padded title": "Household survey,,,\nExported,2023,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n33101", "\n\n,,,\n  \n33101") + ",,,\n\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", ", ").replace(",  radio", ", radio").replace("None", "None "),
    "thousands": CLEAN.replace("35000", '"35,000"'),
    "missing as NA": CLEAN.replace("33101,,", "33101,NA,"),
    "missing as a dot": CLEAN.replace("33101,,", "33101,.,"),
    "semicolons": "sep=;\nzip;age;income;plan\n02134;41;1.200,5;None\n33101;;35.000;Kit, "
    "radio\n70112;67;8,25;NA\n",
    "tabs": "zip\tage\tincome\tplan\n02134\t41\t1200.5\tNone\n33101\t\t35000\tKit, "
    "radio\n70112\t67\t8.25\tNA\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(form, read):
    pd.testing.assert_frame_equal(read(SAVED_AS[form]), pd.DataFrame(EXPECTED))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1.234;x\n2;y\n", r"'a' holds '1.234'. Give decimal="),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 .* has 3 fields"),
        ("a,b\n1,2\n3,4\nSource: FEMA\n", "Line 4 .*Source: FEMA"),
        ('a,b\n1,x\n2,"y\n3,z\n', "never closed"),
        ("a,b\n1,2,3\n4,5,6\n", "more values than line 1 has names"),
        ("1,2\n3,4\n", "no column names"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "row of totals"),
        ("a,b\n", "no rows"),
        ("", "no table"),
        ("county\nDoña Ana\n".encode("cp1252"), "encoding="),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding="),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(content, message, read):
    with pytest.raises(DataError, match=message):
        read(content)


def test_options_settle_what_is_doubtful(read):
    assert read("a;b\n1.234;x\n", decimal=",").a.tolist() == [1234]
    assert read("a;b\n1.234;x\n", decimal=".").a.tolist() == [1.234]
    assert read("county\nDoña Ana\n".encode("cp1252"), encoding="cp1252").county[0] == "Doña Ana"
    assert list(read("How old?,Where?\nage,place\n1,x\n", header=2).columns) == ["age", "place"]


def test_declared_answers_are_missing_and_leave_numbers_as_numbers(read):
    data = read(
        "age,k,plan\n40,99,don’t know\nRefused,2,Kit\n99,1,Kit\n",
        missing={"age": "Refused", "k": [99], "plan": ["Don't know"]},
    )
    expected = pd.DataFrame(
        {"age": [40, np.nan, 99], "k": [np.nan, 2, 1], "plan": [np.nan, "Kit", "Kit"]}
    )
    pd.testing.assert_frame_equal(data, expected)
    with pytest.raises(DataError, match="Did you mean 'age'"):
        read(CLEAN, missing={"agee": [99]})


def test_rs_unquoted_na_is_missing_and_its_quoted_na_is_an_answer(read):
    data = read('"","region","ok"\n"1","NA",TRUE\n"2",NA,NA\n"3","EU",FALSE\n')
    assert data.region.isna().tolist() == [False, True, False]
    assert data.ok.tolist() == [True, pd.NA, False]


def test_lists_and_long_ids_are_not_turned_into_numbers(read):
    data = read('boxes,id\n"1,3",12345678901234567891\n2,12345678901234567892\n')
    assert data.to_dict("list") == {
        "boxes": ["1,3", "2"],
        "id": ["12345678901234567891", "12345678901234567892"],
    }


def test_a_wrong_path_gets_a_suggestion(read, tmp_path):
    read(CLEAN)
    with pytest.raises(DataError, match=r"Did you mean 'survey\.csv'"):
        ss.read(tmp_path / "survy.csv")


def test_the_fema_survey_reads_as_pandas_reads_it(shared):
    path = shared / "data/nhs/nhs2023.csv"
    pd.testing.assert_frame_equal(
        ss.read(path), pd.read_csv(path, keep_default_na=False, na_values=[""])
    )


ROWS = "".join(f"{i},fine,{20 + i % 7},{'Yes' if i % 2 else 'No'}\n" for i in range(30))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "id,note,age,y\n"
            + ROWS.replace("3,fine", '3,"Be ready', 1).replace("9,fine", '9,rain of 12"', 1),
            "swallows the next 6 rows",
        ),
        (
            "id,note,age,y\n" + ROWS + "Total,,685,\nSource: our survey,,,\n",
            "row of totals: 'Total'.*end=31",
        ),
        ("id,note,age,y\n" + ROWS + "Average,,22.8,\n", "row of totals"),
        ("id,note,age,y\n" + ROWS + ",,685,\n", "totals: '685'"),
        (ROWS, "no column names"),
    ],
)
def test_rows_that_would_be_lost_or_invented_are_refused(content, message, read):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("head", "options"),
    [
        ("Household survey, March 2023\nid,note,age,y\n", {}),
        ("Household survey, Florida, all adults, March 2023\nid,note,age,y\n", {"header": 2}),
        ("id,note,age,y\n,Open-Ended Response,Response,Response\n", {}),
        ("id,note,age,y\n,,,\n", {"start": 3}),
        ("x\n" * 300 + "id,note,age,y\n", {"header": 301}),
    ],
)
def test_other_lines_around_the_names_are_neither_rows_nor_labels(head, options, read):
    data = read(head + ROWS, **options)
    pd.testing.assert_frame_equal(data, read("id,note,age,y\n" + ROWS))
    assert set(ss.codebook(data).tidy().label) == {""}


def test_a_first_row_that_may_describe_the_columns_is_asked_about(read):
    text = "id,note,age,y\nnot given,my own words,of age,not telling\n" + ROWS
    with pytest.raises(DataError, match=r"start=3.*start=2"):
        read(text)
    assert len(read(text, start=2)) == 31
    assert "Line 2 of survey.csv is set aside" in repr(ss.sample_flow(read(text, start=3)))


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a,b\n1,2\n3,4\nSource: FEMA\n", 2),
        ("a,b\n1,2\nWave two, March, by phone\n3,4\n", 2),
        ('a,b\n1,x\n2,"y\n3,z\n', 3),
        ("id,note,age,y\n" + ROWS.replace("3,f", '3,"f', 1).replace("9,fine", '9,12"', 1), 30),
        ("id,note,age,y\n" + ROWS + "Total,,685,\nSource: our survey,,,\n", 30),
        ("a;b\n1.234;x\n2;y\n", 2),
    ],
)
def test_the_first_option_that_a_refusal_names_settles_it(content, rows, read):
    with pytest.raises(DataError) as refusal:
        read(content)
    option, value = re.search(r"(\w+)=(\[.*?\]|'.'|\w+)", str(refusal.value)).groups()
    assert len(read(content, **{option: ast.literal_eval(value)})) == rows


def test_a_file_without_names_or_with_too_few(read):
    assert list(read(ROWS, header=0).columns) == ["V1", "V2", "V3", "V4"]
    assert len(read(ROWS, header=0, names=list("abcd"))) == 30
    assert read("a,b\n1,2,3\n4,5,6\n", names=["row", "a", "b"]).b.tolist() == [3, 6]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (["0", "-7", "12"], [0, -7, 12]),
        (["0.5", "", "1e-3"], [0.5, np.nan, 0.001]),
        (["+1", "2.", ".5"], [1, 2, 0.5]),
        (["02134", "33101", "0"], ["02134", "33101", "0"]),
        (["1234567890123456", "1", "2"], ["1234567890123456", "1", "2"]),
        (["1-2", "3", "4"], ["1-2", "3", "4"]),
        (["1e", "inf", "0x1F"], ["1e", "inf", "0x1F"]),
    ],
)
def test_only_bare_numerals_are_read_as_numbers(tmp_path, fields, expected):
    file = tmp_path / "rows.csv"
    file.write_text("name,value\n" + "".join(f"row,{field}\n" for field in fields))
    np.testing.assert_array_equal(ss.read(file)["value"].tolist(), expected)


def _two_blocks(tmp_path, last: str, first: str = "1,7,Yes"):
    """A file that is large enough to be parsed in two halves."""
    (path := tmp_path / "large.csv").write_text(
        "\n".join(["n,zip,kit", first, *["2,33101,No"] * 110_000, last, ""])
    )
    return path


def test_a_late_row_settles_the_type_of_its_whole_column(tmp_path):
    data = ss.read(_two_blocks(tmp_path, "0.5,02134, No "))
    assert data.iloc[[0, 1, -1]].to_dict("list") == {
        "n": [1, 2, 0.5],
        "zip": ["7", "33101", "02134"],
        "kit": ["Yes", "No", "No"],
    }


@pytest.mark.parametrize(
    ("first", "last", "message"),
    [
        ("1,7,Yes", "1,7", "Line 110003 of"),
        ("1,7,Sí", "1,7,Yes,No", "Line 110003 of"),
        ('1,7,"Yes', "1,7,No", "never closed"),
    ],
)
def test_a_fault_in_a_large_file_is_placed(first, last, message, tmp_path):
    with pytest.raises(DataError, match=message):
        ss.read(_two_blocks(tmp_path, last, first))
