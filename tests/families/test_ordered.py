import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import survey_stats as ss
from survey_stats.core.errors import (
    CollinearityError,
    DataError,
    FormulaError,
    LimitError,
    OptionError,
    SeparationError,
)

FORMULA = "stage ~ x + g"
DESIGN = {"weights": "w", "cluster": "psu", "strata": "stratum"}
WORDS = {1: "Not yet", 2: "Thinking", 3: "Started", 4: "Done"}
both_links = pytest.mark.parametrize("name", ["ologit", "oprobit"])


@both_links
def test_coefficients_and_effects_are_statas(in_stata, name):
    rows, check = in_stata
    fit = getattr(ss, name)("yo ~ x1 + x2 + factor(g)", rows)
    check(fit.tidy(), f"{name}_e")
    check(ss.effects(fit).tidy(), f"{name}_ame")


def test_predictions_are_statas(in_stata):
    rows, check = in_stata
    fit = ss.ologit("yo ~ x1 + x2 + factor(g)", rows)
    check(ss.predictions(fit, at={"x1": [-1, 0, 1]}).tidy().sort_values(["yo", "x1"]), "ologit_at")


@both_links
def test_it_matches_rs_ordinal(levels, matches, name):
    fit = getattr(ss, name)(FORMULA, levels)
    r = matches(fit, name)
    assert_allclose([fit.llf, fit.aic], [r["llf"], r["aic"]])
    assert_allclose(fit.predict()[:3], r["fitted"])
    assert fit.model_test.statistic == pytest.approx(
        2 * (fit.llf - ss.ologit("stage ~ 1", levels).llf)
    )


@both_links
def test_under_a_design_it_matches_svyolr(levels, matches, name):
    matches(getattr(ss, name)(FORMULA, levels, **DESIGN), f"{name}_survey", rtol=1e-5)


def test_an_offset_matches_rs_ordinal(levels, matches):
    fit = ss.ologit("stage ~ g + offset(x / 2 + 3)", levels)
    matches(fit, "ologit_offset")
    assert fit.llnull == pytest.approx(ss.ologit("stage ~ offset(x / 2 + 3)", levels).llf)


def test_two_levels_give_the_logit(levels):
    ordered, binary = (fit("I(stage > 2) ~ x + g", levels) for fit in (ss.ologit, ss.logit))
    assert_allclose(ordered.params, [*binary.params[1:], -binary.params.iloc[0]])


def test_a_predictors_origin_moves_only_the_cutpoints(levels):
    plain, far = ss.ologit(FORMULA, levels), ss.ologit(FORMULA, levels.assign(x=levels.x + 2020))
    assert_allclose(far.tvalues[:3], plain.tvalues[:3], rtol=1e-7)
    assert_allclose(far.params[3:], plain.params[3:] + 2020 * plain.params["x"])


def test_the_order_comes_from_numbers_codes_or_the_user_and_is_never_guessed(levels, tmp_path):
    expected, words = ss.ologit(FORMULA, levels).params, levels.stage.map(WORDS)
    worded = levels.assign(stage=words)
    with pytest.raises(FormulaError, match=r"order of .* is not known"):
        ss.ologit(FORMULA, worded)
    with pytest.raises(FormulaError, match="is not known"):
        ss.ologit(FORMULA, levels.assign(stage=words.astype("category")))
    levels.to_stata(tmp_path / "a.dta", value_labels={"stage": WORDS})
    labelled = ss.ologit(FORMULA, ss.read(tmp_path / "a.dta"))
    typed = ", ".join(map(repr, WORDS.values()))
    for fit in (
        labelled,
        ss.ologit(FORMULA, ss.recode(worded, {"stage": {"levels": list(WORDS.values())}})),
        ss.ologit(f"factor(stage, levels = c({typed})) ~ x + g", worded),
    ):
        assert_allclose(fit.params, expected)
        assert list(fit.predict()) == list(WORDS.values())
    assert_allclose(labelled.predict(outcome=3), labelled.predict()["Started"])


