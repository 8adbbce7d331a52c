import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import survey_stats as ss
from survey_stats.core import parallel
from survey_stats.core.errors import LimitError, OptionError, PopulationError
from survey_stats.models.links import PROBIT
from survey_stats.population import kernels


@pytest.fixture
def cells():
    rng = np.random.default_rng(1)
    table = pd.MultiIndex.from_product(
        [range(1, 41), ["north", "south", "west"], [20, 50, 80]], names=["site", "g", "age"]
    ).to_frame(index=False)
    return table.assign(x=rng.normal(size=41)[table.site], n=rng.integers(0, 100, len(table)))


def by_brute_force(fit, cells, area, **options):
    weighted = pd.DataFrame(fit.probability_draws(cells, **options).T * cells.n.to_numpy()[:, None])
    return weighted.groupby(cells[area].to_numpy()).sum().div(cells.groupby(area).n.sum(), axis=0).T


@pytest.mark.parametrize("model", [ss.logit, ss.probit])
@pytest.mark.parametrize("terms", ["1", "x", "g + ns(age, 2)", "g + age + x", "g * x + age"])
def test_shares_are_weighted_means_of_the_fits_probabilities(model, terms, survey, cells):
    fit = model(f"y ~ {terms}", survey)
    estimates = ss.simulate(
        fit, ss.Population.from_cells(cells, area="site", count="n"), draws=50, seed=2, area_sd=0
    )
    assert_allclose(
        estimates.draws, by_brute_force(fit, cells, "site", draws=50, seed=2), atol=1e-10
    )


@pytest.mark.parametrize("groups", ["(1 | site) + (1 | g)", "(1 | site / g)"])
def test_group_terms_on_cells_and_on_areas(groups, survey, cells):
    sites = ss.Population.from_cells(cells, area="site", count="n")
    fit = ss.bayes.probit(f"y ~ age + {groups}", survey, population=sites, seed=1)
    estimates = ss.simulate(fit, sites, draws=50, seed=2)
    assert_allclose(
        estimates.draws, by_brute_force(fit, cells, "site", draws=50, seed=2), atol=1e-10
    )
    assert estimates.tidy().respondents.tolist() == [20] * 20 + [0] * 20


def test_margins_are_multiplied_and_a_derived_variable_stays_with_its_source(survey):
    fit = ss.logit("y ~ g + age + old", survey.assign(old=survey.age > 60))
    rows = [
        ("g", "north", 1),
        ("g", "West ", 3),
        ("age", 30, 600),
        ("age", 70, 400),
        ("pets", "cat", 1),
    ]
    margins = pd.DataFrame(rows, columns=["variable", "level", "count"]).assign(town="A")
    population = ss.Population.from_margins(margins, area="town").recode(
        {"old": {"when": "age > 60"}}
    )
    joint = pd.DataFrame(
        {"g": ["north", "west"] * 2, "age": [30, 30, 70, 70], "n": [15, 45, 10, 30], "town": "A"}
    )
    expected = by_brute_force(fit, joint.assign(old=joint.age > 60), "town", draws=20)
    assert_allclose(ss.simulate(fit, population, draws=20, area_sd=0).draws, expected)


@pytest.mark.parametrize("model", [ss.logit, ss.probit])
@pytest.mark.parametrize("terms", ["1", "x"])
def test_area_sd_is_an_independent_shift_in_log_odds(model, terms, survey, cells):
    fit, population = (
        model(f"y ~ {terms}", survey),
        ss.Population.from_cells(cells, area="site", count="n"),
    )
    spread, none = (
        special.logit(ss.simulate(fit, population, area_sd=sd).draws) for sd in (0.5, 0)
    )
    shifts = (spread - none).to_numpy()
    assert stats.kstest(shifts.ravel(), stats.norm(0, 0.5).cdf).pvalue > 0.01
    assert shifts.mean(axis=1).std() == pytest.approx(0.5 / np.sqrt(40), rel=0.1)


