import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from linearmodels.iv import IV2SLS
from numpy.testing import assert_allclose

import survey_stats as ss
from survey_stats.display import plots


def cells(table):
    """The rows by their labels; a row of errors has its estimate's label and a prime."""
    found, label = {}, ""
    for row in table.summary().rows:
        label = f"{label}'" if row.role == "continued" else row.cells[0]
        found[label] = list(row.cells[1:])
    return found


@pytest.fixture
def fit(survey):
    return ss.logit(
        "y ~ x + I(x^2) + flag + g", ss.recode(survey, {"x": {"label": "Score"}}), cluster="site"
    )


def test_a_fit_and_its_effects_share_rows(fit):
    table = ss.table({"Logit": fit, "Effects": ss.effects(fit)})
    found, effect = cells(table), ss.effects(fit).tidy().iloc[0]
    assert [label for label in found if label[-1] != "'"][:9] == [
        "Score",
        "Score, squared",
        "flag #",
        "g #",
        "north",
        "south",
        "west",
        "Constant",
        "Predicted probability of yes",
    ]
    assert found["Score"] == [f"{fit.params['x']:.3f}***", f"{effect.estimate:.3f}***"]
    assert found["Score'"] == [f"({fit.bse['x']:.3f})", f"({effect.std_error:.3f})"]
    assert (found["north"], found["Score, squared"][1], found["N"]) == (
        ["ref."] * 2,
        "",
        ["400"] * 2,
    )
    assert "jackknife over site (20 clusters, t on 19 df)" in str(table)


def test_another_reference_level_is_another_block(survey):
    fits = [ss.logit(f"y ~ {term}", survey) for term in ("g", "relevel(g, 'west')")]
    rows = [
        row.cells
        for row in ss.table(fits, show="none", statistics=[], drop="Constant").summary().rows
    ]
    assert [row[0] for row in rows] == [
        "g",
        "north",
        "south",
        "west",
        "g",
        "west",
        "north",
        "south",
    ]
    assert [(bool(row[1]), bool(row[2])) for row in rows[1:4] + rows[5:]] == [(True, False)] * 3 + [
        (False, True)
    ] * 3


def test_stars_follow_the_chosen_levels(fit):
    p = fit.pvalues["g[T.west]"]
    assert cells(ss.table(fit, stars=[p * 1.01, p * 0.99]))["west"][0].count("*") == 1
    assert "*" not in str(ss.table(fit, stars=[]))


def test_bayesian_columns_have_no_stars(multilevel, example):
    ml = ss.logit("prepared ~ informed", example.survey)
    table = ss.table(
        {"Bayes": multilevel, "Effects": ss.effects(multilevel), "ML": ml}, odds_ratios=True
    )
    assert ["*" in cell for cell in cells(table)["informed #"]] == [False, False, True]
    assert "SD between groups: state" in cells(table)
    assert "Simulated data" in table.tidy().note[0]


def test_odds_ratios_intervals_labels_order_and_extra_rows(fit):
    options = {
        "labels": {"g": "Region", "west": "The West"},
        "keep": ["g", "x"],
        "drop": "I(x**2)",
        "level": 0.9,
    }
    table = ss.table(
        fit,
        odds_ratios=True,
        show="interval",
        references=False,
        statistics="nobs",
        rows={"Controls": [True]},
        **options,
    )
    low, high = np.exp(fit.conf_int(0.1).loc["x"])
    found = cells(table)
    assert [label for label in found if label[-1] != "'"] == [
        "Region (reference: north)",
        "south",
        "The West",
        "Score",
        "Controls",
        "N",
    ]
    assert (found["Score'"], found["Controls"]) == ([f"[{low:.3f}, {high:.3f}]"], ["Yes"])


def test_a_small_coefficient_keeps_its_digits(survey):
    fit = ss.logit("y ~ I(age * 1000)", survey)
    [[estimate], [error]] = list(cells(ss.table(fit, stars=False)).values())[:2]
    assert_allclose(
        [float(estimate), float(error.strip("()"))],
        [fit.params.iloc[1], fit.bse.iloc[1]],
        rtol=0.03,
    )


