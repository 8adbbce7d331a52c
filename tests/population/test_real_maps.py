"""Small, seeded versions of benchmarks/map_accuracy.py and benchmarks/design_coverage.py."""

import numpy as np
import pandas as pd
import pytest
from design_surveys import DESIGNS, Country
from design_surveys import FORMULA as WITH_INFORMED
from map_surveys import FORMULA, MAPS, World
from numpy.testing import assert_allclose

import survey_stats as ss

LME4 = {"plain": 5.47, "with area predictors": 4.01}
"""Mean errors over the five maps in benchmarks/map_accuracy.py."""
INDEPENDENT = {"context": False, "space": False, "size_scaled": False}


def counties(world):
    return ss.Population.from_margins(world.margins, area="fips", total="adults")


def scores(world, seed, respondents=7000, **options):
    fit = ss.logit(FORMULA, world.survey(seed, respondents))
    return world.score(ss.simulate(fit, counties(world), draws=400, **options).tidy())


def test_five_real_maps(shared):
    worlds = {name: World.of(shared / "data", name) for name in MAPS}
    table = pd.DataFrame([{"map": x, **scores(worlds[x], seed)} for x in MAPS for seed in (0, 1)])
    means = table.groupby("map").mean()
    assert means.error.mean() < min(0.76 * LME4["plain"], LME4["with area predictors"])
    assert means.covered.min() >= 90 and means["small covered"].min() >= 87
    assert means.width.mean() < 23.3


@pytest.mark.parametrize("state", [None, "Florida"])
def test_it_does_no_harm_on_a_shuffled_map(state, shared):
    world = World.of(shared / "data", "poverty", state).shuffled(1)
    whole, plain = (
        np.mean([scores(world, seed, 2000 if state else 7000, **x)["error"] for seed in range(3)])
        for x in ({}, INDEPENDENT)
    )
    assert whole < 1.05 * plain


def test_an_area_predictor_joins_the_context(shared):
    world = World.of(shared / "data", "vote_2016", "Texas")
    earlier = World.of(shared / "data", "vote_2012", "Texas").counties.truth.rename("earlier")
    areas, fit = counties(world).join(earlier.reset_index()), ss.logit(FORMULA, world.survey(1))
    without, added = (
        world.score(ss.simulate(fit, areas, context=x).tidy()) for x in (True, "earlier")
    )
    assert added["error"] < 0.85 * without["error"]


def test_where_changes_no_figure(shared):
    country = Country(shared / "data", frozenset(DESIGNS["oversample"]), 1)
    fit = ss.logit(FORMULA, country.survey(2000), **country.design)
    whole, part = (
        ss.simulate(fit, areas, draws=50, benchmark={"state": {"Iowa": 0.5}}).draws
        for areas in (country.population, country.population.where(state=["Iowa", "Ohio"]))
    )
    assert_allclose(part, whole[part.columns], rtol=1e-9)


@pytest.fixture(scope="module")
def texas(shared):
    world = World.of(shared / "data", "vote_2016", "Texas")
    survey = world.survey(0, 3000)
    return world, survey, ss.bayes.logit(FORMULA, survey, population=counties(world))


def test_the_sampled_place_model_checks_the_quick_one(texas):
    world, survey, joint = texas
    sampled = ss.simulate(joint, counties(world), draws=4000).tidy()
    assert "one posterior" in " ".join(ss.simulate(joint, counties(world), draws=10).notes())
    for fit in (ss.logit(FORMULA, survey), ss.bayes.logit(f"{FORMULA} + (1 | fips)", survey)):
        quick = ss.simulate(fit, counties(world), draws=4000).tidy()
        assert (abs(quick.estimate - sampled.estimate) / sampled.std_error).mean() < 0.1
        assert (quick.std_error / sampled.std_error).mean() == pytest.approx(1, abs=0.08)
        assert world.score(quick)["covered"] >= 90


def test_a_sampled_place_model_is_a_whole_fit(texas, tmp_path):
    world, _, joint = texas
    loaded = ss.load(joint.save(tmp_path / "joint.fit"))
    assert repr(loaded) == repr(joint) and "sd(space)" in repr(ss.table(loaded))
    assert_allclose(*(ss.simulate(x, counties(world), draws=20).draws for x in (joint, loaded)))
    assert "sd(context)" in joint.idata["posterior"]["place_term"] and "sd(space)" in joint.priors
    assert joint.average().estimate == pytest.approx(joint.spec.y.mean(), abs=0.003)
    assert joint.predictive_check(prior=True, draws=50).tidy().conf_low[0] < 0.2
    with pytest.raises(ss.SurveyStatsError, match="belongs with its population="):
        ss.simulate(joint, counties(world), space=False)
    other = counties(world).universe.reset_index()[:2].assign(fips=["01001", "48001"], n=1)
    with pytest.raises(ss.SurveyStatsError, match="lacks fips '01001'"):
        ss.simulate(joint, ss.Population.from_cells(other, area="fips", count="n"))


def test_every_design_at_once(shared):
    found = []
    for seed in range(5):
        country = Country(shared / "data", frozenset(DESIGNS["all four"]), seed)
        fit = ss.logit(WITH_INFORMED, country.survey(), **country.design)
        found.append(country.score(fit, draws=300))
    means = pd.DataFrame(found).mean()
    assert abs(means["nation's bias"]) < 1
    assert means[["counties", "states", "subgroups", "scenarios", "trends"]].between(90, 99).all()
