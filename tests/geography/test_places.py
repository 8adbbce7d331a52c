import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.geography.us.counties import PlaceError


def places(*rows):
    return pd.DataFrame(rows, columns=["county", "state"])


@pytest.mark.parametrize(
    ("county", "state", "code"),
    [
        ("Miami-Dade", "Florida", "12086"),
        (" miami dade county", "FL", "12086"),
        ("Miami-Dade County, Florida", None, "12086"),
        ("Saint Tammany Parish", "la", "22103"),
        ("Dona Ana", "New Mexico", "35013"),
        ("De Kalb", "Georgia", "13089"),
        ("Prince Georges", "MD", "24033"),
        ("Baltimore County", "Maryland", "24005"),
        ("Baltimore city", "Maryland", "24510"),
        ("City of St Louis", "Missouri", "29510"),
        ("James City", "Virginia", "51095"),
        ("Norfolk", "Virginia", "51710"),
        (None, "District of Columbia", "11001"),
        ("Washington", "DC", "11001"),
        ("Capitol Planning Region", "CT", "09110"),
        (1001, None, "01001"),
        (1001.0, "AL", "01001"),
        (86, 12, "12086"),
    ],
)
def test_names_and_codes_become_fips(county, state, code):
    assert ss.fips(places((county, state))).fips.tolist() == [code]


DOUBTFUL = places(
    ("Richmond", "VA"), ("Richmond", "Virginia"), ("Browerd", "Florida"), ("Orange", None),
    ("Cook", "Ilinois"), ("12086", "Texas"), ("Broward", "Florida"), (None, "Texas"),
)  # fmt: skip


def test_doubtful_places_are_all_listed_and_never_guessed():
    with pytest.raises(PlaceError) as caught:
        ss.fips(DOUBTFUL)
    problems = caught.value.problems.set_index("place")
    assert len(problems) == 5
    assert problems.rows["Richmond, Virginia"] == 2
    assert (
        problems.reason["Richmond, Virginia"]
        == "could be Richmond (51159) or Richmond city (51760)"
    )
    assert "Broward (12011)" in problems.reason["Browerd, Florida"]
    assert "Illinois" in problems.reason["Cook, Ilinois"]
    assert "in Florida" in problems.reason["12086, Texas"]


def test_the_user_settles_them_and_the_rest_keep_their_state():
    result = ss.fips(
        DOUBTFUL, settle={"richmond, VA": 51760, "Cook, Ilinois": "17031"}, unmatched="unknown"
    )
    assert result.fips.fillna("").tolist() == ["51760", "51760", "", "", "17031", "", "12011", ""]
    assert result.state.fillna("").tolist()[:5] == [
        "Virginia",
        "Virginia",
        "Florida",
        "",
        "Illinois",
    ]
    with pytest.raises(ss.SurveyStatsError, match="neither a county's FIPS code"):
        ss.fips(DOUBTFUL, settle={"Richmond, Virginia": 51999})


def test_an_existing_fips_column_is_not_overwritten():
    with pytest.raises(ss.SurveyStatsError, match="already have a fips column"):
        ss.fips(DOUBTFUL.assign(fips=1))


def test_every_census_name_gives_its_own_code(shared):
    census = pd.read_csv(shared / "data/census/county_margins.csv", dtype=str).drop_duplicates(
        "fips"
    )
    assert ss.fips(census[["county", "state"]]).fips.tolist() == census.fips.tolist()


def test_a_state_of_one_county_does_not_absorb_other_names():
    with pytest.raises(PlaceError, match="Fairfax, District of Columbia"):
        ss.fips(places(("Fairfax", "DC")))
