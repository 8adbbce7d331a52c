"""Correlated random slopes against lme4, and their prior against its closed form."""

import json

import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import survey_stats as ss
from survey_stats.estimation.bayes.preparing import prepare
from survey_stats.families import registry

CORRELATION = "cor(Intercept, x | school)"


@pytest.fixture(scope="module")
def schools(root):
    return pd.read_csv(root / "tests/reference/simulated_schools.csv")


@pytest.fixture(scope="module")
def fits(schools):
    return {
        "logit": ss.bayes.logit("passed ~ x + (1 + x | school)", schools, seed=1),
        "linear": ss.bayes.linear("score ~ x + (1 + x | school)", schools, seed=1),
    }


@pytest.mark.parametrize("name", ["logit", "linear"])
def test_the_posterior_agrees_with_lme4(name, fits, root):
    fit, r = fits[name], json.loads((root / "tests/reference/r_slopes.json").read_text())[name]
    assert fit.diagnostics.attempts == 1
    assert (np.abs(fit.params - r["estimates"]) < 0.2 * fit.bse).all()
    assert_allclose(fit.bse, r["errors"], rtol=0.12)
    table = fit.tidy().set_index("term")
    spread = table.loc[["sd(school)", "sd(x | school)", CORRELATION]]
    assert (np.abs(spread.estimate - [*r["sd"], r["correlation"]]) < 0.6 * spread.std_error).all()
    slopes = fit.group_effects("school").query("term == 'x'")
    # lme4's are modes at fixed variances, and ours are means.
    assert (np.abs(slopes.estimate - r["slopes"]) < 0.3 * slopes.std_error).all()


def test_arviz_has_the_slopes_and_can_check_the_predictions(fits, schools):
    fit = fits["linear"]
    posterior, table = fit.idata["posterior"], fit.tidy().set_index("term").estimate
    assert float(posterior["cor_school"].mean()) == pytest.approx(table[CORRELATION])
    own = posterior["effect_school"].sel(school_varying="x").mean(["chain", "draw"])
    assert_allclose(own, fit.group_effects("school").query("term == 'x'").estimate)
    assert_allclose(fit.idata["observed_data"]["outcomes"], schools.score)
    thinned = fit.idata.isel(draw=slice(100))
    if az.__version__.startswith("0."):
        pit = az.loo_pit(thinned, y="outcomes")
    else:
        pit = az.loo_pit(thinned)["outcomes"].values
    assert stats.kstest(pit, "uniform").pvalue > 0.05


def test_a_saved_fit_keeps_its_slopes_and_their_priors(fits, tmp_path):
    fit = fits["logit"]
    loaded = ss.load(fit.save(tmp_path / "slopes.fit"))
    assert repr(loaded) == repr(fit) and loaded.priors["cor(school)"] == "lkj(2)"
    pd.testing.assert_frame_equal(ss.effects(loaded).tidy(), ss.effects(fit).tidy())
    for prior in (False, True):
        check = loaded.predictive_check(prior=prior, draws=100).tidy()
        assert check.observed.between(check.conf_low, check.conf_high).all()
    assert loaded.to_pymc().coords["school_varying"] == ("Intercept", "x")


def test_the_prior_is_lkj_in_three_dimensions(schools):
    """Each correlation is then 2 Beta(shape + 1/2, shape + 1/2) − 1."""
    texts, priors = ["passed ~ (1 + x + score | school)"], {"cor": "lkj(1.5)"}
    rows = schools.query("school <= 3")
    model = prepare(registry.kind("logit").family, texts, rows, {"priors": priors})
    draws = model.prior_draws(4000, np.random.default_rng(1))
    draws = pd.DataFrame(draws, columns=model.spec.parameters.index)
    for name in model.spec.groups[0].correlation_names:
        assert stats.kstest((draws[name] + 1) / 2, stats.beta(2, 2).cdf).pvalue > 0.01
    x = draws["x | school[1]"] / draws["sd(x | school)"]
    score = draws["score | school[1]"] / draws["sd(score | school)"]
    slope = np.polyfit(draws["cor(x, score | school)"], x * score, 1)[0]
    assert slope == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"cor(school)": "normal(0, 1)"}, "Write lkj"),
        ({"sd(x | school)": "lkj(2)"}, "Write normal"),
    ],
)
def test_a_prior_of_the_wrong_kind_is_refused(priors, message, schools):
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.bayes.logit("passed ~ x + (1 + x | school)", schools, priors=priors)
