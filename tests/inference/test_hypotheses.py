import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import survey_stats as ss
from survey_stats.core.errors import FormulaError, OptionError

FORMULA = "answered ~ x + z + g"
BOTH = ["estimate", "std_error"]


def first(source, text, **options):
    return ss.hypothesis(source, text, **options).tidy().iloc[0]


def figures(source, text, **options):
    return first(source, text, **options)[BOTH].to_numpy(float)


@pytest.fixture
def fit(svy):
    return ss.logit(FORMULA, svy)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("difference", "`g[T.b]` = `g[T.c]`"),
        ("difference", "g[b] == g[T.c]"),
        ("quotient", "x / z"),
        ("odds_ratio", "exp(2 * x + g[b])"),
    ],
)
def test_expressions_match_svycontrast(fit, checked_in_r, name, text):
    assert_allclose(figures(fit, text), checked_in_r[name], rtol=1e-6)


@pytest.mark.parametrize(
    "texts", ["g[b] = g[c] = 0", ["g[b]", "g[c]"], ["g[b] = g[c]", "0 = g[c]", "2 * g[b]"]]
)
def test_a_joint_test_is_the_designs_f_without_redundant_rows(fit, checked_in_r, texts):
    joint = ss.hypothesis(fit, texts).joint
    assert (joint.df, joint.df_denominator) == (2, 53)
    assert_allclose(joint.statistic, checked_in_r["joint"] * 53 / (54 * 2), rtol=1e-6)


def test_a_joint_test_matches_statas(blood_pressure):
    joint = ss.hypothesis(blood_pressure, "race[Black] = race[Other] = 0").joint
    assert str(joint).startswith("Wald F(2, 30) = 11.15,")


def test_conflicting_rows_or_too_few_clusters_leave_no_joint_test(fit, rows):
    assert ss.hypothesis(fit, ["x = 0", "x = 1"]).joint is None
    few = ss.logit(FORMULA, rows.assign(site=rows.psu % 4), cluster="site")
    found = ss.hypothesis(few, "x = z = g[b] = g[c] = 0")
    assert found.joint is None and "No joint test" in str(found)
    assert_allclose(found.tidy()["p_value"], few.pvalues[["x", "z", "g[T.b]", "g[T.c]"]])


@pytest.mark.parametrize("adjust", ["holm", "fdr", "bonferroni"])
def test_corrections_match_p_adjust(fit, checked_in_r, adjust):
    table = ss.hypothesis(fit, ["x", "z", "g[b]", "g[c]"], adjust=adjust).tidy()
    assert_allclose(table["p_adjusted"], checked_in_r[adjust], rtol=1e-4)


def test_an_exponential_is_the_odds_ratio(fit):
    columns = [*BOTH, "conf_low", "conf_high", "p_value"]
    expected = fit.odds_ratios().set_index("term").loc["x", columns]
    assert_allclose(first(fit, "exp(x)")[columns].astype(float), expected.astype(float), rtol=1e-6)


def test_a_risk_ratio_has_katzs_interval(rows):
    a, b = (rows.answered[rows.g == level] for level in "ab")
    ratio = b.mean() / a.mean()
    error = np.sqrt(1 / a.sum() - 1 / len(a) + 1 / b.sum() - 1 / len(b))
    risks = ss.predictions(ss.logit("answered ~ g", rows), along="g")
    found = first(risks, "`g=b` / `g = a`")
    ends = ratio * np.exp(np.array([-1, 1]) * stats.norm.ppf(0.975) * error)
    assert_allclose(found[["conf_low", "conf_high"]].astype(float), ends, rtol=1e-6)
    assert_allclose(found["statistic"], np.log(ratio) / error, rtol=1e-6)
    plain = first(risks, "g[b] / g[a]", log=False)
    assert_allclose(plain["statistic"], (ratio - 1) / (ratio * error), rtol=1e-6)
    odds = first(risks, "(g[b] / (1 - g[b])) / (g[a] / (1 - g[a]))")
    assert_allclose(odds["p_value"], risks.fit.pvalues["g[T.b]"], rtol=1e-6)


def test_across_equations_a_difference_is_a_change_of_base(svy):
    fit, rebased = (ss.mlogit("went ~ x", svy, base=base) for base in ("Home", "Inland"))
    expected = [rebased.params["Shelter:x"], rebased.bse["Shelter:x"]]
    assert_allclose(figures(fit, "Shelter:x = Inland:x"), expected, rtol=1e-6)
    assert_allclose(figures(fit, "-Inland:x + Shelter:x"), expected, rtol=1e-6)


def test_rho_is_the_transformed_parameter(rows):
    fit = ss.heckprobit("left ~ x", "answered ~ z + x", rows)
    assert_allclose(figures(fit, "rho"), fit.tidy().iloc[-1][BOTH].astype(float), rtol=1e-6)


def test_a_term_that_looks_like_a_function_is_a_name(rows):
    fit = ss.logit("answered ~ w + log(w) + I(x^2) + x:g", rows)
    texts = ["log(w)", "I(x^2)", "g[b]:x", "log(abs(w))"]
    expected = [*fit.params[["log(w)", "I(x^2)", "x:g[b]"]], np.log(abs(fit.params["w"]))]
    assert_allclose(ss.hypothesis(fit, texts).tidy()["estimate"], expected)


