import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import survey_stats as ss

SET = ["experience", "experience + degree", "experience * age"]


def test_criteria_and_the_likelihood_ratio_match_r(core, in_r):
    fits = [ss.logit(f"prepared ~ {terms}", core) for terms in ("age", "poly(age, 3) + degree")]
    table, r = ss.compare(fits).tidy(), in_r["plain"]
    assert_allclose(table[["aic", "bic"]].T, [r["aic"], r["bic"]], atol=1e-5, rtol=0)
    assert table.loc[1, ["against", "test", "test_df"]].tolist() == ["Model 1", "LR χ²", 4]
    assert table.statistic[1] == pytest.approx(r["lr"], abs=1e-5)
    assert_allclose(table.aic_weight, special.softmax(-np.array(r["aic"]) / 2))
    formula = "prepared ~ experience * degree + poly(age, 2) + I(age * experience) + race_selfid"
    assert ss.wald(ss.logit(formula, core), "degree").tidy().statistic[0] == pytest.approx(
        r["wald"], abs=1e-5
    )


def test_design_based_criteria_match_r_survey_whatever_the_weights_scale(storm, design, in_r):
    fits = [
        ss.logit(
            f"prepared ~ {terms}", storm.assign(hazard_weight=storm.hazard_weight * scale), **design
        )
        for terms, scale in zip(SET, (1, 1000, 0.01), strict=True)
    ]
    comparison = ss.compare(fits)
    table = comparison.tidy()
    assert_allclose(
        table[["aic", "bic"]].T, [in_r["design_aic"], in_r["design_bic"]], atol=1e-5, rtol=0
    )
    assert "against the union" in str(comparison)
    assert table.llf[0] < table.llf[1:].min()
    # R gives the chi-squared; Stata's adjusted F is that times (d − k + 1) / (d k).
    d = fits[0].design_df
    assert table.statistic[1] == pytest.approx(in_r["design_wald"] * (d - 1) / (2 * d), abs=1e-5)
    assert table.against[1:].tolist() == ["Model 1", "Model 1"]
    assert ss.wald(fits[1]).tidy().statistic[1] == pytest.approx(table.statistic[1])
    assert f"{table.bic[2]:.2f}" in str(ss.table(fits))


def test_bivariate_fits_are_nested_whatever_the_order_of_equations_and_rows(recursive):
    data = recursive(1500).assign(u=lambda d: np.cos(d.index))
    small = ss.biprobit("a ~ x + z", "b ~ a + x", data, weights="w")
    shuffled = data.sample(frac=1, random_state=1)
    large = ss.biprobit("b ~ a + poly(x, 2)", "a ~ x + z + u", shuffled, weights="w")
    table = ss.compare([small, large]).tidy()
    wald = large.wald_test(["b:poly(x, 2)[2]", "a:u"]).statistic
    assert (table.statistic[1], table.test_df[1]) == (pytest.approx(wald), 2)
    assert table.bic[1] == pytest.approx(-2 * large.llf / data.w.mean() + 9 * np.log(1500))
    constants = ss.biprobit("a ~ 1", "b ~ 1", data, weights="w")
    assert table.pseudo_r2[0] == pytest.approx(1 - small.llf / constants.llf)
    assert ss.wald(large, {"One": "a:x", "Both": "x"}).tidy().df.tolist() == [1, 3]


