import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import survey_stats as ss
from survey_stats.core.errors import OptionError

FORMULA = "answered ~ x + z + g"
IN_R = {
    "logit": FORMULA,
    "linear": "w ~ x + g + stage",
    "poisson": "stage ~ x + g + offset(log(w))",
}


@pytest.mark.parametrize("name", IN_R)
def test_residuals_and_influence_match_r(rows, checked_in_r, name):
    options = {"vce": "classical"}
    found = ss.diagnostics(getattr(ss, name)(IN_R[name], rows, **options))
    influence = found.influence()
    ours = {kind: found.residuals(kind) for kind in ("response", "pearson", "deviance")}
    ours |= {"index": found.linear_predictor(), "leverage": influence["leverage"]}
    ours["cook"] = influence["cooks_distance"]
    for key, expected in checked_in_r[name].items():
        assert_allclose(ours[key][checked_in_r["rows"]], expected, rtol=1e-5, err_msg=key)


def test_linear_dfbetas_and_weighted_leverage_match_r(rows, svy, checked_in_r):
    fit, some = ss.linear(IN_R["linear"], rows), checked_in_r["rows"]
    names = ["Intercept", "x", "g[T.b]", "g[T.c]", "stage"]
    table = ss.diagnostics(fit).influence().loc[some, [f"dfbetas({x})" for x in names]]
    assert_allclose(table * fit.bse[names].to_numpy(), checked_in_r["dfbeta"], rtol=1e-6)
    leverage = ss.diagnostics(ss.logit(FORMULA, svy)).influence()["leverage"]
    assert_allclose(leverage[some], checked_in_r["weighted_leverage"], rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "formulas"),
    [
        ("ologit", ["stage ~ I(x + 50) + g"]),
        ("mlogit", ["went ~ x + g"]),
        ("heckprobit", ["left ~ x", "answered ~ z + x"]),
    ],
)
def test_dfbetas_are_near_the_change_on_refitting(rows, name, formulas):
    fit = getattr(ss, name)(*formulas, rows, weights="w")
    table = ss.diagnostics(fit).influence()
    row = table["cooks_distance"].nlargest(5).index[-1]
    change = (fit.params - fit.refit(rows.drop(row)).params) / fit.bse
    assert_allclose(table.filter(like="dfbetas").loc[row], change, atol=0.05 * change.abs().max())
    assert_allclose(table["leverage"].sum(), len(fit.params))


def test_a_row_with_its_own_coefficient_has_no_deletion(rows):
    fit = ss.linear("w ~ x + own", rows.assign(own=rows.index == 7))
    table = ss.diagnostics(fit).influence()
    assert table.index[table["cooks_distance"].isna()].tolist() == [7]
    assert_allclose(table["leverage"][7], 1)


def test_quantile_residuals_are_normal_under_the_right_model_only():
    rng = np.random.default_rng(3)
    x = rng.normal(size=3000)
    data = pd.DataFrame(
        {
            "x": x,
            "logit": (x + rng.logistic(size=3000) > 1).astype(int),
            "cloglog": (rng.exponential(size=3000) < np.exp(x)).astype(int),
            "ologit": np.digitize(x + rng.logistic(size=3000), [-1, 0, 2]),
            "poisson": rng.poisson(np.exp(x)),
            "linear": 3 * x + rng.normal(0, 2, 3000),
            "spread": rng.poisson(np.exp(x + rng.normal(size=3000))),
        }
    )
    for name in ("logit", "cloglog", "ologit", "poisson", "linear"):
        found = ss.diagnostics(getattr(ss, name)(f"{name} ~ x", data)).residuals("quantile")
        assert stats.kstest(found, "norm").pvalue > 0.01, name
        assert abs(np.corrcoef(found, x)[0, 1]) < 0.06 < np.corrcoef(found, data[name])[0, 1]
    wrong = ss.diagnostics(ss.poisson("spread ~ x", data)).residuals("quantile")
    assert np.isfinite(wrong).all() and wrong.std() > 1.3


def test_generalised_vifs_match_their_definition(svy, checked_in_r):
    table = ss.diagnostics(ss.ologit("stage ~ x * g + z", svy)).vif().tidy().set_index("term")
    assert_allclose(table["vif"][["x", "g", "z", "x:g"]], checked_in_r["gvif"], rtol=1e-8)


def test_the_auc_matches_all_pairs_and_their_jackknife(svy, checked_in_r):
    found = ss.diagnostics(ss.logit(FORMULA, svy)).auc().tidy().iloc[0]
    estimate, error = checked_in_r["auc"]
    assert_allclose(found["estimate"], estimate, rtol=1e-9)
    assert_allclose(found["std_error"], error, rtol=0.01)


