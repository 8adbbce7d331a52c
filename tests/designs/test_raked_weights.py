import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss
from survey_stats.core.errors import DataError, OptionError

MARGINS = {"sex": {"F": 5100, "M": 4900}, "agegrp": {"a": 3000, "b": 4500, "c": 2500}}
SHARES = {"sex": {"F": 51, "M": 49}, "agegrp": {"a": 0.3, "b": 0.45, "c": 0.25}}


@pytest.fixture
def rows(shared):
    return pd.read_csv(shared / "reference/stata18/calibration/data.csv")


def designed(rows):
    return ss.design(rows, weights="d", cluster="psu", strata="stratum")


def shares(raked, name):
    totals = raked.data.groupby(name, observed=True)["raked_weight"].sum()
    return (totals / totals.sum()).tolist()


def test_weights_and_errors_are_statas(shared, rows):
    figures = shared / "reference/stata18/calibration/figures.json"
    stata = json.loads(figures.read_text())["results"]
    raked = ss.calibrate(designed(rows), MARGINS)
    assert_allclose(raked.data["raked_weight"], stata["w_rake"], rtol=1e-6)
    fit = ss.linear("y ~ 1", raked)
    assert fit.params.item() == pytest.approx(stata["rake_mean_y"])
    assert fit.bse.item() == pytest.approx(stata["rake_se_calibrated"], rel=1e-6)
    assert fit.refit(raked.data).bse.item() == pytest.approx(stata["rake_se_fixed_weights"])
    assert "raked_weight" not in rows

    table = raked.margins.tidy()
    assert_allclose(table["after"], [0.51, 0.49, 0.3, 0.45, 0.25])
    assert table["before"][0] == pytest.approx(rows.d[rows.sex == "F"].sum() / rows.d.sum())


def test_every_form_of_margins_gives_the_same_errors(rows):
    long = pd.DataFrame(
        [(name, *pair) for name, own in MARGINS.items() for pair in own.items()],
        columns=["variable", "level", "count"],
    )
    areas = pd.concat([long.assign(town=town, count=long["count"] / 2) for town in "AB"])
    population = ss.Population.from_margins(areas, area="town", total="sex")
    raked = [ss.calibrate(designed(rows), x) for x in (MARGINS, long, population, SHARES)]
    assert_allclose([x.data["raked_weight"].sum() for x in raked], [10_000] * 3 + [rows.d.sum()])
    errors = [ss.linear("y ~ income", survey).bse for survey in raked]
    assert_allclose(errors[1:], [errors[0]] * 3, rtol=1e-6)


@pytest.mark.parametrize("form", ["margins", "cells"])
def test_a_populations_levels_are_listed_in_its_order(form):
    rows = pd.DataFrame({"income": ["High", "Low", "Middle"] * 10})
    table = pd.DataFrame({"town": "A", "income": ["Low", "Middle", "High"], "count": [50, 30, 20]})
    if form == "margins":
        table = table.rename(columns={"income": "level"}).assign(variable="income")
        population = ss.Population.from_margins(table, area="town")
    else:
        population = ss.Population.from_cells(table, area="town", count="count")
    raked = ss.calibrate(rows, population)
    margin = raked.margins.tidy()
    assert margin["level"].tolist() == ["Low", "Middle", "High"]
    assert_allclose(margin["after"], [0.5, 0.3, 0.2])
    assert_allclose(shares(raked, "income"), [0.2, 0.5, 0.3])


def test_a_joint_margin_is_poststratification(rows):
    cells = pd.Series([10, 20, 15, 20, 25, 10], pd.MultiIndex.from_product([["F", "M"], [*"abc"]]))
    raked = ss.calibrate(rows, {("sex", "agegrp"): cells})
    expected = rows.groupby(["sex", "agegrp"]).y.mean() @ cells / 100
    assert ss.linear("y ~ 1", raked).params.item() == pytest.approx(expected)