def test_fits_that_are_not_nested_are_ranked_but_not_tested(survey):
    fits = [
        ss.logit("y ~ x", survey),
        ss.logit("y ~ age + g", survey),
        ss.probit("y ~ x + g", survey),
    ]
    table = ss.compare(fits).tidy()
    assert "against" not in table
    assert_allclose(table.aic_diff, [fit.aic - min(f.aic for f in fits) for fit in fits])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (
            lambda d: ss.logit("y ~ x + age", d.assign(age=d.age.mask(d.index < 3))),
            "different rows.*'age'.*common_sample",
        ),
        (lambda d: ss.logit("flag ~ x", d), "different outcomes"),
        (lambda d: ss.logit("y == 0 ~ x", d), "different outcomes"),
        (lambda d: ss.biprobit("y ~ x", "flag ~ x", d), "different outcomes"),
        (lambda d: ss.logit("y ~ x", d, weights="w"), "different weights"),
        (lambda d: ss.logit("y ~ x", d.assign(y=d.y[::-1].to_numpy())), "not the same ones"),
        (
            lambda d: ss.logit("y ~ x", d.assign(x=d.age).set_axis(d.index + 400)),
            "not the same ones",
        ),
        (lambda d: "a fit", "compare takes"),
    ],
)
def test_fits_on_other_rows_or_outcomes_are_never_ranked(survey, other, message):
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.compare([ss.logit("y ~ x", survey), other(survey)])


def test_balanced_subsamples_of_other_people_are_not_the_same_rows(survey):
    halves = [
        survey[i::2].groupby("y").head(60).sort_values("y").reset_index(drop=True)[["y", "x"]]
        for i in (0, 1)
    ]
    with pytest.raises(ss.SurveyStatsError, match="not the same ones"):
        ss.compare([ss.logit("y ~ x", half) for half in halves])


def test_a_common_sample_keeps_the_design_outside_a_subpopulation(survey):
    data = survey.assign(x=survey.x.mask(survey.index < 5), age=survey.age.mask(survey.site == 20))
    formulas = ["y ~ x", "y ~ age"]
    common = ss.common_sample(data, formulas)
    assert ss.compare([ss.logit(f, common) for f in formulas]).tidy().nobs.tolist() == [375, 375]
    assert ss.sample_flow(common).tidy().removed.tolist() == [0, 5, 20]
    assert len(ss.common_sample(data, formulas, subpop="site < 20")) == 395


def test_loo_agrees_with_leaving_each_row_out_by_quadrature(survey):
    data, grid = survey.head(60), np.linspace(-6, 6, 2001)
    fits = {
        name: ss.bayes.logit(
            f"y ~ 0 + {name}", data, priors={name: "normal(0, 1)"}, draws=10_000, seed=1
        )
        for name in ("x", "rare")
    }
    exact = []
    for name in fits:
        p = special.expit(np.outer(grid, data[name] * (2 * data.y - 1)))
        posterior = stats.norm.pdf(grid) * p.prod(axis=1)
        exact.append(np.log(posterior.sum() / (posterior @ (1 / p))))
    table = ss.compare(fits | {"ML": ss.logit("y ~ x", data)}).tidy()
    assert_allclose(table.elpd_loo[:2], np.sum(exact, axis=1), atol=0.1)
    assert_allclose(table.elpd_se[:2], np.std(exact, axis=1) * np.sqrt(60), rtol=0.03)
    assert table.elpd_diff_se.max() == pytest.approx(
        np.std(exact[0] - exact[1]) * np.sqrt(60), rel=0.03
    )
    assert table.high_k[:2].tolist() == [0, 0]
    assert table.aic.notna().tolist() == [False, False, True]


def test_a_row_that_sways_the_fit_is_flagged(survey):
    data = survey.head(60).assign(one=lambda d: 1 * (d.index == 0))
    fit = ss.bayes.logit("y ~ one", data, priors={"one": "normal(0, 30)"}, seed=1)
    found = ss.compare([fit])
    assert found.tidy().high_k[0] == 1
    assert "unreliable" in str(found)


def test_weighted_loo_is_near_the_design_based_aic(recursive):
    data = recursive(2000)
    posterior, ml = (
        model("b ~ x + z + a", data, weights="w") for model in (ss.bayes.logit, ss.logit)
    )
    # The AIC leaves out the intercept's design effect, which is about 1.6 here.
    assert -2 * posterior.loo.elpd == pytest.approx(ml.aic + 2 * 1.6, abs=1)
