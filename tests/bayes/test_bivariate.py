import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import survey_stats as ss
from survey_stats.core.errors import OptionError

A, B = "a ~ x + z", "b ~ a + x"


@pytest.fixture(scope="module")
def fit(recursive):
    return ss.bayes.biprobit(B, A, recursive(5000), seed=1)


def test_on_5000_rows_the_posterior_agrees_with_maximum_likelihood(fit, recursive):
    ml = ss.biprobit(B, A, recursive(5000))
    assert_allclose((fit.params - ml.params) / ml.bse, 0, atol=0.25)
    # Most of that gap is the LKJ prior. Laplace's method integrates the coefficients out.
    t, llf = np.linspace(-1.05, -0.4, 66), []
    for value in t:
        point, height, _ = ml._profile.at(value)
        curvature = ml._profile.likelihood.objective(point)[2][:-1, :-1]
        llf.append(height - np.linalg.slogdet(curvature)[1] / 2)
    mean = np.average(t, weights=np.exp(llf - np.max(llf)) / np.cosh(t) ** 4)
    assert fit.params["athrho"] == pytest.approx(mean, abs=0.07 * ml.bse["athrho"])
    assert_allclose(fit.bse, ml.bse, rtol=0.06)
    assert fit.rho_interval() == pytest.approx(ml.rho_interval(), abs=0.012)
    assert fit.llf == pytest.approx(ml.llf, abs=0.05)
    ours, theirs = (ss.diagnose(model).tidy() for model in (fit, ml))
    assert_allclose((ours.estimate - theirs.estimate) / theirs.std_error, 0, atol=0.25)
    assert_allclose(ours.std_error, theirs.std_error, rtol=0.06)
    assert float(
        az.loo(fit.idata)["elpd" if az.__version__ >= "1" else "elpd_loo"]
    ) == pytest.approx(-ml.aic / 2, abs=1)


def test_there_is_one_joint_log_likelihood_per_respondent(fit, recursive):
    [pointwise] = fit.idata["log_likelihood"].data_vars.values()
    assert pointwise.shape == (4, 1000, 5000)
    draw, person = fit.idata["posterior"].isel(chain=1, draw=7), recursive(5000).iloc[3]
    beta, signs = draw["beta"].values, 2 * person[["b", "a"]].to_numpy() - 1
    index = [beta[:3] @ [1, person.a, person.x], beta[3:] @ [1, person.x, person.z]]
    rho = float(draw["rho"]) * signs.prod()
    assert np.exp(pointwise.values[1, 7, 3]) == pytest.approx(
        stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(signs * index)
    )


def test_replicates_match_a_true_model_and_expose_a_false_one(fit, recursive):
    table = fit.predictive_check().tidy()
    assert_allclose(table.estimate, table.observed, atol=0.005)
    people = recursive(600).assign(
        side=lambda d: np.where(d.index < 5, "tiny", np.where(d.z > 0, "high", "low"))
    )
    check = ss.bayes.biprobit("a ~ x", "b ~ x", people, seed=1).predictive_check("side")
    assert "outside" in str(check)
    assert "tiny" not in str(check)


def test_prior_replicates_follow_the_priors(recursive):
    priors = {
        "a:Intercept": "normal(1, 0.001)",
        "Intercept": "normal(0, 0.001)",
        "athrho": "normal(0.5, 0.001)",
    }
    fit = ss.bayes.biprobit("a ~ 1", "b ~ 1", recursive(2000), priors=priors, seed=1)
    both = stats.multivariate_normal(cov=[[1, np.tanh(0.5)], [np.tanh(0.5), 1]]).cdf([1, 0])
    expected = [both, special.ndtr(1) - both, 0.5 - both, 0.5 - special.ndtr(1) + both]
    assert_allclose(fit.predictive_check(prior=True).tidy().estimate, expected, atol=0.003)


def test_where_the_data_say_nothing_rho_keeps_its_lkj_prior(recursive):
    """With one outcome all but certain, the other is a plain probit whatever rho is."""
    people = recursive(40).assign(sure=lambda d: 2 * d.a - 1)
    priors = {"rho": "lkj(3)", "sure": "normal(30, 0.01)"}
    rho = ss.bayes.biprobit("a ~ sure", "b ~ 1", people, priors=priors, seed=1).idata["posterior"][
        "rho"
    ]
    assert_allclose(
        rho.quantile([0.1, 0.5, 0.9]), 2 * stats.beta(3, 3).ppf([0.1, 0.5, 0.9]) - 1, atol=0.04
    )


def test_group_intercepts_belong_to_their_own_equations():
    rng = np.random.default_rng(1)
    site, wave = rng.integers(0, 30, 3000), rng.integers(0, 8, 3000)
    effects = rng.normal(0, 0.8, 30), rng.normal(0, 0.5, 30), rng.normal(0, 0.6, 8)
    errors = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 3000).T
    people = pd.DataFrame({"site": site, "wave": wave}).assign(
        a=effects[0][site] + errors[0] > 0, b=effects[1][site] + effects[2][wave] + errors[1] > 0
    )
    fit = ss.bayes.biprobit("a ~ (1 | site)", "b ~ (1 | site) + (1 | wave)", people, seed=1)
    for truth, (group, outcome) in zip(
        effects, [("site", "a"), ("site", "b"), ("wave", "b")], strict=True
    ):
        assert np.corrcoef(fit.group_effects(group, outcome).estimate, truth)[0, 1] > 0.9
    assert fit.rho == pytest.approx(0.4, abs=0.08)
    new = people.head(1).assign(site=99)
    a, b = (fit.probability_draws(new, outcome=name, draws=4000)[:, 0] for name in "ab")
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.06


def test_a_weighted_posterior_has_the_sandwichs_spread(recursive):
    people = recursive(2500)
    fit, ml = (
        ss.bayes.biprobit(A, B, people, weights="w", seed=1),
        ss.biprobit(A, B, people, weights="w"),
    )
    assert (ml.bse / ss.biprobit(A, B, people).bse).min() > 1.15
    assert_allclose(fit.bse, ml.bse, rtol=0.1)
    assert_allclose((fit.params - ml.params) / ml.bse, 0, atol=0.2)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"rho": "normal(0, 1)"}, r"lkj\(shape\)"),
        ({"x": "lkj(2)"}, "normal"),
        ({"b:z": "normal(0, 1)"}, "not in the model"),
    ],
)
def test_a_prior_that_does_not_suit_is_refused(priors, message, recursive):
    with pytest.raises(OptionError, match=message):
        ss.bayes.biprobit(A, B, recursive(100), priors=priors)


def test_idata_has_each_pair_of_answers_as_observed_and_as_replicated(fit, recursive):
    observed, people = fit.idata["observed_data"]["outcomes"], recursive(5000)
    assert observed.attrs["codes"][1] == "b: yes; a: no"
    assert ((observed == 1) == ((people.b == 1) & (people.a == 0)).to_numpy()).all()
    replicated = fit.idata["posterior_predictive"]["outcomes"].values
    shares = np.bincount(replicated.ravel()) / replicated.size
    assert_allclose(shares, np.bincount(observed) / 5000, atol=0.005)
