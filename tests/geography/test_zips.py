import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.core.errors import DataError

PARTS = pd.DataFrame(
    [
        ("02134", "25025", 100),
        ("21208", "24005", 90),
        ("21208", "24510", 10),
        ("42223", "21047", 45),
        ("42223", "47125", 55),
    ],
    columns=["ZCTA5", "GEOID", "POPPT"],
)


def test_zips_as_people_write_them():
    written = pd.DataFrame(
        {"zip": ["02134", 2134, 2134.0, "02134-1001", " 021341001", 21341001, "n/a"]}
    )
    found = ss.zip_counties(written, PARTS)
    assert found.fips.tolist()[:6] == ["25025"] * 6 and pd.isna(found.fips[6])
    assert set(found.state[:6]) == {"Massachusetts"}


def test_a_split_zip_is_settled_by_its_people_or_by_the_state_but_never_guessed():
    rows = pd.DataFrame({"zip": [21208, 42223, 42223, 99999], "state": ["MD", "KY", None, "Ohio"]})
    found = ss.zip_counties(rows, PARTS)
    assert found.fips.fillna("").tolist() == ["24005", "21047", "", ""]
    assert found.state.fillna("").tolist() == ["Maryland", "Kentucky", "", "Ohio"]
    assert pd.isna(ss.zip_counties(rows, PARTS, least=0.95).fips[0])
    assert "1 rows have no county, as their ZIP code has no county with 80%" in " ".join(
        ss.sample_flow(found).summary().notes
    )


def test_a_zip_outside_its_state():
    rows = pd.DataFrame({"zip": ["02134"], "state": ["Texas"]})
    with pytest.raises(DataError, match="02134 is in Massachusetts, not Texas"):
        ss.zip_counties(rows, PARTS)
    found = ss.zip_counties(rows, PARTS, mismatched="unknown")
    assert pd.isna(found.fips[0]) and found.state[0] == "Texas"


def test_zips_fill_only_the_counties_that_names_left_open():
    rows = pd.DataFrame({"zip": 21208, "state": "MD", "county": ["Baltimore", "Baltimore city"]})
    found = ss.zip_counties(ss.fips(rows, unmatched="unknown"), PARTS)
    assert found.fips.tolist() == ["24005", "24510"]


def test_the_census_crosswalk_and_its_old_codes(shared):
    crosswalk = ss.read(shared / "data/census/zcta_county_2010.csv")
    found = ss.zip_counties(pd.DataFrame({"zip": ["33139", "57770", "99554", "24523"]}), crosswalk)
    assert found.fips.tolist() == ["12086", "46102", "02158", "51019"]
