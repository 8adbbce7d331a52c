import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import survey_stats as ss
from survey_stats.core.errors import DataError, FormulaError, SeparationError

FORMULAS = ("left ~ x", "answered ~ z + x")
IN_STATA = ("ybh ~ x1 + x2 + g2 + g3", "s ~ z + x1")


@pytest.mark.parametrize(("name", "vce"), [("heckprobit_e", None), ("heckprobit_rob_e", "robust")])
def test_coefficients_are_statas(in_stata, name, vce):
    rows, check = in_stata
    check(ss.heckprobit(*IN_STATA, rows, vce=vce).tidy().iloc[[1, 2, 3, 4, 0, 6, 7, 5, 8]], name)


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("pmargin", None),
        ("pcond", "ybh | s"),
        ("p11", "ybh & s"),
        ("p10", "ybh & ~s"),
        ("p01", "~ybh & s"),
        ("p00", "~ybh & ~s"),
        ("psel", "s"),
    ],
)
def test_effects_are_statas(in_stata, name, outcome):
    """Stata was given the dummies as numbers, so it took their slopes."""
    rows, check = in_stata
    fit = ss.heckprobit(*IN_STATA, rows.assign(g2=rows.g2 + 2, g3=rows.g3 + 2))
    table = ss.effects(fit, outcome=outcome, as_stata=True).tidy()
    check(table[::-1] if name == "psel" else table, f"heckprobit_{name}")


def test_it_matches_the_likelihood_integrated_in_r(levels, matches):
    fit = ss.heckprobit(*FORMULAS, levels)
    assert fit.llf == pytest.approx(matches(fit, "heckprobit", rtol=1e-5)["llf"])
    separate = ss.probit(FORMULAS[0], levels).llf + ss.probit(FORMULAS[1], levels).llf
    assert fit.rho_test.statistic == pytest.approx(2 * (fit.llf - separate))
    assert f"Selected: {levels.answered.sum()}. Not selected: " in repr(fit)


def test_unselected_rows_need_neither_the_outcome_nor_its_predictors(levels, tmp_path):
    formulas = ("left ~ x + g + w", FORMULAS[1])
    whole = ss.heckprobit(*formulas, levels.assign(left=levels.left.fillna(1)))
    lacking = (levels.answered == 0) & (levels.index % 2 == 0)
    partial = levels.assign(g=levels.g.mask(lacking), w=levels.w.mask(lacking))
    fit = ss.load(ss.heckprobit(*formulas, partial).save(tmp_path / "a.fit", columns=["stratum"]))
    assert fit.nobs == 600 and len(ss.common_sample(partial, [fit])) == 600
    assert_allclose(fit.params, whole.params)
    assert fit.average()["estimate"] == pytest.approx(whole.predict()[~lacking].mean())
    for options in ({}, {"at": "means"}, {"variables": {"w": "sd"}, "by": "stratum"}):
        effects = ss.effects(fit, **options)
        assert effects.tidy().estimate.notna().all()
        assert f"{lacking.sum()} unselected rows that lack a predictor" in repr(effects)
    assert ss.compare([ss.heckprobit(*FORMULAS, partial), fit]).tidy().test_df[1] == 3


def test_one_question_can_give_the_outcome_and_the_selection(levels):
    levels["said"] = levels.left.map({0: "No", 1: "Yes"}).fillna("Refused")
    fit = ss.heckprobit("said == 'Yes' ~ x", "said != 'Refused' ~ z + x", levels)
    assert_allclose(fit.params, ss.heckprobit(*FORMULAS, levels).params)
    assert "selected:z" in fit.params


def test_the_corrected_share_covers_where_the_observed_one_misses():
    rng, covered, naive = np.random.default_rng(3), [], []
    for _ in range(100):
        z, shared, own = rng.normal(size=(3, 1500))
        answered = 0.3 + z + shared > 0
        left = np.where(answered, 0.6 * shared + 0.8 * own > 0.3, np.nan)
        rows = pd.DataFrame({"z": z, "answered": answered, "left": left})
        fits = ss.heckprobit("left ~ 1", "answered ~ z", rows), ss.probit("left ~ 1", rows)
        for found, fit in zip((covered, naive), fits, strict=True):
            share = fit.average()
            found.append(share.conf_low < special.ndtr(-0.3) < share.conf_high)
    assert np.mean(covered) >= 0.9 and np.mean(naive) < 0.05


def test_the_diagnosis_gives_the_shares_the_exclusion_and_the_curve(levels):
    fit = ss.heckprobit(*FORMULAS, levels)
    found = ss.diagnose(fit)
    everyone, selected, unselected = found.tidy().estimate
    share = fit.average(outcome="answered")["estimate"]
    assert everyone == pytest.approx(share * selected + (1 - share) * unselected)
    assert selected == pytest.approx(levels.left.mean(), abs=0.003)
    assert found.first_stage_f == pytest.approx(fit.tvalues["answered:z"] ** 2)
    at_zero = found.sensitivity.set_index("rho").estimate[0]
    assert at_zero == pytest.approx(ss.probit("left ~ x", levels).predict(levels).mean())
    assert found.plot().axes[0].get_ylabel() == "Share, as a probability"
    assert "No exclusion restriction" in repr(ss.heckprobit("left ~ x + z", FORMULAS[1], levels))


@pytest.mark.parametrize(
    ("outcome", "selection", "error", "message"),
    [
        ("left ~ x", "stage ~ z", FormulaError, "selection must be 1/0"),
        ("left ~ x + answered", "answered ~ z", FormulaError, "use ss.biprobit"),
        ("answered ~ z", "left ~ x", DataError, "is yes in all"),
        ("left ~ x + sure", "answered ~ z", SeparationError, "'sure' predicts left"),
    ],
)
def test_mistakes_are_refused_by_name(levels, outcome, selection, error, message):
    levels["sure"] = 1 * ((levels.left == 1) & (levels.stage == 4))
    with pytest.raises(error, match=message):
        ss.heckprobit(outcome, selection, levels)
