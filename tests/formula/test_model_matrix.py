import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss
from survey_stats.core.errors import DataError, FormulaError, LimitError

R_CASES = json.loads((Path(__file__).parents[1] / "reference/r_results.json").read_text())[
    "formulas"
]


@pytest.mark.parametrize("case", R_CASES, ids=lambda case: case["formula"])
def test_r_formulas_give_rs_coefficients_and_predictions(case, survey):
    fit = ss.logit(case["formula"], survey)
    assert_allclose(fit.params, case["coefficients"], rtol=1e-6, atol=1e-8)
    assert fit.llf == pytest.approx(case["loglik"], abs=1e-7)
    new = survey.head(6).assign(age=[10, 18, 40, 41, 90, 99], x=[-4, -1, 0, 0.5, 2, 5])
    if "mean(" in case["formula"]:  # R takes the new rows' own mean, which is a trap.
        assert_allclose(fit.predict(survey.head(6)), fit.predict().head(6))
    else:
        assert_allclose(fit.predict(new), case["predicted"], atol=1e-7)


@pytest.mark.parametrize(
    "terms",
    [
        "C(k) + np.log(age)",
        "C(g, Treatment(reference='west')) + I(x ** 2)",
        "C(g, Treatment('south')) * x",
        "C(k, levels=[3, 1, 2, 4])",
        "C(g, Sum) + center(age)",
        "C(k, Helmert) + C(g, Poly)",
        "(x + g + flag) ** 2",
        "0 + g:flag",
    ],
)
def test_patsy_habits_give_patsys_columns(terms, survey):
    theirs = patsy.dmatrix(terms, survey, return_type="dataframe")
    design = ss.logit(f"y ~ {terms}", survey).spec.equations[0].model_matrix
    ours = pd.DataFrame(design.build(survey), columns=design.names)
    assert sorted(ours.columns) == sorted(theirs.columns)
    assert_allclose(ours, theirs[ours.columns], atol=1e-12)


def test_awkward_names_work_in_backticks_and_q(survey):
    renamed = survey.rename(columns={"x": "Q3 (score)", "age": "âge", "k": "class"})
    fit = ss.logit("y ~ `Q3 (score)` + Q('âge') + class", renamed)
    assert_allclose(fit.params, ss.logit("y ~ x + age + k", survey).params)
    assert list(fit.params.index) == ["Intercept", "Q3 (score)", "âge", "class"]


def test_a_caret_on_integers_is_a_square_even_for_narrow_integers(survey):
    fit = ss.logit("y ~ I(age^2)", survey.astype({"age": "int8"}))
    assert_allclose(fit.params, ss.logit("y ~ square", survey.assign(square=survey.age**2)).params)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow", "object", "category"])
def test_every_dtype_gives_the_same_fit(backend, survey):
    formula = "y ~ x + age + g + flag + factor(k)"
    holes = survey.convert_dtypes(
        dtype_backend="pyarrow" if backend == "pyarrow" else "numpy_nullable"
    )
    for row, name in enumerate(["y", "x", "age", "g", "flag", "k", "site", "w"]):
        holes.loc[row, name] = pd.NA
    if backend == "object":
        holes = holes.astype(object)
    if backend == "category":
        holes = holes.astype(dict.fromkeys(["y", "g", "flag", "k", "site"], "category"))
    fit = ss.logit(formula, holes, cluster="site", weights="w")
    plain = ss.logit(formula, survey.iloc[8:], cluster="site", weights="w")
    pd.testing.assert_frame_equal(fit.tidy(), plain.tidy())
    assert_allclose(fit.predict(survey), plain.predict(survey))


@pytest.mark.parametrize(
    ("no", "yes", "event"),
    [
        (False, True, "y = True"),
        ("No", "Yes", "y = Yes"),
        ("no ", "YES", "y = YES"),
        (0.0, 1.0, "y = 1"),
    ],
)
def test_yes_no_outcomes_keep_their_sign(no, yes, event, survey):
    fit = ss.logit("y ~ x", survey.assign(y=survey.y.map({0: no, 1: yes})))
    assert_allclose(fit.params, ss.logit("y ~ x", survey).params)
    assert f"Event: {event}." in str(fit.summary())