def test_counties_without_respondents_get_independent_fresh_effects(multilevel):
    draws = multilevel.uncertainty.draws(4000, multilevel.spec.own_seed(1))
    sd = multilevel.spec.equations[0].split(draws).sd
    places = pd.DataFrame({"fips": ["96001", "96003", "97001"], "state": ["New", "New", "Newer"]})
    people = places.assign(experience="No", informed="No", income="Under $1,000")
    a, b, c = special.logit(multilevel.probability_draws(people, draws=4000, seed=1)).T
    assert stats.kstest((a - b) / np.sqrt(2 * sd[:, 1] ** 2), "norm").pvalue > 0.01
    assert stats.kstest((a - c) / np.sqrt(2 * np.sum(sd**2, axis=1)), "norm").pvalue > 0.01


def test_draws_depend_on_the_seed_alone(multilevel, counties, monkeypatch):
    whole = ss.simulate(multilevel, counties, seed=1).draws
    assert not np.allclose(whole, ss.simulate(multilevel, counties, seed=2).draws)
    part = ss.simulate(multilevel, counties.where(state="State of Reverie"), seed=1).draws
    assert_allclose(part, whole[part.columns], rtol=1e-12)
    monkeypatch.setattr(parallel, "cores", lambda: 1)
    assert_array_equal(ss.simulate(multilevel, counties, seed=1).draws, whole)


def test_the_example_is_estimated_near_its_truth(multilevel, counties, example):
    estimates = ss.simulate(multilevel, counties, seed=1)
    table = estimates.tidy().set_index("fips")
    assert example.truth.between(table.conf_low, table.conf_high).mean() > 0.85
    assert (
        table.std_error[table.respondents == 0].min()
        > table.std_error[table.respondents > 60].max()
    )
    draws = estimates["Miami-Dade County, Florida"]
    assert table.loc["12086", ["estimate", "conf_low"]].tolist() == pytest.approx(
        [draws.mean(), draws.quantile(0.025)]
    )


def test_intervals_without_place_variation_are_not_given_by_default(example, counties, multilevel):
    fit = ss.logit("prepared ~ income", example.survey.drop(columns="state"))
    with pytest.raises(OptionError, match=r"column 'fips'.*area_sd="):
        ss.simulate(fit, counties)
    with pytest.raises(OptionError, match="already gives"):
        ss.simulate(multilevel, counties, area_sd=0.3)
    with pytest.raises(LimitError):
        ss.simulate(multilevel, counties, draws=10**9)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda m: m.replace({"variable": {"income": "household_income"}}),
            "'income', which the population lacks.*Did you mean 'household_income'",
        ),
        (
            lambda m: m.replace({"level": {"Under $1,000": "poor"}}),
            r"'poor', which the fit never saw.*'Under \$1,000'",
        ),
        (
            lambda m: m[(m.variable != "income") | (m.fips != "12086")],
            "all zero for 1 areas: 'Miami-Dade",
        ),
    ],
)
def test_a_population_that_does_not_fit_the_model_is_refused(spoil, message, example, multilevel):
    with pytest.raises(PopulationError, match=message):
        ss.simulate(multilevel, ss.Population.from_margins(spoil(example.margins), area="fips"))


def test_bands_must_become_numbers_first(example, counties):
    with pytest.raises(
        PopulationError, match="'age' was a number in the fit, but here holds '18-24'"
    ):
        ss.simulate(ss.logit("prepared ~ age", example.survey), counties, area_sd=0.3)


def test_connecticuts_old_and_new_codes_are_listed_from_both_sides(survey):
    fit = ss.bayes.logit(
        "y ~ (1 | fips)", survey.assign(fips=survey.k.map({1: 9110, 2: 9120, 3: 1001, 4: 1003.0}))
    )
    population = ss.Population.from_cells(
        pd.DataFrame({"fips": ["01001", "09001", "09003"], "n": 1}), area="fips", count="n"
    )
    with pytest.raises(
        PopulationError, match=r"survey: '9110', '9120'\. Only in the population: '09001', '09003'"
    ):
        ss.simulate(fit, population)
    alabama = ss.simulate(fit, population.where(fips=1001))
    assert alabama.tidy().respondents.tolist() == [(survey.k == 3).sum()]
    assert alabama.unmatched == ("1003", "9110", "9120")