def test_hosmer_lemeshow_matches_r(rows, checked_in_r):
    found = ss.diagnostics(ss.logit(FORMULA, rows)).goodness_of_fit().tidy().iloc[0]
    assert_allclose(found["statistic"], checked_in_r["hosmer_lemeshow"], rtol=1e-6)
    assert_allclose(found["p_value"], stats.chi2.sf(found["statistic"], 8))


def test_archer_lemeshow_matches_stata(blood_pressure):
    found = ss.diagnostics(blood_pressure).goodness_of_fit(as_stata=True).tidy().iloc[0]
    assert (round(found["statistic"], 2), found["df"], found["df_denominator"]) == (5.97, 9, 23)
    assert round(found["p_value"], 4) == 0.0003


def test_with_four_cells_the_test_of_fit_is_that_of_their_interaction():
    rng = np.random.default_rng(5)
    a, b = rng.integers(0, 2, (2, 20_000))
    y = rng.random(20_000) < special.expit(-1 + a + 0.5 * b + 0.15 * a * b)
    data = pd.DataFrame({"a": a, "b": b, "y": y, "psu": np.arange(20_000) % 200})
    svy = ss.design(data.assign(w=rng.lognormal(0, 0.3, 20_000)), weights="w", cluster="psu")
    found = ss.diagnostics(ss.logit("y ~ a + b", svy)).goodness_of_fit().tidy().iloc[0]
    saturated = ss.logit("y ~ a * b", svy)
    assert_allclose(found["df"], 1, rtol=1e-4)
    assert_allclose(found["statistic"], saturated.tvalues["a:b"] ** 2, rtol=0.05)
    with pytest.raises(OptionError, match="exactly"):
        ss.diagnostics(saturated).goodness_of_fit()


def test_calibration_groups_are_weighted_means(rows, svy):
    table = ss.diagnostics(ss.mlogit("went ~ g", svy)).calibration().tidy()
    shares = pd.crosstab(rows.g, rows.went, rows.w, aggfunc="sum", normalize="index")
    for level, groups in table.groupby("outcome"):
        assert_allclose(groups["estimate"], np.sort(shares[level]))
        assert_allclose(groups["predicted"], groups["estimate"], rtol=1e-6)


def test_a_selected_outcome_is_checked_among_the_selected(rows):
    rows["own"] = rows.x.where(rows.answered == 1)
    fit = ss.heckprobit("left ~ own", "answered ~ z + x", rows)
    found = ss.diagnostics(fit)
    expected = rows.left - fit.predict(outcome="left | answered")
    assert_allclose(found.residuals()["left"], expected)
    assert abs(expected.mean()) < 0.01
    assert found.goodness_of_fit().tidy()["p_value"].between(0.01, 1).tolist() == [True] * 3


def test_small_groups_and_rare_levels_are_not_drawn_or_reported(rows):
    rows.loc[[3, 30, 300, 500], "went"] = "Zoo"
    found = ss.diagnostics(ss.mlogit("went ~ x", rows))
    titles = [axes.get_title(loc="left") for axes in found.plot().axes]
    assert titles == ["went: Home", "went: Inland", "went: Shelter"]
    for result in (found, found.auc(), found.calibration(), found.goodness_of_fit()):
        assert "Zoo" in str(result) and "Zoo" not in str(result.summary().withheld())
    with pytest.raises(OptionError, match="nothing is drawn"):
        ss.diagnostics(ss.logit("answered ~ z", rows.head(50))).plot()


@pytest.mark.parametrize(
    ("name", "formula", "ask", "message"),
    [
        ("mlogit", "went ~ x", lambda x: x.residuals("quantile"), "with an order"),
        ("ologit", "stage ~ x", lambda x: x.residuals("deviance"), "no sign"),
        ("linear", "answered ~ x", lambda x: x.residuals("quantile"), "whole distribution"),
        ("logit", FORMULA, lambda x: x.residuals("person"), "Did you mean 'pearson'"),
        ("linear", "w ~ x", lambda x: x.auc(), "yes/no"),
        ("linear", "w ~ 0 + g", lambda x: x.vif(), "intercept"),
        ("logit", "answered ~ 1", lambda x: x.vif(), "no predictors"),
        ("ologit", "stage ~ x", lambda x: x.goodness_of_fit(as_stata=True), "one yes/no"),
    ],
)
def test_what_has_no_meaning_is_refused(rows, name, formula, ask, message):
    found = ss.diagnostics(getattr(ss, name)(formula, rows))
    with pytest.raises(OptionError, match=message):
        ask(found)
    assert "Largest leverage" in str(found)
