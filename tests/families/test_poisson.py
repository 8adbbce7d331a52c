import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss


@pytest.mark.parametrize(("case", "cluster"), [("poisson_pw", None), ("poisson_pw_cluster", "g")])
def test_weighted_fits_match_stata(stata18, case, cluster):
    data, results = stata18("poisson_weights")
    fit, stata = ss.poisson("cnt ~ x1 + x2", data, weights="w", cluster=cluster), results[case]
    found = [fit.llf, *fit.params[1:], *fit.bse[1:]]
    assert_allclose(found, [stata[x] for x in ("ll", "b_x1", "b_x2", "se_x1", "se_x2")], rtol=1e-6)


def test_a_stratified_fit_matches_stata(stata18):
    data, results = stata18("finite_population")
    fit = ss.poisson("yc ~ x", ss.design(data, weights="w", cluster="psu", strata="stratum"))
    stata = results["nofpc_poisson"]
    assert_allclose(fit.params[::-1], stata["b"], rtol=1e-6)
    assert_allclose(fit.cov_params().iloc[::-1, ::-1], stata["V"], rtol=1e-6)
    assert fit.design_df == stata["df_r"]


@pytest.mark.parametrize(
    ("term", "options"),
    [(" + offset(log(hh.size))", {}), ("", {"exposure": "hh.size"}), ("", {"offset": "logged"})],
)
def test_an_offset_however_written_matches_r(survey, matches, term, options, tmp_path):
    survey["logged"] = np.log(survey["hh.size"])
    fit = ss.poisson(f"k ~ x + g{term}", survey, vce="classical", **options)
    for same in (fit, fit.refit(survey), ss.load(fit.save(tmp_path / "rates.fit"))):
        r = matches(same, "poisson")
        found = [same.llf, same.aic, same.bic, same.model_test.statistic, *same.predict()[:5]]
        assert_allclose(found, [r["llf"], r["aic"], r["bic"], r["lr"], *r["fitted"]])


def test_an_offset_under_a_design_and_in_a_logit_match_r(survey, matches):
    design = ss.design(survey, weights="w", cluster="psu", strata="stratum")
    matches(ss.poisson("k ~ x + g", design, exposure="hh.size"), "poisson_survey")
    logit = ss.logit("y ~ g + offset(x / 2)", survey)
    assert logit.model_test.statistic == pytest.approx(matches(logit, "logit_offset")["lr"])


def test_effects_and_predictions_carry_the_exposure(survey):
    fit = ss.poisson("k ~ x + g", survey, exposure="hh.size")
    effects = ss.effects(fit)
    assert "expected count" in effects.title and "hh.size" not in set(effects.tidy().variable)
    assert effects.tidy().estimate[0] == pytest.approx(fit.params["x"] * survey.k.mean())
    one, three = ss.predictions(fit, at={"hh.size": [1, 3]}).tidy().itertuples()
    assert_allclose([three.estimate, three.conf_low], [3 * one.estimate, 3 * one.conf_low])


def test_a_yes_no_outcome_gives_risk_ratios_with_robust_errors(survey, matches):
    fit = ss.poisson("y ~ x + g", survey)
    matches(fit, "poisson_risks")
    assert "Risk ratio" in repr(fit.summary(ratios=True)) and "robust because" in repr(fit)
    assert set(ss.table(fit, ratios=True).tidy().kind) == {"Risk ratio"}
    crude = ss.poisson("y ~ flag", survey).ratios().estimate[1]
    assert crude == pytest.approx(survey.y[survey.flag].mean() / survey.y[~survey.flag].mean())
    with pytest.raises(ss.errors.OptionError, match="not log odds"):
        fit.odds_ratios()


@pytest.mark.parametrize("spread", [0.0, 0.8])
def test_default_intervals_cover_whether_or_not_counts_are_overdispersed(spread):
    rng, covered = np.random.default_rng(1), []
    for _ in range(300):
        x, noise = rng.normal(size=(2, 400))
        counts = rng.poisson(np.exp(0.5 + 0.3 * x + spread * noise))
        low, high = (
            ss.poisson("as.numeric(y) ~ x", pd.DataFrame({"y": counts, "x": x})).conf_int().loc["x"]
        )
        covered.append(low < 0.3 < high)
    assert 0.91 < np.mean(covered) < 0.98


def test_a_posterior_allows_for_overdispersion_and_finds_no_false_groups():
    rng = np.random.default_rng(2)
    x, noise = rng.normal(size=(2, 1500))
    counts = rng.poisson(np.exp(1.5 + 0.3 * x + 0.6 * noise))
    data = pd.DataFrame({"y": counts, "x": x, "town": rng.integers(0, 100, 1500)})
    robust = ss.poisson("y ~ x", data).bse["x"]
    assert ss.bayes.poisson("y ~ x", data).bse["x"] == pytest.approx(robust, rel=0.1)
    grouped = ss.bayes.poisson("y ~ x + (1 | town)", data).tidy().set_index("term")
    assert grouped.std_error["x"] == pytest.approx(robust, rel=0.25)
    assert grouped.estimate["sd(town)"] < 0.09


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("x ~ k", {}, "cannot be negative"),
        ("g ~ x", {}, "must be a number"),
        ("rare_count ~ x + g", {}, r"'g\[T.west\]' predicts rare_count perfectly"),
        ("k ~ x", {"exposure": "y"}, "infinite or undefined"),
        ("k ~ x", {"exposure": "yeers"}, "yeers"),
        ("k ~ x + offset(g)", {}, "one number for each row"),
        ("k ~ x", {"exposur": "w"}, "Did you mean 'exposure'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(survey, formula, options, message):
    survey["rare_count"] = survey.k.where(survey.g != "west", 0)
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.poisson(formula, survey, **options)
