import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss

DESIGN = {"weights": "w", "cluster": "psu", "strata": "stratum"}
FORMULA = "y ~ x + g"
TAKERS = {
    "logit": lambda data, **design: ss.logit(FORMULA, data, **design),
    "bayes": lambda data, **design: ss.bayes.logit(FORMULA, data, draws=400, **design),
    "classify": lambda data, **design: ss.classify(
        FORMULA, data, models="logistic", folds=3, test=0.3, **design
    ),
    "experiment": lambda data, **design: ss.experiment(FORMULA, data, runs=2, **design),
    "screen_items": lambda data, **design: ss.screen_items("y ~ x + k", data, **design),
    "descriptives": lambda data, **design: ss.descriptives(data, ["x", "g"], **design),
    "correlations": lambda data, **design: ss.correlations(data, ["x", "y"], **design),
    "proportions": lambda data, **design: ss.proportions("y ~ g", data, **design),
    "reliability": lambda data, **design: ss.reliability(data, {"s": ["x", "y"]}, **design),
    "paths": lambda data, **design: ss.paths(["k ~ x", "y ~ k + x"], data, **design),
}


@pytest.mark.parametrize("taker", TAKERS)
def test_a_design_goes_wherever_data_goes_and_keep_makes_a_subpopulation(survey, taker):
    design = ss.recode(ss.design(survey, **DESIGN), keep="age > 30")
    found = TAKERS[taker](design).tidy()
    pd.testing.assert_frame_equal(found, TAKERS[taker](survey, subpop="age > 30", **DESIGN).tidy())
    assert not found.equals(TAKERS[taker](survey[survey.age > 30]).tidy())


def test_a_subpopulation_outlasts_recoding_saving_and_common_rows(survey, tmp_path):
    survey["k"] = survey.k.mask(survey.index % 7 == 0)
    older = ss.recode(ss.design(survey, **DESIGN), keep="age > 30")
    banded = ss.recode(older, {"age": {"compute": "age > 60"}})
    shared = ss.common_sample(banded, [FORMULA, "y ~ k"])
    fit = ss.load(ss.logit(FORMULA, shared).save(tmp_path / "older.fit"))
    rows = survey[survey.k.notna() | (survey.age <= 30)]
    assert_allclose(fit.bse, ss.logit(FORMULA, rows, subpop="age > 30", **DESIGN).bse)
    assert "Only respondents with age > 30 (before it was recoded)" in repr(fit)


def test_keywords_narrow_a_design_but_do_not_contradict_it(survey):
    design = ss.design(survey, subpop="age > 30", **DESIGN)
    assert ss.logit(FORMULA, design, subpop="flag").nobs == np.sum((survey.age > 30) & survey.flag)
    with pytest.raises(ss.errors.OptionError, match="already has weights='w'"):
        ss.logit(FORMULA, design, weights="k")
    with pytest.raises(ss.errors.DataError, match="would change who meets"):
        ss.recode(design, {"age": {"compute": "age - 18"}})
    plain = ss.logit(FORMULA, survey, weights="k")
    assert_allclose(plain.refit(design).bse, ss.logit(FORMULA, design).bse)


def test_a_code_for_no_answer_is_not_taken_from_the_designs_columns(survey):
    recoded = ss.recode(ss.design(survey, **DESIGN), missing=[4]).data
    assert recoded.k.isna().any() and recoded[["psu", "stratum"]].notna().all(axis=None)


def test_places_and_attributes_are_added_within_a_design(example, counties):
    design = ss.design(example.survey.assign(w=2.0), weights="w")
    coastal = pd.DataFrame({"fips": counties.names.index, "coastal": 1})
    located = counties.join(coastal).attach(ss.fips(design, areas=example.margins), ["coastal"])
    assert {"fips", "coastal"} <= set(located.data) and located.sampling == design.sampling
    assert len(ss.codebook(located).tidy()) == located.data.shape[1]
    assert "Effective sample size" in repr(located) and "Simulated" in repr(located)


def test_estimates_are_limited_by_a_keep_that_the_population_can_settle(example, counties):
    located = ss.fips(example.survey, areas=example.margins).assign(attentive=1)
    level = located.income.iloc[0]
    condition = f'income != "{level}"'
    design = ss.recode(ss.design(located), keep=[condition, "attentive == 1"])
    found = ss.simulate(ss.logit("prepared ~ income", design), counties, draws=20)
    fit = ss.logit("prepared ~ income", located, subpop=condition)
    pd.testing.assert_frame_equal(found.draws, ss.simulate(fit, counties, draws=20).draws)
    assert f"only for those with {condition}." in repr(found)
    assert "attentive == 1, and" in repr(found)
    assert ss.validate(fit, counties, folds=2, draws=20).tidy().mae.notna().any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "wt"}, "no column 'wt'"),
        ({"weights": "x"}, "negative"),
        ({"weight": "w"}, "Did you mean 'weights'"),
        ({"cluster": 3}, "takes a name"),
    ],
)
def test_a_fault_is_reported_where_the_design_is_declared(survey, options, message):
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.design(survey, **options)


def test_a_study_declares_its_design_once(survey, tmp_path):
    survey.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "study.toml").write_text(
        """
        title = "Simulated"
        survey = { file = "rows.csv", keep = ["site <= 10"] }
        design = { weights = "half", cluster = "psu", strata = "stratum" }
        variables.half = { compute = "w / 2" }
        models.main = { kind = "logit", formula = "y ~ x" }
        tables.shares = { kind = "proportions", formula = "y ~ flag" }
        formats.tables = ["md"]
        """
    )
    result = ss.run_study(tmp_path / "study.toml", tmp_path / "out")
    assert_allclose(
        result.fits["main"].bse, ss.logit("y ~ x", survey, subpop="site <= 10", **DESIGN).bse
    )
    assert "survey design" in (tmp_path / "out/tables/shares.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("numbers", [[-3, 0, 2], [7, 10**12, 2**62]], ids=["close", "far apart"])
def test_any_integers_may_number_the_strata_and_clusters(numbers):
    rng = np.random.default_rng(1)
    stratum, psu = rng.integers(3, size=(2, 90))
    rows = pd.DataFrame({"y": rng.normal(size=90), "h": stratum, "psu": psu})
    renumbered = rows.assign(h=np.take(numbers, stratum), psu=np.take(numbers, psu))
    totals = (rows.y - rows.y.mean()).groupby([stratum, psu]).sum() / 90
    expected = np.sqrt(3 * totals.groupby(level=0).var().sum())
    found = ss.means(renumbered, "y", strata="h", cluster="psu").tidy()
    assert found["std_error"].item() == pytest.approx(expected)
