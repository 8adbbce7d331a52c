import json

import cluster_coverage
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss
from survey_stats.core.errors import DataError, OptionError


@pytest.fixture
def rows():
    found = cluster_coverage.survey(8, np.random.default_rng(1))
    rng = np.random.default_rng(2)
    return found.assign(
        w=rng.lognormal(0, 0.4, len(found)),
        stage=found.y.astype(int) + (rng.random(len(found)) < 0.4),
        told=found.own + rng.normal(size=len(found)) > 0,
    )


def test_the_jackknife_is_statas(shared):
    folder = shared / "reference/stata18/few_clusters"
    stata = json.loads((folder / "figures.json").read_text())["results"]["jackknife_cluster"]
    fit = ss.linear("y ~ x1 + x2", pd.read_csv(folder / "data.csv"), cluster="g", vce="jackknife")
    assert_allclose(fit.bse, [stata[f"se_{x}"] for x in ("_cons", "x1", "x2")], rtol=1e-6)
    assert fit.design_df == stata["df_r"]


@pytest.mark.parametrize(
    ("name", "formulas"),
    [
        ("logit", ["y ~ own + shared"]),
        ("ologit", ["stage ~ own + shared"]),
        ("mlogit", ["stage ~ own"]),
        ("biprobit", ["y ~ own", "told ~ own + shared"]),
    ],
)
def test_under_30_clusters_the_default_refits_without_each(rows, name, formulas):
    model = getattr(ss, name)
    fit = model(*formulas, rows, weights="w", cluster="psu")
    without = [model(*formulas, rows[rows.psu != k], weights="w").params for k in range(8)]
    assert_allclose(fit.cov_params(), np.cov(without, rowvar=False) * 7 * 7 / 8, rtol=1e-5)
    assert fit.design_df == 7 and "jackknife over psu" in repr(fit)
    statas = model(*formulas, rows, weights="w", cluster="psu", vce="cluster")
    assert statas.design_df is None and "clustered by psu" in repr(statas)


def test_thirty_clusters_keep_the_sandwich_and_a_saved_fit_keeps_its_method(rows, tmp_path):
    assert ss.logit("y ~ own", rows.assign(psu=rows.index % 30), cluster="psu").design_df is None
    fit = ss.logit("y ~ own", rows, cluster="psu")
    assert repr(ss.load(fit.save(tmp_path / "a.fit"))) == repr(fit)


def test_a_treatment_given_to_one_cluster_cannot_pass_for_precise(rows):
    rows["treated"] = rows.psu == rows.groupby("psu").y.mean().idxmax()
    options = {"data": rows, "cluster": "psu"}
    assert ss.logit("y ~ treated", vce="cluster", **options).pvalues.iloc[1] < 0.01
    assert ss.logit("y ~ treated", **options).pvalues.iloc[1] > 0.2
    fixed = ss.logit("y ~ own + factor(psu)", **options)
    without = [
        ss.logit("y ~ own + factor(psu)", rows[rows.psu != k]).params["own"] for k in range(8)
    ]
    assert fixed.bse["own"] == pytest.approx(np.std(without) * np.sqrt(7), rel=1e-5)


def test_a_difference_of_shares_gets_nearly_the_jackknife_too(rows):
    means = [rows[rows.psu != k].groupby("sex").y.mean() for k in range(8)]
    expected = np.std([women - men for men, women in means]) * np.sqrt(7)
    result = ss.proportions("y ~ sex", rows, cluster="psu")
    assert result.tidy().std_error.iloc[-1] == pytest.approx(expected, rel=0.1)
    assert "jackknife" in repr(result)


def test_forgetting_the_strata_is_an_error_that_asks_about_them(survey):
    for model in (ss.logit, ss.bayes.logit):
        with pytest.raises(DataError, match="start again in each stratum"):
            model("y ~ x", survey.assign(psu=survey.psu % 2), weights="w", cluster="psu")
    with pytest.raises(OptionError, match="needs cluster="):
        ss.logit("y ~ x", survey, vce="jackknife")


def test_a_predicted_share_has_the_error_of_the_surveys_own_share(survey, root):
    """With its subgroups in the model, a logit reproduces each one's weighted share exactly."""
    design = ss.design(survey, weights="w", cluster="psu", strata="stratum")
    fit = ss.logit("y ~ x + age + g", design)
    direct = ss.linear("y ~ 0 + g", design)
    found = ss.predictions(fit, by="g").tidy()
    assert_allclose(found[["estimate", "std_error"]].T, [direct.params, direct.bse], rtol=1e-6)
    overall = ss.linear("y ~ 1", design).bse.iloc[0]
    assert fit.average()["std_error"] == pytest.approx(overall, rel=1e-6)
    assert fit.average(fixed_predictors=True)["std_error"] != pytest.approx(overall, rel=0.01)
    gaps = ss.predictions(fit, by="g").differences().tidy()
    assert_allclose(gaps.std_error, ss.linear("y ~ g", design).bse[1:], rtol=1e-6)


def test_a_posteriors_share_allows_for_the_predictors_and_for_few_clusters(rows):
    best, posterior = (
        f("y ~ own + shared", rows, cluster="psu") for f in (ss.logit, ss.bayes.logit)
    )
    widths = [np.diff(fit.average()[["conf_low", "conf_high"]]) for fit in (best, posterior)]
    assert widths[1] == pytest.approx(widths[0], rel=0.35)
    assert posterior.average(fixed_predictors=True)["std_error"] < posterior.average()["std_error"]


def test_under_clusters_aic_charges_each_term_its_design_effect():
    rows = cluster_coverage.survey(60, np.random.default_rng(1))
    plain, clustered = (ss.logit("y ~ useless", rows, cluster=x) for x in (None, "psu"))
    effect = (clustered.bse["useless"] / plain.bse["useless"]) ** 2
    assert effect > 3 and clustered.aic == pytest.approx(-2 * plain.llf + 2 * effect)
    assert clustered.bic is None
    assert ss.compare([ss.logit("y ~ 1", rows, cluster="psu"), clustered]).tidy().bic.notna().all()
    assert ss.compare([plain, clustered]).tidy().aic.isna().all()