def test_the_order_of_an_outcomes_categories_does_not_choose_the_event(survey):
    answers = pd.Categorical(survey.y.map({0: "No", 1: "Yes"}), ["Yes", "No", "Refused"])
    assert ss.logit("y ~ x", survey.assign(y=answers)).params["x"] > 0


def test_other_outcome_labels_need_the_event_named(survey):
    data = survey.assign(y=survey.y.map({0: "stay", 1: "leave"}))
    with pytest.raises(FormulaError, match="y == 'stay'"):
        ss.logit("y ~ x", data)
    with pytest.raises(FormulaError, match="Did you mean 'leave'"):
        ss.logit("y == 'leaves' ~ x", data)
    with pytest.raises(FormulaError, match="'1', '2'"):
        ss.logit("y ~ x", survey.assign(y=survey.y + 1))
    fit = ss.logit('y == "leave" ~ x', data)
    assert_allclose(fit.params, ss.logit("y ~ x", survey).params)
    assert set(fit.tidy().equation) == {"y"}
    assert "against 'stay'" in str(fit)


def test_unused_levels_are_dropped_and_the_order_is_kept(survey):
    data = survey.assign(g=pd.Categorical(survey.g, ["Refused", "west", "north", "south"]))
    assert list(ss.logit("y ~ g", data).params.index) == ["Intercept", "g[T.north]", "g[T.south]"]


def test_spellings_of_one_answer_are_one_level(survey):
    messy = survey.g.mask(survey.index % 7 == 0, survey.g.str.upper() + " ")
    pd.testing.assert_series_equal(
        ss.logit("y ~ g", survey.assign(g=messy)).params, ss.logit("y ~ g", survey).params
    )


@pytest.mark.parametrize(("term", "column", "value"), [("g", "g", "east"), ("factor(k)", "k", 9)])
def test_an_unseen_level_is_named_with_its_column(term, column, value, survey):
    with pytest.raises(ss.SurveyStatsError) as caught:
        ss.logit(f"y ~ {term}", survey).predict(survey.assign(**{column: value}))
    assert f"'{value}'" in str(caught.value)
    assert term in str(caught.value)


def test_the_callers_variables_are_out_of_reach(survey):
    agee = survey.age
    with pytest.raises(
        FormulaError, match=r"no column 'agee'.*'age'\?\n    y ~ x \+ agee\n {12}\^{4}$"
    ):
        ss.logit("y ~ x + agee", survey.loc[agee.index])


@pytest.mark.parametrize("code", [98, 99, -9, 999, -1])
def test_undeclared_missing_codes_are_named(code, survey):
    coded = survey.assign(k=survey.k.mask(survey.index < 5, code))
    for term in ("k", "I(k > 2)", "scale(k)"):
        with pytest.raises(DataError, match=f"'k' holds {code} in 5 rows"):
            ss.logit(f"y ~ {term}", coded)
    assert ss.logit("y ~ as.numeric(k)", coded).nobs == 400
    assert ss.logit("y ~ k", ss.recode(coded, missing=[code])).nobs == 395


def test_real_values_are_not_taken_for_missing_codes(survey):
    data = survey.assign(age=survey.age.mask(survey.index < 3, 99), side=survey.k % 3 - 1)
    assert ss.logit("y ~ age + side + I(x - 9)", data).nobs == 400