def test_effects_are_named_by_variable_level_and_condition(rows):
    rows["band"] = np.where(rows.z > 0, "$10,000 or more", "Less")
    effects = ss.effects(ss.logit("answered ~ x * band + g", rows), by="band", variables=["x", "g"])
    text = "`x, band=Less` = `band=$10,000 or more, x`"
    assert_allclose(figures(effects, text), effects.differences().tidy()[BOTH].iloc[0], rtol=1e-6)
    assert_allclose(figures(effects, "g[c]:band[less]"), effects.tidy()[BOTH].iloc[-1], rtol=1e-6)
    with pytest.raises(OptionError, match=r"'g\[b\]' could be any of .*'g\[b\], band=Less'"):
        ss.hypothesis(effects, "g[b]")


def test_effects_on_every_level_add_to_zero(svy):
    effects = ss.effects(ss.mlogit("went ~ x", svy))
    assert ss.hypothesis(effects, "Home:x = Inland:x = Shelter:x = 0").joint.df == 2
    with pytest.raises(OptionError, match="same whatever the data"):
        ss.hypothesis(effects, "Home:x + Inland:x + Shelter:x")


def test_across_models_matches_one_model_of_the_stacked_rows(rows, svy, checked_in_r):
    shuffled = ss.design(
        rows.sample(frac=1, random_state=1), weights="w", cluster="psu", strata="stratum"
    )
    fits = {"small": ss.logit("answered ~ x", svy), "large": ss.logit("answered ~ x + z", shuffled)}
    found = ss.hypothesis(fits, "small:x = large:x")
    assert_allclose(found.tidy()[BOTH].iloc[0], checked_in_r["across"], rtol=1e-6)
    assert found.joint.df_denominator == 54


@pytest.mark.parametrize("design", [{"vce": "robust"}, {"cluster": "stratum"}, {"cluster": "psu"}])
def test_a_linear_models_effects_compare_as_its_coefficients_do(rows, design):
    formulas = {"a": "answered ~ x", "b": "w ~ x + stage"}
    fits = {name: ss.linear(formula, rows, **design) for name, formula in formulas.items()}
    effects = {name: ss.effects(fit) for name, fit in fits.items()}
    assert_allclose(figures(effects, "a:x = b:x"), figures(fits, "a:x = b:x"), rtol=1e-6)
    assert_allclose(figures(effects, "b:x")[1], fits["b"].bse["x"], rtol=1e-6)


def test_models_that_cannot_be_stacked_are_refused(rows, svy):
    small = ss.logit("answered ~ x", rows)
    others = {
        "different rows": ss.logit(FORMULA, rows.head(500)),
        "not the same ones": ss.logit(FORMULA, rows[::-1].reset_index(drop=True)),
        "under one design": ss.logit(FORMULA, rows, cluster="psu"),
        "or a penalty": ss.logit(FORMULA, rows, penalty="firth"),
    }
    for message, other in others.items():
        with pytest.raises(OptionError, match=message):
            ss.hypothesis({"a": small, "b": other}, "a:x = b:x")
    shares = {name: ss.predictions(ss.logit(f"answered ~ {name}", svy)) for name in "xz"}
    with pytest.raises(OptionError, match="fixed_predictors=True"):
        ss.hypothesis(shares, "x:everyone = z:everyone")


def test_a_bayesian_fit_uses_its_draws(rows):
    fit = ss.bayes.logit(FORMULA, rows, seed=1)
    draws = pd.DataFrame(fit.uncertainty.values, columns=fit.params.index)
    quotient = draws["x"] / draws["z"]
    result = ss.hypothesis(fit, "x / z = 0.3")
    expected = [quotient.mean(), *quotient.quantile([0.025, 0.975]), (quotient > 0.3).mean()]
    columns = ["estimate", "conf_low", "conf_high", "probability_above"]
    assert_allclose(result.tidy()[columns].iloc[0], expected)
    assert result.joint is None and "p_value" not in result.tidy() and "P(above" in str(result)
    with pytest.raises(OptionError, match="no p-values"):
        ss.hypothesis(fit, "x", adjust="holm")
    with pytest.raises(OptionError, match="separate posteriors"):
        ss.hypothesis({"a": fit, "b": fit}, "a:x = b:x")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("xx = z", {}, r"Did you mean 'x'\? The names are 'Intercept', "),
        ("g = 0", {}, "could be any of"),
        ("x > z", {}, "joined by ="),
        ("mean(x)", {}, "can use estimates' names"),
        ("__import__('os')", {}, "can use estimates' names"),
        ("1 = 1", {}, "must name an estimate"),
        ("x = 1 / 0", {}, "not a finite number"),
        ("x = x", {}, "same whatever"),
        ("log(-z)", {}, "no finite value"),
        ("-z", {"log": True}, "has no log"),
        ("x = z", {"log": True}, "about differences"),
        ([], {}, "A hypothesis is text"),
        ("x", {"adjust": "hohm"}, "Did you mean 'holm'"),
    ],
)
def test_mistakes_are_named(fit, text, options, message):
    with pytest.raises((OptionError, FormulaError), match=message):
        ss.hypothesis(fit, text, **options)


def test_a_report_withholds_rows_about_rare_levels(rows, tmp_path):
    rows.loc[rows.groupby("answered").head(2).index, "g"] = "zebra"
    fit = ss.logit(FORMULA, rows)
    for source in (fit, ss.effects(fit)):
        result = ss.hypothesis(source, ["g[zebra] = g[b]", "g[c] = g[b]"])
        assert "zebra" in result.save(tmp_path / "table.md").read_text(encoding="utf-8")
        report = ss.Report("Tests", {"Model": fit}, results={"tests": result})
        text = report.save(tmp_path / "report.html").read_text(encoding="utf-8")
        assert "g[c] − g[b]" in text and "zebra" not in text