@pytest.mark.parametrize("spread", [1e-12, 0.1, 1, 4])
def test_the_kernels_equal_the_plain_sums(spread):
    rng = np.random.default_rng(1)
    weights, index, shift = (
        rng.dirichlet(np.full(7, 0.2), 300),
        rng.normal(0, 2, (5, 7)),
        rng.normal(0, spread, (5, 300)),
    )
    index[0, :2] = 900, -900
    total = index[:, None, :] + shift[:, :, None]
    logistic = kernels.logistic_shares(
        weights, kernels.odds_against(index), kernels.odds_against(shift), np.ones((1, 7))
    )
    assert_allclose(logistic.T, np.sum(weights * special.expit(total), axis=2), atol=1e-13)
    assert_allclose(
        kernels.interpolated_means(weights, index, shift, PROBIT).T,
        np.sum(weights * special.ndtr(total), axis=2),
        atol=1e-10,
        rtol=0,
    )


def test_states_from_real_cells_beat_their_own_means(shared):
    """The case studies' benchmark: lme4 errs by 3.4 points on average, and state means by 6.0."""
    folder = shared / "data/mrp"
    people = ss.read(folder / "cces_all_clean.csv")
    states = ss.Population.from_cells(ss.read(folder / "poststrat_df.csv"), area="state", count="n")
    states = states.join(ss.read(folder / "statelevel_predictors.csv"))
    sample = people.sample(5000, random_state=1)
    formula = "abortion ~ male + eth + age + educ + repvote + (1 | region) + (1 | state)"
    fit = ss.bayes.logit(formula, states.attach(sample, ["repvote", "region"]), seed=1)
    held_out = people.drop(sample.index).groupby("state").abortion.mean()
    assert (
        ss.simulate(fit, states).tidy().set_index("state").estimate - held_out
    ).abs().mean() < 0.045


@pytest.mark.parametrize(
    ("name", "levels", "message"),
    [
        ("age", [1, 2, 3], "from 18 to 90 in the survey, but from 1 to 3"),
        ("age", [240, 480, 720], "from 240 to 720"),
        ("female", [1, 2], "was yes/no in the fit, but here holds '1', '2'"),
    ],
)
def test_census_numbers_in_other_units_are_refused(name, levels, message, survey):
    fit = ss.logit(f"y ~ {name}", survey.assign(female=survey.flag.astype(int)))
    cells = pd.DataFrame({name: levels, "town": "A", "n": 1})
    with pytest.raises(PopulationError, match=message):
        ss.simulate(fit, ss.Population.from_cells(cells, area="town", count="n"), area_sd=0.3)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: m.replace({"state": {"Florida": "FL"}}), r"'Florida'\. Only in the .*: 'FL'"),
        (lambda m: m.assign(state=m.fips.str[:2]), "survey: 'Florida'.*population: '12'"),
    ],
)
def test_states_spelt_another_way_are_refused_where_they_matter(spoil, message, example, counties):
    survey = ss.fips(example.survey, areas=example.margins)
    misspelt = ss.Population.from_margins(spoil(example.margins), area="fips", total="adults")
    with pytest.raises(PopulationError, match=message):
        ss.simulate(ss.logit("prepared ~ income", survey.drop(columns="fips")), misspelt)
    fit = ss.logit("prepared ~ income", survey)
    ours, theirs = (ss.simulate(fit, x).tidy().estimate for x in (counties, misspelt))
    assert_allclose(ours, theirs, atol=0.015)


def test_a_count_named_estimate_does_not_replace_the_estimates(survey):
    cells = pd.DataFrame({"town": ["A", "B"], "estimate": [30, 70]})
    towns = ss.Population.from_cells(cells, area="town", count="estimate")
    table = ss.simulate(ss.logit("y ~ 1", survey), towns, area_sd=0).tidy()
    assert_allclose(table[["estimate", "total"]].T, [[survey.y.mean()] * 2, [30, 70]], atol=0.003)


def test_a_lost_row_of_margins_is_not_taken_for_a_zero(survey):
    rows = [("A", "north", 0), ("A", "west", 5), ("B", "West.", 5)]
    margins = pd.DataFrame(rows, columns=["Town", "Level", "Count"]).assign(variable="g")
    fit = ss.logit("y ~ g", survey)
    with pytest.raises(PopulationError, match="absent or all zero for 1 areas: 'B'"):
        ss.simulate(fit, ss.Population.from_margins(margins, area="town"), area_sd=0)
    draws = ss.simulate(fit, ss.Population.from_margins(margins[1:], area="town"), area_sd=0).draws
    assert_array_equal(draws.A, draws.B)
