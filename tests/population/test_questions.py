import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import survey_stats as ss
from survey_stats.core.errors import OptionError, PopulationError


@pytest.fixture(scope="module")
def estimates(towns, town_fit):
    scenarios = {"More": {"told": ss.shift(0.2)}, "Same": {"told": ss.shift(0)}}
    return ss.simulate(town_fit, towns[1], by="age", scenarios=scenarios)


@pytest.mark.parametrize("model", [ss.logit, ss.probit])
@pytest.mark.parametrize(
    ("change", "target"), [(0.6, 0.6), (ss.shift(-0.1), 0.25), (ss.shift(0.9), 1)]
)
def test_a_scenario_shifts_the_log_odds_until_it_reaches_its_share(model, change, target, towns):
    fit = model("y ~ age + told", towns[0])
    cells = pd.DataFrame(
        {"town": "A", "age": ["old", "young"] * 2, "told": [1, 1, 0, 0], "n": [30, 5, 30, 35]}
    )
    ages, rates = np.array([0.6, 0.4]), special.logit([30 / 60, 5 / 40])
    tilt = (
        50
        if target == 1
        else optimize.brentq(lambda t: ages @ special.expit(rates + t) - target, -9, 9)
    )
    weights = np.concatenate(
        [ages * special.expit(rates + tilt), ages * special.expit(-rates - tilt)]
    )
    found = ss.simulate(
        fit,
        ss.Population.from_cells(cells, area="town", count="n"),
        scenarios={"S": {"told": change}},
        area_sd=0,
        draws=30,
    )
    assert_allclose(
        found.scenario("S")["A"], fit.probability_draws(cells, draws=30) @ weights, atol=1e-4
    )
    row = found.changes().tidy().iloc[0]
    assert [row.told_baseline, row.told_scenario] == pytest.approx([0.35, target], abs=1e-4)


def test_changes_are_on_the_same_draws_and_are_worded_as_association(estimates):
    table = estimates.changes().tidy().set_index(["scenario", "town"])
    assert_allclose(table.loc["Same", ["change_low", "change_high"]], 0, atol=1e-4)
    assert (table.loc["More"].change_error < table.loc["More"].std_error / 2).all()
    text = estimates.changes(["T00"]).summary()
    assert "not proof" in " ".join(text.notes)
    assert f"{table.told_baseline['More', 'T00']:.0%} to" in text.text()


def test_shares_fix_a_predictor_in_the_baseline(towns, town_fit):
    fixed = ss.simulate(town_fit, towns[1], shares={"told": 1}, area_sd=0, draws=20)
    p = town_fit.probability_draws(pd.DataFrame({"age": ["old", "young"], "told": 1}), draws=20)
    assert_allclose(fixed.draws, p @ np.array([towns[2].old, 1 - towns[2].old]), atol=1e-4)


def test_subgroups_add_up_to_their_area(estimates, towns):
    old, young = (estimates.subgroup(level).draws for level in ("old", "young"))
    share = towns[2].old.to_numpy()
    assert_allclose(old * share + young * (1 - share), estimates.draws, atol=1e-5)
    assert_allclose(estimates.subgroups().tidy().query("age == 'old'")["size"], share, atol=1e-5)


def test_regions_are_summed_draw_by_draw(estimates, towns):
    adults, draws = towns[2].adults.to_numpy(), estimates.draws.to_numpy()
    assert_allclose(
        estimates.sum_to("state")["West"], np.average(draws[:, 20:], 1, adults[20:]), atol=1e-5
    )
    pair = estimates.sum_to({"Pair": ["T01", "T30"]})
    assert_allclose(pair["Pair"], np.average(draws[:, [1, 30]], 1, adults[[1, 30]]), atol=1e-5)
    counts = estimates.sum_to().counts().tidy().set_index("has_event")
    assert counts.conf_high[False] == pytest.approx(
        np.quantile((1 - draws) @ adults, 0.975), rel=1e-5
    )


