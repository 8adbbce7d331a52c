import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import survey_stats as ss
from survey_stats.core.errors import CollinearityError, DataError, OptionError, SeparationError

FORMULA = "y ~ x + age + g"
STRATIFIED = {"weights": "w", "cluster": "psu", "strata": "stratum"}
DESIGNS = {
    "classical": {},
    "robust": {"vce": "robust"},
    "cluster": {"cluster": "site", "vce": "cluster"},
    "weights": {"weights": "w"},
    "strata": STRATIFIED,
    "subpop": STRATIFIED | {"subpop": "age > 40 & site != 3"},
    **{
        rule: STRATIFIED | {"strata": "lonely", "lonely_psu": rule}
        for rule in ("certainty", "centered", "scaled")
    },
}


@pytest.mark.parametrize("design", DESIGNS)
def test_covariances_match_r(design, survey, r_results):
    fit, r = ss.logit(FORMULA, survey, **DESIGNS[design]), r_results["covariances"][design]
    assert_allclose(fit.params, r["coefficients"], rtol=1e-7)
    assert_allclose(fit.bse, r["errors"], rtol=1e-6)
    if "aic" in r:
        assert fit.aic == pytest.approx(r["aic"], abs=1e-5)
        assert fit.bic is None


def test_probit_matches_r_and_statsmodels(survey, r_results):
    fit, theirs = ss.probit(FORMULA, survey), smf.probit(FORMULA, survey).fit(disp=0, tol=1e-12)
    assert_allclose(fit.params, r_results["probit"], rtol=1e-6)
    for name in ("bse", "tvalues", "pvalues"):
        assert_allclose(getattr(fit, name), getattr(theirs, name)[fit.params.index], rtol=1e-6)
    for name in ("llf", "llnull", "aic", "bic", "prsquared"):
        assert getattr(fit, name) == pytest.approx(getattr(theirs, name), rel=1e-6)
    assert_allclose(fit.conf_int(0.1), theirs.conf_int(0.1).loc[fit.params.index], rtol=1e-6)
    assert fit.model_test.p_value == pytest.approx(theirs.llr_pvalue, rel=1e-4)
    robust = smf.probit(FORMULA, survey).fit(disp=0, cov_type="HC0").bse[fit.params.index]
    assert_allclose(
        ss.probit(FORMULA, survey, vce="robust").bse, robust * np.sqrt(400 / 399), rtol=1e-6
    )


def test_a_probit_outlier_far_in_the_tail_still_counts():
    rng = np.random.default_rng(1)
    x = np.append(rng.normal(size=20_000), 12)
    y = np.append(x[:-1] + rng.normal(size=20_000) > 0, False)
    best = optimize.minimize_scalar(
        lambda b: -special.log_ndtr((2 * y - 1) * b * x).sum(), (0.5, 1.5), tol=1e-12
    )
    fit = ss.probit("y ~ 0 + x", pd.DataFrame({"y": y, "x": x}))
    assert (fit.params["x"], fit.llf) == pytest.approx((best.x, -best.fun), rel=1e-6)


def test_a_survey_design_uses_t_and_f(survey):
    fit = ss.logit(FORMULA, survey, **STRATIFIED)
    assert fit.design_df == 15
    assert_allclose(fit.conf_int()[1] - fit.params, stats.t.ppf(0.975, 15) * fit.bse)
    slopes = fit.params.iloc[1:]
    wald = slopes @ np.linalg.solve(fit.cov_params().iloc[1:, 1:], slopes)
    assert fit.model_test.p_value == pytest.approx(stats.f.sf(wald * 12 / (15 * 4), 4, 12))


def test_odds_ratios_of_a_two_by_two_table():
    table = pd.DataFrame(
        [(1, 1)] * 30 + [(1, 0)] * 10 + [(0, 1)] * 20 + [(0, 0)] * 40, columns=["x", "y"]
    )
    row = ss.logit("y ~ x", table).odds_ratios().iloc[1]
    woolf = np.sqrt(1 / 30 + 1 / 10 + 1 / 20 + 1 / 40)
    assert (row.estimate, row.std_error) == pytest.approx((6, 6 * woolf))
    assert row.conf_high == pytest.approx(6 * np.exp(stats.norm.ppf(0.975) * woolf))
    with pytest.raises(OptionError, match="not log odds"):
        ss.probit("y ~ x", table).odds_ratios()


def test_weight_scale_and_row_order_change_nothing(survey):
    base = ss.logit(FORMULA, survey, **STRATIFIED)

    @settings(max_examples=10)
    @given(st.floats(1e-6, 1e9), st.integers(0, 100))
    def check(factor, seed):
        data = survey.assign(w=survey.w * factor).sample(frac=1, random_state=seed)
        fit = ss.logit(FORMULA, data.set_axis([0] * 400), **STRATIFIED)
        pd.testing.assert_frame_equal(fit.tidy(), base.tidy(), rtol=1e-8)
        assert (fit.aic, fit.llf) == pytest.approx((base.aic, base.llf * factor))

    check()