def test_a_stray_word_does_not_make_numbers_a_factor(survey):
    text = survey.age.astype(str)
    with pytest.raises(DataError, match="mostly numbers, but also holds 'forty'"):
        ss.logit("y ~ age", survey.assign(age=text.mask(survey.index == 3, "forty")))
    with pytest.raises(DataError, match="numbers stored as text"):
        ss.logit("y ~ age", survey.assign(age=text))
    assert_allclose(
        ss.logit("y ~ as.numeric(age)", survey.assign(age=text)).params,
        ss.logit("y ~ age", survey).params,
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x^2", r"I\(x\^2\)"),
        ("y ~ x + 1 | site", "in brackets"),
        ("y ~ (x > 1 | site)", "A group term is like"),
        ("y ~ x + age > 40", "inside I"),
        ("y ~ 2 * x", "inside I"),
        ("y ~ x age", "operator such as"),
        ("y ~ log(x", "never closed"),
        ("y ~ x +", "missing here"),
        ("x + age", "one ~"),
        ("~ x", "outcome is missing"),
        ("y ~ y + x", "part of the outcome"),
        ("y ~ k:offset(x)", "stands on its own"),
        ("y ~ lg(x)", "Did you mean 'log'"),
        ("y ~ log(k - 1)", "infinite or undefined"),
        ("y ~ log(g)", "Numbers are needed"),
        ("y ~ poly(x, age)", "whole number"),
        ("y ~ poly(x, power = 2)", "takes x, degree, raw"),
        ("y ~ factor(k, levels = 1:3)", "'4'"),
        ("y ~ cut(age, c(20, 50, 90))", "outside the breaks"),
        ("y ~ I(g > 'north')", "ordered"),
        ("y ~ I(1 < k < 3)", "do not chain"),
        ("y ~ I(k = 1)", "takes x"),
        ("y ~ I(age / max(age, 100))", "too many"),
        ("factor(y, levels = c(1, 0)) ~ x", "Name the event"),
        ("y ~ relevel(factor(k - 1), ref = 2)", "in quotes"),
        ("y ~ is.na(x)", "ss.recode"),
        ("y ~ I(__import__('os'))", "not a function"),
        ("y ~ I(x.__class__)", "no column"),
        ("y ~ open('f')", "not a function"),
    ],
)
def test_what_cannot_be_done_is_refused(formula, message, survey):
    with pytest.raises(FormulaError, match=message):
        ss.logit(formula, survey)


@pytest.mark.parametrize("term", ["id", "factor(number)"])
def test_an_id_is_not_a_factor(term, survey):
    data = survey.assign(id=[f"R{i}" for i in survey.index], number=survey.index)
    with pytest.raises(ss.errors.LimitError, match=r"400 levels in 400 rows\. Is it an ID"):
        ss.logit(f"y ~ {term}", data, penalty="firth")


def test_names_that_differ_only_in_case_are_never_guessed(survey):
    both = survey.assign(X=survey.age)
    assert ss.logit("y ~ X", both).llf == ss.logit("y ~ age", both).llf
    with pytest.raises(ss.SurveyStatsError, match="written both as"):
        ss.biprobit("flag ~ x", "y ~ Flag", survey)
    with pytest.raises(ss.SurveyStatsError, match="no column 'Age'"):
        ss.logit("y ~ Age", survey.assign(AGE=1))


def test_runaway_formulas_are_refused():
    wide = pd.DataFrame(np.eye(3000, 27), columns=[*"abcdefghijklmnopqrstuvwxyz", "out"])
    wide["id"] = [f"r{i}" for i in range(3000)]
    for formula in ("out ~ (. - id)^26", "out ~ id", "out ~ " + "(" * 200 + "a" + ")" * 200):
        with pytest.raises(LimitError):
            ss.logit(formula, wide)


def test_the_dot_leaves_out_the_sampling_design(survey):
    fit = ss.logit(
        "y ~ .",
        survey[["y", "x", "w", "psu", "stratum"]],
        weights="w",
        cluster="psu",
        strata="stratum",
    )
    assert list(fit.params.index) == ["Intercept", "x"]


def test_a_fit_survives_pickling(survey):
    fit = ss.logit("y ~ ns(age, 3) * g", survey)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(survey), fit.predict())