def test_errors_of_a_subgroup_with_missing_answers_are_the_jackknifes(rows, tmp_path):
    """Raking again without each PSU allows for everything, by another route."""
    rows = rows.assign(y=rows.y.mask(rows.index % 7 == 0), sex=rows.sex.mask(rows.index % 11 == 0))
    for k, (_, unit) in enumerate(rows.groupby(["stratum", "psu"])):
        in_stratum = rows.stratum == unit.stratum.iloc[0]
        rows[f"r{k + 1}"] = rows.d * np.where(in_stratum, 1.25, 1) * ~rows.index.isin(unit.index)
    replicated = ss.design(rows, weights="d", replicates="r*", method="jackknife")
    fits = [
        ss.linear("y ~ 1", ss.recode(ss.calibrate(survey, MARGINS), keep="income > 25"))
        for survey in (designed(rows), replicated)
    ]
    assert fits[0].bse.item() == pytest.approx(fits[1].bse.item(), rel=0.03)
    loaded = ss.load(fits[0].save(tmp_path / "raked.fit"))
    assert_allclose(loaded.average(), fits[0].average())
    assert "missing for 19 of the respondents" in " ".join(str(ss.calibrate(rows, MARGINS)).split())


def test_a_common_sample_still_counts_the_rows_that_were_raked(rows):
    raked = ss.calibrate(designed(rows.assign(y=rows.y.mask(rows.index % 3 == 0))), MARGINS)
    common = ss.common_sample(raked, ["y ~ income"])
    errors = [ss.linear("y ~ income", survey).bse for survey in (raked, common)]
    assert_allclose(*errors)


def test_replicates_are_raked_as_in_r(differenced, r):
    survey = ss.design(differenced, weights="w", replicates="w[0-9]*", method="sdr")
    sizes = {level: 1000 * (k + 1) for k, level in enumerate(sorted(differenced.g.unique()))}
    raked = ss.calibrate(survey, {"g": sizes, "high": {False: 0.4, True: 0.6}})
    errors = ss.logit("answered ~ x + z + g", raked).bse
    in_rs_order = sorted(errors.index, key=lambda name: name.startswith("g"))
    assert_allclose(errors[in_rs_order], r["raked_errors"], rtol=1e-5)


def test_trimmed_weights_keep_their_bounds_and_meet_the_margins(rows):
    raked = ss.calibrate(designed(rows), MARGINS, trim=(0.5, 1.6))
    weights = raked.data["raked_weight"] / 50
    assert_allclose([weights.min(), weights.max(), weights.mean()], [0.5, 1.6, 1])
    assert_allclose(shares(raked, "agegrp"), [0.3, 0.45, 0.25], atol=1e-6)
    with pytest.raises(DataError, match=r"agegrp is still off by .* Widen trim="):
        ss.calibrate(designed(rows), MARGINS, trim=1.2)


def test_a_subpopulation_must_say_whom_the_margins_describe(rows):
    older = ss.recode(designed(rows), keep="income > 25")
    with pytest.raises(OptionError, match="margins_for="):
        ss.calibrate(older, MARGINS)
    everyone = ss.calibrate(older, MARGINS, margins_for="everyone").data
    assert everyone["raked_weight"].sum() == pytest.approx(10_000)
    own = ss.calibrate(older, MARGINS, margins_for="subpopulation").data
    assert own["raked_weight"][own.income > 25].sum() == pytest.approx(10_000)


@pytest.mark.parametrize(
    ("margins", "message"),
    [
        ({"agegrp": {"a": 0.5, "b": 0.5}}, "has no one at 'c', which 37 respondents gave"),
        ({"sex": {"F": 0.5, "M": 0.4, "X": 0.1}}, "No one in the survey has sex at 'X'"),
        ({"sex": {"F": 0.5, "M": 0.4}}, r"adds up to 0\.9"),
        (MARGINS | {"sex": {"F": 510, "M": 490}}, "count different people"),
        ({"sex": {"F": 0.5, "M": 0.5}, "male": {0: 0.2, 1: 0.8}}, "may contradict"),
        ({"sex": {"F": "half", "M": "half"}}, "must have numbers"),
    ],
)
def test_margins_that_cannot_be_met_name_the_cause(rows, margins, message):
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.calibrate(rows, margins)


def test_a_study_rakes_and_shows_the_table(rows, tmp_path):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "study.toml").write_text("""
        title = "Simulated"
        survey.file = "rows.csv"
        models.mean = { kind = "linear", formula = "y ~ 1" }
        report.formats = "md"
        [design]
        weights = "d"
        cluster = "psu"
        strata = "stratum"
        calibrate.margins.sex = { F = 5100, M = 4900 }
        calibrate.margins.agegrp = { a = 3000, b = 4500, c = 2500 }
    """)
    result = ss.run_study(tmp_path / "study.toml", tmp_path / "out")
    expected = ss.linear("y ~ 1", ss.calibrate(designed(rows), MARGINS))
    assert_allclose(result.fits["mean"].bse, expected.bse)
    assert "before and after raking" in result.report.read_text()
