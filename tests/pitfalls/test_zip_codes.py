import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.core.errors import DataError

PARTS = pd.DataFrame(
    {
        "zip": [606, 60601, 60601, 60602, 60540],
        "county": [72093, 17031, 17043, 17031, 17043],
        "population": [6000, 9000, 1000, 81000, 500],
    }
)
PEOPLE = pd.DataFrame({"zip": [60601, 60540]})


@pytest.mark.parametrize(("new", "old"), [("46102", "46113"), ("02158", "02270")])
def test_a_renamed_county_keeps_its_respondents(new, old, survey):
    cells = pd.DataFrame({"fips": [old, f"{old[:2]}013"], "people": [900, 800]})
    population = ss.Population.from_cells(cells, area="fips", count="people")
    fit = ss.logit("y ~ 1", survey.assign(fips=[new, f"{old[:2]}013"] * 200))
    assert ss.simulate(fit, population, draws=20).tidy().respondents.tolist() == [200, 200]


@pytest.mark.parametrize("prefixes", [[606, 605, 331], ["606", "021", None]])
def test_zip_prefixes_are_refused(prefixes):
    with pytest.raises(DataError, match="three-digit ZIP prefixes"):
        ss.zip_counties(pd.DataFrame({"zip": prefixes}), PARTS)


def test_three_digits_are_in_puerto_rico_only_if_the_state_says_so():
    people = pd.DataFrame({"zip": [606, 606, 60602, 60540], "state": ["PR", None, "IL", None]})
    found = ss.zip_counties(people, PARTS)
    assert found.fips.fillna("").tolist() == ["72093", "", "17031", "17043"]
    assert "only three digits" in repr(ss.sample_flow(found))


@pytest.mark.parametrize(("name", "whole"), [("RES_RATIO", 1), ("share", 100)])
def test_shares_of_counties_are_refused(name, whole):
    def shares_of(key):
        shares = whole * PARTS.population / PARTS.groupby(key).population.transform("sum")
        return PARTS[["county", "zip"]].assign(**{name: shares})

    with pytest.raises(DataError, match="shares of each county"):
        ss.zip_counties(PEOPLE, shares_of("county"))
    assert ss.zip_counties(PEOPLE, shares_of("zip")).fips.tolist() == ["17031", "17043"]


@pytest.mark.parametrize("names", ["GEOID_ZCTA5_20|GEOID_COUNTY_20", "zcta5|geoid"])
def test_a_crosswalk_of_land_areas_lacks_people(names, typed):
    path = typed(f"{names}|AREALAND_PART\n60601|17031|900\n|17031|5\n")
    with pytest.raises(DataError, match="lacks people"):
        ss.zip_counties(PEOPLE, ss.read(path))


@pytest.mark.parametrize("count", ["pop20", "hus20"])
def test_a_geocorr_file_is_read(count, typed):
    text = (
        f'"zcta","county","{count}","afact"\n'
        '"ZIP census tabulation area","County code","Total","zcta-to-county allocation factor"\n'
        '" ","17031",12,1\n"60601","17031",9000,0.9\n"60601","17043",1000,0.1\n'
        '"60540","17043",500,1\n'
    )
    assert ss.zip_counties(PEOPLE, ss.read(typed(text))).fips.tolist() == ["17031", "17043"]