def test_a_conditional_share_is_a_ratio_of_sums(towns):
    survey, population, _ = towns
    fit = ss.biprobit("y ~ age", "told ~ age", survey)
    given, both, told = (
        ss.simulate(fit, population, outcome=x, area_sd=0, draws=20).sum_to().draws
        for x in ("y | told", "y & told", "told")
    )
    assert_allclose(given, both / told, rtol=1e-6)


def test_thresholds_ranks_and_differences(estimates):
    draws, some = estimates.draws, ["T03", "T04", "T39"]
    assert_allclose(estimates.below(0.5).tidy().probability, (draws < 0.5).mean())
    ranks, expected = estimates.ranks(some).tidy(), stats.rankdata(draws[some], axis=1)
    assert_allclose(ranks["rank"], np.median(expected, axis=0))
    assert_allclose(ranks.lowest, (expected == 1).mean(axis=0))
    gap, row = draws.T03 - draws.T04, estimates.differences(some).tidy().iloc[0]
    assert [row.conf_low, row.higher] == pytest.approx([gap.quantile(0.025), (gap > 0).mean()])


def test_the_surveys_own_figure_needs_ten_respondents(towns):
    survey = towns[0].drop(range(9, 300)).drop(range(310, 600))
    direct = ss.simulate(ss.logit("y ~ age", survey), towns[1]).direct
    assert np.isnan(direct.T00) and survey.y[survey.town == "T01"].mean() == direct.T01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenarios": {"S": {"tolds": 0.4}}}, "Did you mean 'told'"),
        ({"scenarios": {"S": {"told": 48}}}, "from 0 to 1"),
        ({"scenarios": {"S": {"age": 0.4}}}, "not yes/no"),
        ({"scenarios": {"told": 0.4}}, "is like"),
        ({"by": "state"}, "not a variable within the areas"),
    ],
)
def test_bad_questions(options, message, towns, town_fit):
    with pytest.raises((OptionError, PopulationError), match=message):
        ss.simulate(town_fit, towns[1], **options)


def test_the_papers_monte_carlo_is_binomial_around_the_share_above_the_cut(towns, town_fit):
    town, old = towns[1].where(town="T05"), towns[2].old[5]
    cells = pd.DataFrame({"age": ["old", "young"] * 2, "told": [1, 1, 0, 0]})
    weights, p = np.outer([0.43, 0.57], [old, 1 - old]).ravel(), town_fit.predict(cells)
    found = ss.monte_carlo(town_fit, town, shares={"told": 0.43}, replicates=4000)
    share = weights @ (p > 0.5)
    assert found.replicates.T05.mean() == pytest.approx(share, abs=0.001)
    assert found.replicates.T05.std() == pytest.approx(
        np.sqrt(share * (1 - share) / 1000), rel=0.05
    )
    assert "not a confidence interval" in " ".join(found.summary().notes)
    uncut = ss.monte_carlo(town_fit, town, shares={"told": 0.43}, cut=None)
    assert uncut.tidy().estimate[0] == pytest.approx(weights @ p, abs=0.001)


def test_a_normal_margin(survey):
    fit = ss.logit("y ~ age", survey)
    town = ss.Population.from_cells(pd.DataFrame({"town": ["A"], "n": 1}), area="town", count="n")
    found = ss.monte_carlo(fit, town, normal={"age": (45, 12)}).tidy().estimate[0]
    assert found == pytest.approx(
        stats.norm.sf(-fit.params.iloc[0] / fit.params.age, 45, 12), abs=0.015
    )


def test_an_empty_subgroup_has_no_figures(town_fit):
    cells = pd.DataFrame(
        {"town": list("AABBCC"), "age": ["old", "young"] * 3, "n": [0, 1, 1, 1, 1, 1]}
    )
    areas = ss.Population.from_cells(cells, area="town", count="n")
    old = ss.simulate(town_fit, areas, by="age", area_sd=0.3, draws=50).subgroup("old")
    assert old.ranks().tidy().lowest.isna().tolist() == [True, False, False]
    assert old.differences(list("ABC")).tidy().higher.isna().tolist() == [True, True, False]
    assert "nan" not in repr(old.below(0.5)) and "n" not in old.tidy()
