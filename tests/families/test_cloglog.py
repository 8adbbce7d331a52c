from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss
from survey_stats.families.cloglog import CLOGLOG


@pytest.mark.parametrize(
    ("case", "term", "options"),
    [
        ("cloglog", "", {}),
        ("cloglog_offset", " + offset(log(hh.size))", {}),
        ("cloglog_offset", "", {"exposure": "hh.size"}),
        ("cloglog_offset", "", {"offset": "logged"}),
    ],
)
def test_fits_match_r(survey, matches, case, term, options, tmp_path):
    survey["logged"] = np.log(survey["hh.size"])
    fit = ss.cloglog(f"y ~ x + g{term}", survey, **options)
    for same in (fit, fit.refit(survey), ss.load(fit.save(tmp_path / "hazards.fit"))):
        r = matches(same, case)
        found = [same.llf, same.aic, same.bic, same.model_test.statistic, *same.predict()[:5]]
        assert_allclose(found, [r["llf"], r["aic"], r["bic"], r["lr"], *r["fitted"]], rtol=1e-6)


def test_an_offset_under_a_design_matches_r(survey, matches):
    design = ss.design(survey, weights="w", cluster="psu", strata="stratum")
    matches(ss.cloglog("y ~ x + g", design, exposure="hh.size"), "cloglog_survey")


def test_ratios_are_of_hazards(survey):
    fit = ss.cloglog("y ~ flag", survey)
    without, with_flag = -np.log1p(-survey.y.groupby(survey.flag).mean())
    assert fit.ratios().estimate[1] == pytest.approx(with_flag / without)
    assert "Hazard ratio" in repr(fit.summary(ratios=True))
    assert set(ss.table(fit, ratios=True).tidy().kind) == {"Hazard ratio"}
    with pytest.raises(ss.errors.OptionError, match="not log odds"):
        fit.odds_ratios()


@pytest.mark.parametrize("answer", [0, 1])
def test_a_level_with_one_answer_is_named(survey, answer):
    survey["same"] = survey.y.where(survey.g != "west", answer)
    with pytest.raises(ss.SurveyStatsError, match=r"'g\[T.west\]' predicts same perfectly"):
        ss.cloglog("same ~ x + g", survey)


def test_complete_separation_is_named(survey):
    survey["high"] = (survey.x > 0.3).astype(int)
    with pytest.raises(ss.SurveyStatsError, match=r"'x'.* high perfectly"):
        ss.cloglog("high ~ x", survey)


@pytest.mark.parametrize("shift", [-500.0, -30.0, 30.0, 500.0])
def test_a_constant_offset_moves_only_the_intercept(survey, shift):
    plain = ss.cloglog("y ~ x", survey)
    moved = ss.cloglog("y ~ x", survey.assign(shift=shift), offset="shift")
    assert_allclose(moved.params + np.array([shift, 0]), plain.params, atol=1e-6)


@pytest.fixture
def family(survey):
    return ss.cloglog("y ~ x", survey).spec.family


@pytest.mark.parametrize("index", [-700, -100, -30, -11.6, -11.4, -3, 0, 2, 6])
def test_an_events_likelihood_matches_long_arithmetic(family, index):
    with localcontext(prec=800):
        step = Decimal("1e-30")
        below, at, above = (
            (1 - (-(Decimal(index) + k * step).exp()).exp()).ln() for k in (-1, 0, 1)
        )
        slope, curvature = (above - below) / (2 * step), (2 * at - above - below) / step**2
    y, indices = np.ones((1, 1)), [np.array([index], dtype=float)]
    found = family.derivatives(y, indices)
    assert_allclose(family.log_likelihood(y, indices), float(at), rtol=1e-12, atol=1e-15)
    assert_allclose(found.slopes[0], float(slope), rtol=1e-12)
    assert_allclose(found.curvature[0][0], float(curvature), rtol=1e-9)


@pytest.mark.filterwarnings("error")
def test_extreme_indices_are_quiet(family):
    index = np.array([-1e6, -800, -300, 300, 800, 1e6])[:, None] * np.ones(2)
    y = np.array([[0.0, 1.0]])
    found = family.derivatives(y, [index])
    assert np.isfinite([found.slopes[0], found.curvature[0][0], CLOGLOG.derivative(index)]).all()
    assert (family.log_likelihood(y, [index]) <= 0).all()
    assert_allclose(CLOGLOG.inverse(index), index > 0, atol=1e-100)
    assert CLOGLOG.function(np.array([0.0, 1.0])).tolist() == [-np.inf, np.inf]
