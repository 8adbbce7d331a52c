"""What every kind of fit must do alike."""

import dataclasses
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import survey_stats as ss

FORMULA = "prepared ~ informed + income + age"
MODELS = {
    "logit": partial(ss.logit, FORMULA),
    "probit": partial(ss.probit, FORMULA, cluster="county", strata="state", lonely_psu="centered"),
    "firth": partial(ss.logit, FORMULA, penalty="firth"),
    "biprobit": partial(ss.biprobit, "informed ~ experience + age", FORMULA),
    "bayes.biprobit": partial(ss.bayes.biprobit, "prepared ~ age", "informed ~ experience"),
    "bayes.logit": partial(ss.bayes.logit, FORMULA),
    "bayes.probit": partial(ss.bayes.probit, f"{FORMULA} + (1 | state)"),
}


def tuned(name, grid, data):
    return ss.classify(FORMULA, data, models=name, grids={name: grid}, folds=3, bootstraps=20).best


MODELS["xgboost"] = partial(tuned, "xgboost", {"max_depth": [1, 2], "n_estimators": [40]})
MODELS["knn"] = partial(tuned, "knn", {"n_neighbors": [45]})


@pytest.fixture(scope="module", params=MODELS)
def fit(request, example):
    return MODELS[request.param](example.survey)


with_coefficients = pytest.mark.parametrize("fit", list(MODELS)[:-2], indirect=True)


@with_coefficients
def test_tidy_has_the_standard_columns(fit):
    table = fit.tidy()
    assert "prepared" in set(table.equation)
    assert ((table.conf_low < table.estimate) & (table.estimate < table.conf_high)).all()
    coefficients = table[~table.term.str.match(r"sd\(|rho")]
    assert_allclose(coefficients[["estimate", "std_error"]].T, [fit.params, fit.bse])
    assert_allclose(np.diag(fit.cov_params()), fit.bse**2)
    assert (fit.conf_int(0.5)[0] > fit.conf_int()[0]).all()


def test_the_mean_prediction_is_the_observed_share(fit, example):
    share = (example.survey.prepared == "Yes").mean()
    assert fit.predict(outcome="prepared").mean() == pytest.approx(share, abs=0.003)
    assert fit.average()["estimate"] == pytest.approx(fit.predict().mean())


def test_a_prediction_depends_on_its_own_row_alone(fit, example):
    rows = example.survey.drop(columns="prepared").iloc[[900, 3, 3]]
    pd.testing.assert_series_equal(fit.predict(rows), fit.predict().iloc[[900, 3, 3]])
    assert fit.predict(rows.assign(age=[30, np.nan, 30])).isna().tolist() == [False, True, False]
    assert fit.predict(rows.head(0)).empty


def test_draws_repeat_by_seed_and_agree_with_the_summary(fit):
    draws = fit.probability_draws(draws=2000, seed=3)
    assert_array_equal(draws, fit.probability_draws(draws=2000, seed=3))
    assert not np.array_equal(draws, fit.probability_draws(draws=2000, seed=4))
    assert draws.mean(axis=1).std() == pytest.approx(fit.average()["std_error"], rel=0.12)


def test_an_intervention_sets_everyone(fit, example):
    everyone = fit.predict(example.survey.assign(age=40)).mean()
    assert fit.average({"age": 40})["estimate"] == pytest.approx(everyone)
    with pytest.raises(ss.SurveyStatsError, match="Did you mean 'age'"):
        fit.average({"agee": 40})


def test_effects_are_differences_between_predictions(fit):
    changes = {"age": [30, 60]}
    found = ss.effects(fit, outcome="prepared", variables=changes, by="sex")
    low, high = (fit.predict(outcome="prepared", at={"age": age}) for age in changes["age"])
    table = found.tidy()
    assert_allclose(table.estimate, (high - low).groupby(fit.sample.data.sex).mean())
    assert ((table.conf_low < table.estimate) & (table.estimate < table.conf_high)).all()
    for view in (repr(found), table.to_csv(), ss.table(found).summary().latex()):
        assert "Simulated data" in view
        assert "prepared" in view


def test_a_fit_cannot_be_changed(fit):
    before = fit.tidy()
    if hasattr(fit, "params"):
        params, table = fit.params, fit.cov_params()
        params.iloc[0], table.iloc[0, 0] = 99, 99
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.uncertainty = None
    pd.testing.assert_frame_equal(fit.tidy(), before)


def test_a_refit_uses_the_other_rows(fit, example):
    other = fit.refit(example.survey.head(900))
    assert (type(other), other.nobs, other.variables.keys()) == (
        type(fit),
        900,
        fit.variables.keys(),
    )


def test_every_view_says_that_the_data_are_simulated(fit):
    for view in (repr(fit), fit._repr_html_(), fit.tidy().to_csv(), str(fit.checks())):
        assert "Simulated data" in view


def test_simulating_the_fitted_people_gives_their_average(fit, example):
    people = example.survey[[*fit.variables, "state"]].assign(town="all", n=1)
    town = ss.Population.from_cells(people, area="town", count="n")
    simulated = ss.simulate(fit, town, area_sd=0, draws=400, seed=1)["all"]
    assert_allclose(simulated, fit.probability_draws(draws=400, seed=1).mean(axis=1))


def test_a_loaded_fit_predicts_and_simulates_the_same_numbers(fit, counties, tmp_path):
    loaded = ss.load(fit.save(tmp_path / "model.fit"))
    years = dict(
        zip(
            counties.tidy().query("variable == 'age'").level.unique(),
            range(20, 90, 10),
            strict=True,
        )
    )
    some = counties.recode({"age": {"values": years}}).where(state="State of Fable")
    for ask in (
        lambda f: f.tidy(),
        lambda f: ss.effects(f, outcome="prepared").tidy(),
        lambda f: (
            ss.simulate(
                f, some, outcome="prepared", draws=20, area_sd=0.3 if f.groups else None
            ).draws
        ),
    ):
        pd.testing.assert_frame_equal(ask(loaded), ask(fit), check_exact=True)
    assert repr(loaded) == repr(fit) and repr(loaded.checks()) == repr(fit.checks())
