import numpy as np
import pytest
from distributed import LocalCluster
from numpy.testing import assert_array_equal
from scipy import stats

import survey_stats as ss
from survey_stats.core.errors import DataError, OptionError
from survey_stats.population.scoring import held_out_position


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
    with pytest.raises(DataError, match="0 of these areas have 500 respondents"):
        ss.validate(town_fit, towns[1], least=500)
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
            ss.simulate(town_fit, population, scenarios={"S": {"told": 0.5}}, draws=50).shares_in(
                1
            ),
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