def test_a_set_of_levels_is_a_list_or_a_condition(levels):
    fit = ss.ologit(FORMULA, levels)
    each = fit.predict()
    assert_allclose(each.sum(axis=1), 1)
    assert_allclose(fit.predict(outcome=[1, 3]), each["1"] + each["3"])
    assert_allclose(fit.predict(outcome="stage >= 3"), each["3"] + each["4"])
    effects = ss.effects(fit, variables="x").tidy()
    assert effects.estimate.sum() == pytest.approx(0, abs=1e-9)
    assert effects.event.tolist() == [f"stage: {k}" for k in range(1, 5)]
    [top] = ss.effects(fit, variables="x", outcome="stage > 2").tidy().estimate
    assert top == pytest.approx(effects.estimate[2:].sum())
    assert_allclose(fit.average().estimate, each.mean())
    for outcome, message in [
        ("7", "not a level"),
        ("stage > 0", "every level"),
        (None, "Say which"),
    ]:
        with pytest.raises(OptionError, match=message):
            fit.probability_draws(outcome=outcome)


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        ("stage ~ 0 + g", FormulaError, "cutpoints in place of an intercept"),
        ("stage ~ x + I(0 * x + 2)", CollinearityError, "the cutpoints"),
        ("x ~ g", LimitError, "ss.linear"),
        ("stage ~ x + top", SeparationError, "'top' predicts a level of stage"),
        ("coded ~ x", DataError, "codes for no answer"),
        ("asked ~ x", DataError, "'Refused', which is no point on its scale"),
    ],
)
def test_mistakes_are_refused_by_name(levels, formula, error, message):
    levels["top"] = 1 * ((levels.stage == 4) & (levels.z > 1))
    levels["coded"] = levels.stage.mask(levels.z > 1, 9)
    asked = levels.stage.map(WORDS).mask(levels.z > 1, "Refused")
    levels["asked"] = pd.Categorical(asked, [*WORDS.values(), "Refused"], ordered=True)
    with pytest.raises(error, match=message):
        ss.ologit(formula, levels)


@both_links
def test_the_likelihood_holds_far_into_the_tails(levels, name):
    family = getattr(ss, name)(FORMULA, levels).spec.family
    log_cdf = special.log_expit if name == "ologit" else special.log_ndtr
    index = [np.array([-300.0, 300, 300, -300]), *np.array([[-1.0], [0], [1]])]
    y = np.array([[3.0, 0, 1, 0]])
    found = family.derivatives(y, index)
    top_of_second = log_cdf(-300) + np.log1p(-np.exp(log_cdf(-301) - log_cdf(-300)))
    expected = [log_cdf(-301), log_cdf(-301), top_of_second, 0]
    assert_allclose(found.log_likelihood, expected, atol=1e-12)
    assert np.isfinite(found.slopes).all()


def test_nested_models_and_the_multinomial_can_be_compared(levels):
    fits = {x: ss.ologit(f"stage ~ {x}", levels) for x in ("1", "x", "poly(x, 2)")}
    table = ss.compare(fits | {"free": ss.mlogit("stage ~ x", levels)}).tidy()
    assert table.against[1:3].tolist() == ["1", "x"] and table.df.tolist() == [3, 4, 5, 6]
    weighted = [ss.ologit(f"stage ~ {x}", levels, **DESIGN) for x in ("x", "x + g")]
    table = ss.compare(weighted).tidy()
    assert table.statistic[1] == pytest.approx(weighted[1].wald_test("g").statistic)
    assert table.bic.notna().all()


def test_brants_test_under_a_design_is_that_of_stacked_logits(levels, in_r):
    result = ss.ologit(FORMULA, levels, **DESIGN).parallel_lines()
    table = result.tidy()
    chi2 = table.statistic * table.df * 54 / table.df_denominator
    assert_allclose(chi2, in_r["brant_survey"], rtol=1e-6)
    separate = ss.logit("I(stage > 2) ~ x + g", levels, **DESIGN)
    assert_allclose(result.by_cutpoint["cut2"], separate.params[1:])


