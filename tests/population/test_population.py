import numpy as np
import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.core.errors import PopulationError


@pytest.fixture
def margins():
    areas = [(1001, "Autauga County", "Alabama"), (9001, "Fairfield County", "Connecticut")]
    counts = [
        ("age", "18-44", 30, 10),
        ("age", "45-64", 50, 10),
        ("age", "65+", 20, 20),
        ("sex", "f", 1, 3),
        ("sex", "m", 1, 1),
    ]
    rows = [
        (*area, variable, level, sizes[i])
        for i, area in enumerate(areas)
        for variable, level, *sizes in counts
    ]
    return pd.DataFrame(rows, columns=["fips", "county", "state", "variable", "level", "count"])


@pytest.fixture
def population(margins):
    return ss.Population.from_margins(margins, area="fips", total="age")


def shares(population, variable):
    return (
        population.tidy().query("variable == @variable").groupby("fips").share.agg(list).to_dict()
    )


@pytest.mark.parametrize("kind", [int, float, str, "Int64", "category"])
def test_fips_codes_get_their_zeros_back(kind, margins):
    population = ss.Population.from_margins(
        margins.astype({"fips": kind}), area="fips", total="age"
    )
    assert population.totals.to_dict() == {"01001": 100, "09001": 40}
    assert population.find(1001.0) == population.find("autauga county") == "01001"


def test_where_keeps_areas_and_names_a_misspelling(population):
    assert population.where(state="alabama").names.tolist() == ["Autauga County, Alabama"]
    assert len(population.where("state != 'Alabama'")) == len(population.where(fips=[9001])) == 1
    assert len(population) == 2
    with pytest.raises(PopulationError, match="Did you mean 'Alabama'"):
        population.where(state="Alabma")


def test_margins_are_recoded_by_the_surveys_rules(population):
    recoded = population.recode(
        {
            "years": {"from": "age", "values": {"18-44": 31, "45-64": 55, "65+": 74}},
            "older": {"when": "years > 50"},
            "working": {"from": "age", "missing": ["65+"]},
        }
    )
    assert shares(recoded, "older") == {"01001": [0.3, 0.7], "09001": [0.25, 0.75]}
    assert shares(recoded, "working") == {"01001": [0.375, 0.625], "09001": [0.5, 0.5]}
    assert population.variables == ["age", "sex"]
    with pytest.raises(PopulationError, match="give them apart"):
        population.recode({"old_man": {"when": "age == '65+' & sex == 'm'"}})


def test_a_join_lists_unmatched_areas_from_both_sides(population):
    risk = pd.DataFrame({"code": [1001.0, 9110.0], "risk": [5.0, 7.0]})
    with pytest.raises(PopulationError, match=r"no row for fips '09001'.*unmatched rows are '9110"):
        population.join(risk, on="code")
    assert population.join(risk, on="code", partial=True).areas.risk.isna().tolist() == [
        False,
        True,
    ]


def test_respondents_get_their_areas_attributes_or_their_states_but_no_neighbours():
    areas = pd.DataFrame(
        {"fips": [12086, 12095, 48201], "state": ["Florida", "Florida", "Texas"], "n": 1}
    )
    areas = areas.assign(state_vote=[0.5, 0.5, 0.4], risk=[9, np.nan, 7])
    survey = pd.DataFrame(
        {"fips": [48201, np.nan, 12011, 12086], "state": ["Texas"] + ["Florida"] * 3}
    )
    population = ss.Population.from_cells(areas, area="fips", count="n")
    assert population.attach(survey, "state_vote").state_vote.tolist() == [0.4, 0.5, 0.5, 0.5]
    assert population.attach(survey, "risk").risk.fillna(0).tolist() == [7, 0, 0, 9]
    with pytest.raises(ss.SurveyStatsError, match="no column 'fips' in the survey"):
        population.attach(survey[["state"]], "risk")


def test_areas_are_found_as_people_write_them(population):
    assert population.find("Autauga, AL") == population.find("Autauga") == "01001"
    assert population.where(state="CT").names.index.tolist() == ["09001"]


def test_a_census_rule_cannot_take_a_mean_over_levels(population):
    years = population.recode({"age": {"values": {"18-44": 31, "45-64": 55, "65+": 74}}})
    with pytest.raises(PopulationError, match="over the census's levels"):
        years.recode({"age": {"compute": "scale(age)"}})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: pd.concat([m, m.tail(1)]), "sex = m more than once for fips '09001'"),
        (lambda m: m.assign(count=-666666666), "negative"),
        (lambda m: m.astype({"count": object}).replace({"count": {30: "(X)"}}), r"'\(X\)'"),
        (lambda m: m.assign(year=range(10)), "'year' changes within one fips"),
        (lambda m: m.rename(columns={"level": "levels"}), "Did you mean 'levels'"),
        (lambda m: m.replace({"level": {"65+": "Total:"}}), "count twice"),
        (lambda m: m.replace({"level": {"f": None}}), "lack a variable or a level"),
    ],
)
def test_malformed_margins_are_refused(spoil, message, margins):
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.Population.from_margins(spoil(margins), area="fips", total="age")
