import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss
from survey_stats.core.errors import DataError, OptionError, SeparationError

FORMULA = "went ~ x + g"


def test_coefficients_effects_and_predictions_are_statas(in_stata):
    rows, check = in_stata
    fit = ss.mlogit("ym ~ x1 + x2 + factor(g)", rows)
    constants_last = fit.tidy().assign(last=lambda x: x.term == "Intercept")
    check(constants_last.sort_values(["equation", "last"]), "mlogit_e")
    check(ss.effects(fit).tidy(), "mlogit_ame")
    check(ss.effects(fit, at="means").tidy(), "mlogit_mem")
    check(ss.predictions(fit, along="g").tidy().sort_values(["ym", "g"]), "mlogit_g")


def test_it_matches_rs_nnet(levels, matches):
    fit = ss.mlogit(FORMULA, levels)
    r = matches(fit, "mlogit", rtol=1e-5)
    assert_allclose([fit.llf, fit.aic], [r["llf"], r["aic"]])
    assert_allclose(fit.predict()[:3], r["fitted"], rtol=1e-6)


def test_under_a_design_a_saturated_model_has_the_errors_of_separate_logits(levels):
    design = ss.design(levels, weights="w", cluster="psu", strata="stratum")
    fit = ss.mlogit("went ~ g", design).ratios().query("equation == 'Shelter'")
    pair = ss.logit("went == 'Shelter' ~ g", design, subpop="went != 'Inland'").ratios()
    figures = ["estimate", "std_error", "conf_low", "conf_high"]
    assert_allclose(fit[figures], pair[figures])


def test_the_base_changes_no_effect(levels):
    first, other = ss.mlogit(FORMULA, levels), ss.mlogit(FORMULA, levels, base="shelter")
    assert other.params["Home:x"] == pytest.approx(-first.params["Shelter:x"])
    pd.testing.assert_frame_equal(ss.effects(first).tidy(), ss.effects(other).tidy(), rtol=1e-5)
    assert first.wald_test("x").statistic == pytest.approx(other.wald_test("x").statistic)
    text = repr(ss.table(other, ratios=True))
    assert "Home vs Shelter" in text and "Relative-risk ratios" in text


def test_mistakes_are_refused_by_name(levels):
    with pytest.raises(OptionError, match="Did you mean 'Inland'"):
        ss.mlogit(FORMULA, levels, base="Inlnd")
    never = levels[(levels.g != "c") | (levels.went != "Inland")]
    with pytest.raises(SeparationError, match=r"'g\[T.c\]' predicts a level of went"):
        ss.mlogit(FORMULA, never)
    levels.loc[levels.z > 1, "went"] = "Refused"
    with pytest.raises(DataError, match="'Refused', which would be a level"):
        ss.mlogit(FORMULA, levels)
    assert "Refused" in ss.mlogit("factor(went) ~ x", levels).predict()


def test_a_posterior_with_groups_finds_the_level_that_they_move(levels):
    fit = ss.bayes.mlogit("went ~ x + (1 | psu)", levels, seed=1)
    sd = fit.tidy().query("term == 'sd(psu)'").set_index("equation")
    assert sd.conf_low["Inland"] < 0.6 < sd.conf_high["Inland"]
    assert sd.estimate["Shelter"] < sd.estimate["Inland"]
    assert_allclose(
        fit.average().estimate, levels.went.value_counts(normalize=True).sort_index(), atol=0.005
    )
    assert np.isfinite(fit.loo.elpd)
