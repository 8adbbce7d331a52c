"""Tables go into a paper as they are: their decimals, headings, labels, notes and fit rows."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import survey_stats as ss
from survey_stats.display.cells import Interval, Number

LABELS = {"x": "Score", "g": "Region", "w": "Final weight", "site": "Clinic", "y": "Has a plan"}


@pytest.fixture
def data(survey):
    rng = np.random.default_rng(1)
    more = survey.assign(
        w=rng.uniform(5_000, 15_000, len(survey)),
        dollars=40_000 + 9_000 * survey.x + rng.normal(0, 20_000, len(survey)),
        sex=np.where(survey.flag, "Men", "Women"),
    )
    return ss.recode(more, {name: {"label": label} for name, label in LABELS.items()})


def by_label(result):
    rows = result.summary().rows
    return {row.cells[0]: row.cells[1:] for row in rows if row.role != "continued"}


def decimals(table, column):
    """Of every figure in a column but counts and p-values."""
    cells = [
        row.cells[column] for row in table.rows if row.cells[0] not in ("p", "N", "Parameters")
    ]
    figures = [x for cell in cells if isinstance(cell, Number | Interval) for x in cell.split(", ")]
    return {len("".join(re.findall(r"\.(\d+)", figure))) for figure in figures}


@pytest.mark.parametrize("digits", [0, 2, 5])
@pytest.mark.parametrize("show", ["se", "interval", "t"])
def test_digits_are_obeyed_down_every_column(data, digits, show):
    fit = ss.logit("y ~ x + dollars + g", data)
    table = ss.table([fit, fit, ss.effects(fit)], digits=digits, show=show, odds_ratios="(2)")
    assert [decimals(table.summary(), j) for j in (1, 2, 3)] == [{digits}] * 3
    assert "but not zero" in str(table)


def test_summaries_obey_digits_too(data):
    fit = ss.logit("y ~ x + dollars", data)
    results = [fit, ss.effects(fit), ss.predictions(fit), ss.hypothesis(fit, ["dollars", "x"])]
    for result in results:
        assert [decimals(result.summary(digits=2), j) for j in (1, 2, 3)] == [{2}] * 3
    assert by_label(ss.compare([fit]).summary(digits=1))["AIC"] == (f"{fit.aic:.1f}",)


def test_by_default_large_figures_lose_decimals_and_small_ones_are_kept(data):
    effects = ss.effects(ss.linear("dollars ~ x + g", data))
    assert by_label(effects)["Score"][0] == f"{effects.tidy().estimate[0]:,.0f}"
    assert decimals(ss.table(effects, statistics="predicted").summary(), 1) == {0}
    fit = ss.logit("y ~ x + dollars", data)
    slope = fit.params["dollars"]
    found = by_label(ss.table([fit, fit], odds_ratios="(2)", stars=False))
    assert found["Score"][0] == f"{fit.params['x']:.3f}"
    assert float(found["dollars"][0]) == pytest.approx(slope, abs=fit.bse["dollars"] / 10)
    assert np.log(float(found["dollars"][1])) == pytest.approx(slope, abs=fit.bse["dollars"] / 10)


def test_columns_are_headed_by_what_they_hold(data):
    fit = ss.logit("y ~ x", data)
    both = ss.table({"A": fit, "B": fit}, odds_ratios=True).summary()
    assert (both.spans, both.header) == (((("", 1), ("Odds ratio", 2)),), ("", "A", "B"))
    beside = ss.table(fit, odds_ratios=True, beside=True, show="interval")
    assert beside.summary().header == ("", "Odds ratio", "95% interval")
    assert ss.predictions(fit).summary().header[1] == "Predicted probability"


def test_interactions_are_short_and_squares_follow_their_variable(data):
    fits = [ss.logit(f"y ~ {x}", data) for x in ("x + g", "x + I(x^2) + sex * g + x:sex")]
    labels = list(by_label(ss.table(fits, statistics=[])))
    assert labels[:2] == ["Score", "Score, squared"]
    assert labels[-5:] == [
        "sex × Region",
        "Women × south",
        "Women × west",
        "Score × Women",
        "Constant",
    ]
    twins = ss.logit("y ~ x * g + x * h", data.assign(h=np.roll(data.g, 1)))
    assert {"Score × Region (west)", "Score × h (west)"} <= by_label(twins).keys()
    assert "sex × Region" in by_label(ss.wald(fits[1]))


def test_the_pseudolikelihood_is_on_the_scale_of_the_aic(data):
    fit = ss.logit("y ~ x", data, weights="w")
    scaled = data.w / data.w.mean()
    expected = smf.glm("y ~ x", data, family=sm.families.Binomial(), freq_weights=scaled).fit().llf
    for result in (ss.table(fit), ss.compare([fit])):
        found = by_label(result)
        assert (found["Log pseudolikelihood"], found["Parameters"]) == (
            (f"{expected:.2f}",),
            ("2",),
        )
        assert "df" not in found
    assert f"= {expected:.3f}," in str(fit)
    assert fit.llf == pytest.approx(expected * data.w.mean())


def test_structural_zeros_are_left_out(recursive, data):
    effects = ss.effects(ss.biprobit("b ~ a + x", "a ~ x + z", recursive(600)), decompose=True)
    assert (effects.tidy().estimate == 0).sum() == 2  # z's direct effect, and a's indirect one
    assert [row.cells[0] for row in effects.summary().rows].count("z") == 2
    assert (ss.table(effects).tidy().estimate != 0).all()
    slopes = ss.effects(ss.linear("dollars ~ age + x * flag", data), at={"flag": [0, 1]})
    assert [x for x in by_label(slopes.differences()) if x in ("age", "Score")] == ["Score"]


def test_notes_are_reworded_or_dropped_but_warnings_stay(example):
    fit = ss.logit("prepared ~ age", example.survey, vce="robust")
    columns = {"Logit": fit, "Effects": ss.effects(fit)}
    edited = ss.table(columns, drop_notes="Logit coefficients", reword={"robust (sandwich)": "HC1"})
    assert edited.summary().notes[0] == "Logit: Standard errors: HC1."
    bare = ss.table(columns, drop_notes=True, notes="Mine.")
    assert bare.summary().notes == ("Mine.",)
    assert all("Simulated" in x for x in (bare.to_latex(), bare.to_html(), bare.to_markdown()))
    with pytest.raises(ss.SurveyStatsError, match="must carry"):
        fit.edited(reword={"Simulated": "Real"})
    with pytest.raises(ss.SurveyStatsError, match="No note says 'nowhere'"):
        ss.table(fit, drop_notes=["nowhere"])


def test_notes_and_fit_rows_use_labels(data):
    fit = ss.logit("y ~ x + (1 | site)", data)
    assert "Groups: Clinic" in by_label(ss.table(fit))
    assert "Groups: Clinic (20)" in str(fit)


def test_any_frame_is_a_table():
    frame = pd.DataFrame(
        {"year": [2019, 2020], "share": [0.5, np.nan], "n": [12_000, 7], "open": [True, False]},
        index=pd.Index(["a_b: 5%", "007"], name="place"),
    )
    table = ss.table(frame, digits=2, labels={"n": "Rows"})
    assert table.summary().header == ("place", "year", "share", "Rows", "open")
    assert [row.cells for row in table.summary().rows] == [
        ("a_b: 5%", "2019", "0.50", "12,000", "Yes"),
        ("007", "2020", "", "7", "No"),
    ]
    assert r"a\_b: 5\%" in table.to_latex()
    grouped = ss.table(frame.groupby("open")[["n", "year"]].agg(["min", "max"])).summary()
    assert grouped.spans == ((("", 1), ("n", 2), ("year", 2)),)
    with pytest.raises(ss.SurveyStatsError, match="keep= is for a table of estimates"):
        ss.table(frame, keep="n")


def test_a_frame_of_simulated_data_says_so(example):
    fit = ss.logit("prepared ~ age", example.survey)
    for frame, options in [
        (example.survey[["age"]].head(), {}),
        (fit.tidy(), {}),
        (fit.tidy(), {"verbatim": True}),
    ]:
        assert ss.table(frame, drop_notes=True, **options).summary().facts == fit.caveats


@pytest.mark.parametrize(
    "make",
    [
        lambda data: ss.logit("y ~ x + sex * g", data),
        lambda data: ss.effects(ss.logit("y ~ x + g + flag", data)),
        lambda data: ss.mlogit("g ~ x", data),
    ],
)
def test_a_tidy_frame_shares_rows_with_its_source(data, make):
    result = make(data)
    rows = ss.table([result, result.tidy()], statistics=[]).summary().rows
    assert any(row.cells[1] for row in rows)
    assert [row.cells[1] for row in rows] == [row.cells[2] for row in rows]


def test_published_figures_stand_beside_a_model(data):
    fit = ss.logit("y ~ x", data)
    theirs = pd.DataFrame(
        {"term": ["x", "Age: 18-29"], "estimate": [0.5, 1], "std.error": 0.1, "p.value": [0.02, 1]}
    )
    found = by_label(ss.table({"Ours": fit, "Theirs": theirs, "Truth": pd.Series({"x": 0.8})}))
    assert (found["Score"][1:], found["Age: 18-29"]) == (("0.500*", "0.800"), ("", "1.000", ""))
    for frame, options, message in [
        (theirs.assign(term="x"), {}, "two rows for"),
        (theirs.assign(estimate="0.5"), {}, "must hold numbers"),
        (theirs, {"show": "interval"}, "no conf_low"),
        (theirs.iloc[:0], {}, "no estimates"),
    ]:
        with pytest.raises(ss.SurveyStatsError, match=message):
            ss.table([fit, frame], **options)


@pytest.mark.parametrize("options", [{"vce": "robust"}, {"cluster": "site"}, {"weights": "w"}, {}])
def test_a_summary_and_a_table_give_the_likelihood_one_name(data, options):
    fit = ss.logit("y ~ x", data, **options)
    name = "Log pseudolikelihood" if options else "Log likelihood"
    assert name in by_label(ss.table(fit))
    assert any(fact.startswith(name) for fact in fit.summary().facts)


@pytest.mark.parametrize(("shown", "other"), [("AIC", "BIC"), ("BIC", "AIC")])
def test_notes_name_only_the_criterion_that_is_shown(data, shown, other):
    small, plain = ss.logit("y ~ x", data, weights="w"), ss.logit("y ~ x", data)
    for fits in (
        [small, ss.logit("y ~ x + g", data, weights="w")],
        [small, plain],
        [plain, ss.logit("y ~ x", data[50:])],
    ):
        notes = " ".join(ss.table(fits, statistics=[shown.lower()]).summary().notes)
        assert shown in notes
        assert other not in notes


def test_a_fit_follows_a_later_change_of_min_cell(data, monkeypatch):
    fit = ss.logit("y ~ x + g", data)
    assert not any(row.rare for row in fit.summary().rows)
    monkeypatch.setattr(ss.settings, "min_cell", len(data))
    assert any(row.rare for row in fit.summary().rows)