def test_a_bivariate_probit_has_a_panel_for_each_equation(recursive):
    data = recursive(1000)
    joint = ss.biprobit("b ~ a + x", "a ~ x + z", data)
    table = ss.table(
        {"Joint": {"1": joint, "2": ss.effects(joint)}, "Alone": ss.probit("b ~ a + x", data)}
    )
    summary, tidy = table.summary(), table.tidy()
    assert [row.cells[0] for row in summary.rows if row.role == "panel"] == [
        "Panel A: a",
        "Panel B: b",
    ]
    assert summary.spans[0] == (("", 1), ("Joint", 2), ("", 1))
    assert tidy[tidy.column == "Alone"].equation.tolist() == ["b"] * 3
    assert tidy.iloc[-1][["estimate", "p_value"]].tolist() == [joint.rho, joint.rho_test.p_value]
    assert "cannot be compared" in str(table)


def test_results_of_statsmodels_and_linearmodels_are_columns(survey, fit):
    ols = smf.ols("y ~ x + C(g)", survey).fit(cov_type="HC1")
    arrays = sm.Logit(survey.y.to_numpy(), sm.add_constant(survey.x.to_numpy())).fit(disp=0)
    iv = IV2SLS.from_formula("y ~ 1 + [x ~ age + k]", survey).fit()
    table = ss.table(
        {"Ours": fit, "OLS": ols, "Arrays": arrays, "IV": iv}, odds_ratios="Arrays", stars=False
    )
    found = cells(table)
    assert found["west"][:2] == [
        f"{fit.params['g[T.west]']:.3f}",
        f"{ols.params['C(g)[T.west]']:.3f}",
    ]
    assert found["Score'"][1::2] == [f"({ols.bse['x']:.3f})", f"({iv.std_errors['x']:.3f})"]
    assert found["x1"][2] == f"{np.exp(arrays.params[1]):.3f}"
    assert found["R²"][1] == f"{ols.rsquared:.3f}"
    assert "Standard errors: HC1." in str(table)


def test_other_packages_terms_and_events_are_matched_by_meaning(survey):
    data = survey.assign(said=survey.y.map({0: "No", 1: "Yes"}), sex=1 + survey.flag)
    formula = "y ~ x * g + I(age ** 2) + np.log(age) + C(sex, Treatment(2))"
    ours = ss.logit("y ~ g * x + I(age^2) + log(age) + relevel(factor(sex), '2')", data)
    table = ss.table([ours, smf.logit(formula, data).fit(disp=0)], statistics=[])
    assert all(row.cells[1] == row.cells[2] for row in table.summary().rows)
    reversed_ = smf.glm("said ~ x", data, family=sm.families.Binomial()).fit()
    shown = str(ss.table([ss.logit("said ~ x", data), reversed_]))
    assert "said = No" in shown and "cannot be compared" in shown
    mixed = smf.mixedlm("x ~ age", data, groups=data.site).fit()
    assert ss.table(mixed).tidy().term.tolist() == [
        "age",
        "Group variance",
        "Residual variance",
        "Constant",
    ]


def test_plots_show_the_estimates_and_keep_labels_as_text(survey):
    fit = ss.logit("y ~ x + g", survey.assign(g=survey.g.replace("west", "$1 to $2")))
    effects, curve = ss.effects(fit), ss.predictions(fit, along="x", by="g")
    for figure in (effects.plot(), ss.table(effects).plot()):
        assert_allclose(
            np.ma.masked_invalid(figure.axes[0].lines[0].get_xdata()).compressed(),
            effects.tidy().estimate,
        )
        assert ">g (reference: $1 to $2)<" in plots.picture(figure, "svg").decode()
    drawn = [line.get_ydata() for line in curve.plot().axes[0].lines]
    assert_allclose(np.ravel(drawn, "F"), curve.tidy().estimate)
    fits = [fit, ss.logit("y ~ x", survey)]
    assert_allclose(ss.compare(fits).plot().axes[0].lines[0].get_ydata(), [f.aic for f in fits])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "flagg"}, "Did you mean 'flag'"),
        ({"stars": [5, 1]}, "levels, such as"),
        ({"show": "ci"}, "not known"),
        ({"statistics": ["AIC"]}, "Did you mean 'aic'"),
        ({"rows": {"Controls": [1, 2]}}, "needs 1 values"),
        ({"odds_ratios": ["Other"]}, "not known"),
    ],
)
def test_bad_options_name_the_cause(fit, options, message):
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.table({"Logit": fit}, **options)
