"""Stata's records, in each release of the format, against what other programs wrote in them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import survey_stats as ss
from survey_stats.core.errors import DataError

WRITTEN = pd.DataFrame(
    {
        "byte": np.int8([-127, 0, 100]),
        "town": ["Añasco", "", " Ponce "],
        "int": np.int16([-32767, 101, 32740]),
        "day": pd.to_datetime(["2020-02-29", None, "1959-12-31"]),
        "long": np.int32([-2147483647, 32741, 2147483620]),
        "float": np.float32([0.1, np.nan, -2.5]),
        "double": [1e300, 0.1 + 0.2, np.nan],
    }
).add_prefix("a_")


@pytest.mark.parametrize("byteorder", ["little", "big"])
@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_each_type_to_the_ends_of_its_range(version, byteorder, tmp_path):
    WRITTEN.to_stata(
        path := tmp_path / "a.dta",
        version=version,
        byteorder=byteorder,
        write_index=False,
        convert_dates={"a_day": "td"},
    )
    expected = WRITTEN.astype(dict.fromkeys(["a_byte", "a_int", "a_long"], np.int64))
    expected = expected.assign(a_town=["Añasco", None, "Ponce"], a_float=[0.1, np.nan, -2.5])
    pd.testing.assert_frame_equal(ss.read(path), expected, check_exact=True)


@pytest.mark.parametrize("version", [8, 10, 12, 13, 15])
def test_every_missing_value_is_missing(version, tmp_path):
    rows = pd.DataFrame({"n": [1, "a", "z", 4], "x": [0.5, "a", "z", np.nan]})
    missing = {"n": ["a", "z"], "x": ["a", "z"]}
    pyreadstat.write_dta(rows, tmp_path / "a.dta", version=version, missing_user_values=missing)
    expected = [[1, 0.5], [np.nan, np.nan], [np.nan, np.nan], [4, np.nan]]
    np.testing.assert_array_equal(ss.read(tmp_path / "a.dta"), expected)


@pytest.mark.parametrize("version", [6, 7])
def test_the_old_releases_that_r_writes(version):
    """By ``foreign::write.dta(rows, file, version = 6)``, and with 7, which is its default."""
    data = ss.read(Path(__file__).with_name(f"stata{version}.dta"))
    np.testing.assert_array_equal(data[["n", "x"]], [[1, 0.5], [np.nan, np.nan], [2**31 - 2, -3]])
    assert data["town"].tolist() == ["Ponce", "Lares", "Yauco"]
    assert data["kit"].tolist() == ["Yes", "No", "Yes"]


def test_a_long_string_between_other_columns(tmp_path):
    rows = pd.DataFrame({"n": [1, 2], "story": ["flood " * 500 + "end", "dry"], "x": [0.5, 1.5]})
    rows.to_stata(tmp_path / "a.dta", version=118, write_index=False)
    pd.testing.assert_frame_equal(ss.read(tmp_path / "a.dta"), rows)


def test_text_in_another_encoding_is_refused_until_that_is_named(tmp_path):
    path = tmp_path / "a.dta"
    pd.DataFrame({"place": ["cafe"]}).to_stata(path, version=118, write_index=False)
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("cp1252")))
    with pytest.raises(DataError, match="name its encoding"):
        ss.read(path)
    assert ss.read(path, encoding="cp1252")["place"].tolist() == ["café"]


@pytest.mark.parametrize("version", [114, 118])
def test_a_file_that_was_cut_short_is_refused(version, tmp_path):
    pd.DataFrame({"x": np.arange(100.0)}).to_stata(path := tmp_path / "a.dta", version=version)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(DataError, match=r"a\.dta cannot be read"):
        ss.read(path)
