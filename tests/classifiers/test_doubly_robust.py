"""A classifier's effects and predictions. All rows are simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import survey_stats as ss

FORMULA = "y ~ told + x + z"
INFERENCE = ["std_error", "conf_low", "conf_high", "p_value"]


def simulated(rows, seed=1):
    """The confounding is curved, which the formula does not say."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    told = rng.random(rows) < special.expit(0.7 * x + 0.5 * x * z)
    index = x + 0.6 * z + 0.7 * x * z
    return pd.DataFrame(
        {
            "y": 1 * (rng.random(rows) < special.expit(index + 0.5 * told)),
            "told": 1 * told,
            "x": x,
            "z": z,
            "gain": special.expit(index + 0.5) - special.expit(index),
            "group": rng.choice(["a", "b", "c"], rows),
            "w": rng.lognormal(0, 0.5, rows),
        }
    )


def stump(formula, rows, **design):
    grids = {"tree": {"max_depth": [1]}}
    return ss.classify(formula, rows, models="tree", grids=grids, folds=3, **design).best


def words(view):
    return " ".join(str(view).split())


@pytest.fixture(scope="module")
def people():
    return simulated(12_000)


@pytest.fixture(scope="module")
def fit(people):
    return stump(FORMULA, people)


def test_a_tree_that_ignores_the_treatment_still_estimates_its_effect(fit, people):
    assert fit.predict(at={"told": 1}).equals(fit.predict(at={"told": 0}))
    found = ss.effects(fit, variables="told").tidy().iloc[0]
    assert abs(found.estimate - people.gain.mean()) < 2.5 * found.std_error < 0.03
    difference = ss.predictions(fit, at={"told": [0, 1]}).differences().tidy().iloc[0]
    assert_allclose(difference[INFERENCE].tolist(), found[INFERENCE].tolist())


def test_without_confounders_it_is_the_designs_difference_in_shares():
    rows = simulated(3000).assign(psu=np.arange(3000) % 40).eval("stratum = psu // 4")
    design = {"weights": "w", "cluster": "psu", "strata": "stratum"}
    ours = ss.effects(stump("y ~ group", ss.design(rows, **design))).tidy()
    logit = ss.effects(ss.logit("y ~ group", rows, **design)).tidy()
    assert_allclose(ours.estimate, logit.estimate, atol=0.003)
    assert_allclose(ours.std_error, logit.std_error, rtol=0.1)
    assert_allclose((ours.conf_high - ours.estimate) / ours.std_error, stats.t.ppf(0.975, 30))


def test_subgroups_have_their_observed_shares(fit, people):
    found = ss.predictions(fit, by="group").tidy()
    assert_allclose(found.estimate, people.groupby("group").y.mean())
    assert_allclose(found.std_error, people.groupby("group").y.sem(), rtol=0.001)


def test_a_change_in_a_number_only_describes_the_learner(fit, people):
    found = ss.effects(fit, variables={"told": None, "x": 1})
    table = found.tidy().set_index("variable")
    moved = fit.predict(people.assign(x=people.x + 1)) - fit.predict()
    assert table.estimate["x"] == pytest.approx(moved.mean())
    assert table.loc["x", INFERENCE].isna().all() and table.loc["told", INFERENCE].notna().all()
    for view in (found, ss.table(found)):
        assert "only describes the learner" in words(view) and "doubly robust" in words(view)
    assert "only describe" in words(found.plot().axes[0].get_xlabel())
    for curve in (ss.predictions(fit, along="x"), ss.predictions(fit, along="told", at="means")):
        assert curve.tidy().estimate.notna().all() and curve.tidy().conf_low.isna().all()
        assert "without intervals" in words(curve.plot().axes[0].get_title("left"))


def test_there_is_no_interval_without_overlap():
    rows = simulated(2000)
    found = ss.effects(stump(FORMULA, rows.assign(told=rows.told * (rows.z < 0.5))))
    assert found.tidy()[INFERENCE].isna().all(axis=None)
    assert "Overlap fails for “told”" in words(found)


@pytest.mark.parametrize("design", [{}, {"cluster": "psu"}])
def test_there_is_no_interval_for_a_level_of_few_respondents_or_clusters(design):
    rows = simulated(1500).assign(psu=np.arange(1500) // 30)
    rows.loc[: 89 if design else 11, "group"] = "d"
    found = ss.effects(stump("y ~ group + x", rows, **design), variables="group")
    assert found.tidy().conf_low.isna().tolist() == [False, False, True]
    assert "too few respondents, events or clusters" in words(found)
