import numpy as np
import pytest
from distributed import LocalCluster
from map_surveys import FORMULA, World
from numpy.testing import assert_array_equal
from scipy import stats

import survey_stats as ss
from survey_stats.core.errors import DataError, OptionError
from survey_stats.population.share_scoring import held_out_position


@pytest.fixture(scope="module")
def five(towns):
    return towns[1].where(town=["T00", "T01", "T02", "T20", "T39"])


def test_an_area_is_estimated_as_if_it_had_never_been_surveyed(towns, town_fit, five):
    survey = towns[0]
    table = ss.validate(town_fit, five, folds="each").areas().set_index(["method", "town"])
    rest = survey[survey.town != "T01"]
    alone = ss.simulate(ss.logit("y ~ age + told", rest), five)["T01"]
    assert table.estimate["model", "T01"] == pytest.approx(alone.mean(), abs=1e-6)
    assert table.estimate["national", "T01"] == pytest.approx(rest.y.mean())
    assert table.estimate["region", "T01"] == pytest.approx(rest.y[rest.state == "East"].mean())
    assert table.observed["model", "T01"] == survey.y[survey.town == "T01"].mean()
    assert list(table.loc["model"].index) == ["T00", "T01", "T02", "T20"]


def test_the_model_covers_where_the_papers_method_does_not(towns, town_fit):
    result = ss.validate(town_fit, towns[1], folds=4)
    table, areas = result.tidy().set_index("method"), result.areas().query("method == 'model'")
    assert table.coverage["model"] > 0.85 and table.coverage["paper"] < 0.6
    assert table.mae["model"] == pytest.approx((areas.estimate - areas.observed).abs().mean())


def test_coverage_allows_for_the_left_out_samples_noise():
    rng = np.random.default_rng(1)
    observed = rng.binomial(200, rng.beta(30, 30, 1000)) / 200
    position = held_out_position(rng.beta(30, 30, (1000, 200)), observed, np.full(1000, 200))
    assert stats.kstest(position, "uniform").statistic < 0.06


def test_too_few_areas(towns, town_fit):
    with pytest.raises(DataError, match="needs two areas"):
        ss.validate(town_fit, towns[1].where(town=["T00", "T39"]))
    with pytest.raises(OptionError, match="at least 10"):
        ss.validate(town_fit, towns[1], least=5)


def test_a_dask_cluster_gives_the_same_numbers(towns, town_fit, five):
    survey, population, _ = towns

    def work():
        race = ss.classify(
            "y ~ age + told",
            survey[::10],
            models="forest",
            folds=3,
            bootstraps=20,
            grids={"forest": {"n_estimators": [5], "max_depth": [1, 2]}},
        )
        return (
            ss.simulate(race.best, population, draws=50).draws,
            ss.simulate(town_fit, population, scenarios={"S": {"told": 0.5}}, draws=50).means(1),
            ss.validate(town_fit, five, folds=2, draws=50).areas().estimate,
        )

    here = work()
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        with ss.cluster(cluster.scheduler_address):
            there = work()
        assert cluster.scheduler.n_tasks > 5
    for a, b in zip(here, there, strict=True):
        assert_array_equal(a, b)


@pytest.fixture(scope="module")
def vote(shared):
    world = World.of(shared / "data", "vote_2016")
    counties = ss.Population.from_margins(world.margins, area="fips", total="adults")
    return world, counties, ss.logit(FORMULA, world.survey(1))


def test_intervals_that_truly_miss_fail_and_are_scored_near_their_true_coverage(vote):
    world, counties, fit = vote
    truly = world.score(ss.simulate(fit, counties, area_sd=0.2).tidy())
    result = ss.validate(fit, counties, area_sd=0.2, folds=3, draws=300)
    table = result.by_size().query("method == 'model'").set_index("size")
    assert truly["covered"] < 50 and not result.passed and "too narrow" in result.verdict()
    assert 100 * table.coverage["All"] == pytest.approx(truly["covered"], abs=15)
    assert 100 * table.bias["Smaller half"] == pytest.approx(truly["small bias"], abs=5)
    assert len(result.areas().query("method == 'model'")) < 40 < 1400 < table.areas["All"]


def test_honest_intervals_pass_and_the_test_says_what_it_could_have_missed(vote):
    result = ss.validate(vote[2], vote[1], folds=3, draws=300)
    scores = result.tidy().set_index("method").log_score
    assert result.passed and "could not have detected" in result.verdict()
    assert scores["model"] > scores["region"] and scores["model"] > scores["national"] == 0


def test_the_model_is_shown_against_each_states_weighted_share(towns):
    survey = towns[0].assign(w=1 + towns[0].told)
    result = ss.validate(ss.logit("y ~ age", survey, weights="w"), towns[1], folds=2, draws=100)
    row, west = (
        result.regions().tidy().set_index("state").loc["West"],
        survey.query("state == 'West'"),
    )
    share = np.average(west.y, weights=west.w)
    error = np.linalg.norm(west.w * (west.y - share)) / west.w.sum()
    assert [row.direct, row.direct_error] == pytest.approx([share, error], rel=1e-3)


def test_a_posterior_is_validated_as_if_it_were_sampled_again(towns, five):
    formula, survey = "y ~ age + told + (1 | town)", towns[0]
    table = ss.validate(ss.bayes.logit(formula, survey), five, folds="each").areas()
    alone = ss.simulate(ss.bayes.logit(formula, survey[survey.town != "T01"]), five)["T01"]
    row = table.set_index(["method", "town"]).loc["model", "T01"]
    assert row.estimate == pytest.approx(alone.mean(), abs=0.004)
    assert row.conf_low == pytest.approx(alone.quantile(0.025), abs=0.015)