def test_dollars_beside_their_square_converge(survey):
    data = survey.assign(dollars=survey.age * 1e4 + 1e6)
    fit, tame = (
        ss.logit("y ~ dollars + I(dollars^2) + I(dollars^3)", data),
        ss.logit("y ~ poly(age, 3)", data),
    )
    assert fit.llf == pytest.approx(tame.llf, abs=1e-7)
    assert fit.tvalues.iloc[-1] == pytest.approx(tame.tvalues.iloc[-1], rel=1e-6)
    assert_allclose(fit.average(), tame.average(), rtol=1e-5)


def test_a_missing_value_leaves_every_array_and_is_counted(survey):
    holes = survey.assign(
        x=survey.x.mask(survey.index == 7), site=survey.site.mask(survey.index.isin([7, 8]))
    )
    fit = ss.logit(FORMULA, holes, cluster="site")
    assert_allclose(fit.bse, ss.logit(FORMULA, survey.drop([7, 8]), cluster="site").bse)
    assert (fit.nobs, fit.missing) == (398, {"site": 2, "x": 1})
    assert "site (2), x (1)" in str(fit)


@pytest.mark.parametrize("model", [ss.logit, ss.probit])
@pytest.mark.parametrize(
    ("terms", "named"),
    [
        ("rare", "'rare'"),
        ("level", r"'level\[T.b\]'"),
        ("score", "'score'"),
        ("u + v", "'u', 'v'"),
        ("I(1 - rare)", r"'I\(1 - rare\)'"),
    ],
)
def test_separation_names_the_terms(model, terms, named, survey):
    score = survey.y + np.linspace(0, 0.9, 400)
    data = survey.assign(
        level=np.where(survey.rare, "b", "a"), score=score, u=score + survey.w, v=survey.w
    )
    with pytest.raises(SeparationError, match=f"^{named} predicts y perfectly.*firth"):
        model(f"y ~ x + {terms}", data)


def test_separation_by_one_row_in_many_is_found():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(
        {"y": rng.integers(0, 2, 50_000), "x": rng.normal(size=50_000), "d": 0, "w": 1.0}
    )
    data.loc[777, ["d", "w"]] = 1, 1e-6
    with pytest.raises(SeparationError, match=r"'d' predicts y perfectly in 1 of"):
        ss.logit("y ~ x + d", data, weights="w")


def test_collinearity_names_the_terms(survey):
    with pytest.raises(
        CollinearityError, match="'born' is an exact combination of 'Intercept', 'age',"
    ):
        ss.logit("y ~ x + age + born", survey.assign(born=2023 - survey.age))
    with pytest.raises(CollinearityError, match="zero in every row"):
        ss.logit("y ~ g * flag", survey[~((survey.g == "west") & survey.flag)])


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_firth_matches_brglm2(link, survey, r_results):
    fit = getattr(ss, link)("y ~ x + age + rare", survey, penalty="firth")
    assert_allclose(fit.params, r_results["firth"][link]["coefficients"], rtol=1e-7)
    assert_allclose(fit.bse, r_results["firth"][link]["errors"], rtol=1e-6)


def test_firths_profile_intervals_match_logistf(survey, r_results):
    table, r = ss.logit("y ~ x + age + rare", survey, penalty="firth").tidy(), r_results["firth"]
    assert_allclose(table[["conf_low", "conf_high"]].T, [r["low"], r["high"]], rtol=1e-5)
    assert_allclose(table.p_value, r["p"], rtol=1e-4, atol=1e-12)


def test_firth_adds_a_half_to_each_cell_and_its_sandwich_does_not_collapse():
    table = pd.DataFrame([(1, 1)] * 30 + [(0, 1)] * 20 + [(0, 0)] * 40, columns=["x", "y"]).assign(
        w=1000.0
    )
    fit = ss.logit("y ~ x", table, penalty="firth", weights="w")
    assert fit.params["x"] == pytest.approx(np.log(30.5 / 0.5 * 40.5 / 20.5))
    assert fit.bse["x"] == pytest.approx(
        np.sqrt(1 / 30.5 + 1 / 0.5 + 1 / 20.5 + 1 / 40.5), rel=0.05
    )


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (STRATIFIED | {"strata": "lonely"}, DataError, "'6'.*lonely_psu="),
        ({"cluster": "one"}, DataError, "one cluster"),
        ({"cluster": "id"}, DataError, "differ only in letter case"),
        ({"weights": "x"}, DataError, "negative"),
        ({"weights": "g"}, DataError, "must be numbers"),
        ({"weights": "ww"}, DataError, "Did you mean 'w'"),
        ({"weights": "w", "vce": "classical"}, OptionError, "would ignore weights"),
        ({"vce": "cluster"}, OptionError, "needs cluster="),
        ({"vce": "robst"}, OptionError, "Did you mean 'robust'"),
        ({"penalty": "ridge"}, OptionError, "'firth'"),
        ({"subpop": "age > 200"}, DataError, "No rows are left"),
    ],
)
def test_unusable_designs_are_refused(options, error, message, survey):
    with pytest.raises(error, match=message):
        ss.logit(FORMULA, survey.assign(one=1, id=["aB", "Ab", "c", "d"] * 100), **options)


def test_too_few_clusters_give_no_joint_test_and_no_zero_errors(survey):
    assert ss.logit(FORMULA, survey, cluster="psu").model_test is None
    with pytest.raises(DataError, match="standard error of zero"):
        ss.logit("y ~ g", survey, cluster="g", vce="cluster")