@both_links
def test_brants_test_holds_its_size_and_finds_the_term_at_fault(name):
    rng, p_values = np.random.default_rng(2), []
    errors = rng.logistic if name == "ologit" else rng.normal
    for _ in range(150):
        rows = pd.DataFrame(rng.normal(size=(500, 2)), columns=["a", "b"])
        latent = 0.5 * rows.a + errors(size=500)
        rows["y"] = np.searchsorted([-0.8, 0, 0.8], latent)
        p_values.append(getattr(ss, name)("y ~ a + b", rows).parallel_lines().tidy().p_value[0])
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    rows["y"] = np.searchsorted([-0.8, 0, 0.8], latent * np.exp(0.7 * rows.b))
    found = getattr(ss, name)("y ~ a + b", rows).parallel_lines().tidy().set_index("term").p_value
    assert found["b"] < 1e-4 < found["a"]


def test_the_posterior_keeps_close_cutpoints_in_order():
    """Without predictors, and with a level of two respondents, it is integrated on a grid."""
    counts = np.array([30, 2, 20])
    fit = ss.bayes.ologit("y ~ 1", pd.DataFrame({"y": np.repeat([1, 2, 3], counts)}), seed=1)
    low, high = np.meshgrid(*[np.linspace(-2, 3, 800)] * 2)
    shares = np.diff(special.expit([low - np.inf, low, high, high + np.inf]), axis=0).clip(0)
    centres = special.logit(np.cumsum(counts)[:2] / counts.sum())
    density = np.prod(shares.T**counts, axis=-1).T
    density *= stats.norm.pdf(low, centres[0], 2.5) * stats.norm.pdf(high, centres[1], 2.5)
    gaps = np.diff(fit.uncertainty.values).ravel()
    assert gaps.min() > 0 and fit.diagnostics.divergences == 0
    assert gaps.mean() == pytest.approx(np.average(high - low, weights=density), rel=0.05)
    assert fit.params["cut1"] == pytest.approx(np.average(low, weights=density), abs=0.02)


def test_a_posterior_with_groups_weights_and_a_far_origin_finds_the_slope(levels):
    levels["x"] += 2020
    best = ss.ologit(FORMULA, levels, weights="w", cluster="psu")
    fit = ss.bayes.ologit(f"{FORMULA} + (1 | stratum)", levels, weights="w", cluster="psu", seed=1)
    assert (np.abs(fit.params - best.params) < 0.6 * best.bse).all()
    assert_allclose(fit.average().estimate, best.average().estimate, atol=0.02)


def test_a_rare_level_is_named_in_no_table_or_plot(levels):
    names = levels.stage.map(WORDS).mask(levels.index < 4, "Secret")
    levels["stage"] = pd.Categorical(names, [*WORDS.values(), "Secret"], ordered=True)
    fit = ss.ologit("stage ~ x", levels)
    curves = ss.predictions(fit, along="x")
    for result in (
        fit,
        ss.effects(fit),
        ss.table(ss.effects(fit)),
        curves,
        ss.mlogit("stage ~ x", levels),
    ):
        assert "Secret" not in result.summary().withheld().text()
    for figure in (curves.plot(), curves.plot(stacked=True), ss.effects(fit).plot()):
        texts = " ".join(x.get_text() for x in figure.findobj(lambda x: hasattr(x, "get_text")))
        assert "Started" in texts and "Secret" not in texts


def test_a_table_has_untested_cutpoints_comparable_criteria_and_short_headings(levels):
    levels["stage"] = pd.Categorical(levels.stage.map(WORDS), WORDS.values(), ordered=True)
    fit = ss.ologit(FORMULA, levels)
    table = ss.table({"Ordered": fit, "Free": ss.mlogit(FORMULA, levels)}, ratios=True).summary()
    [first] = [row.cells for row in table.rows if row.cells[0] == "Cutpoint 1"]
    assert first[1] == f"{fit.params['cut1']:.3f}" and "cannot be compared" not in table.text()
    assert ss.table(ss.effects(fit)).summary().header[1:] == tuple(WORDS.values())
