import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.anova import anova_lm

import survey_stats as ss
from survey_stats.classifiers import experiment as module

FORMULA = "intention ~ vulnerability + severity + control"
GRID = {"tree": {"max_depth": [2, 7], "splitter": ["best", "random"]}}


def test_the_tests_are_the_anova_and_nadeau_and_bengios(likert):
    found = ss.experiment(FORMULA, likert, grids=GRID, splits=0.8, runs=12)
    runs, tests = found.runs, found.tests().tidy().set_index("factor")
    anova = anova_lm(smf.ols("accuracy ~ C(max_depth)", runs.astype({"max_depth": int})).fit())
    assert_allclose(tests.loc["max_depth", ["anova_f", "anova_p"]].tolist(), anova.iloc[0, -2:])
    gaps = runs.groupby(["run", "max_depth"]).accuracy.mean().unstack().diff(axis=1).iloc[:, 1]
    t = gaps.mean() / np.sqrt((1 / 12 + 137 / 546) * gaps.var())
    assert_allclose(
        tests.loc["max_depth", ["statistic", "p_value"]].tolist(),
        [t**2, 2 * stats.t.sf(abs(t), 11)],
    )
    assert_allclose(found.tidy("splitter").accuracy_sd, runs.groupby("splitter").accuracy.std())


def test_among_equally_useless_predictors_only_the_anova_finds_differences():
    rejected = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc")).assign(
            y=rng.integers(2, size=120)
        )
        table = ss.experiment("y ~ a + b + c", data, predictors="each", runs=30).tests().tidy()
        rejected.append(table[["anova_p", "p_value"]].iloc[0] < 0.05)
    anova, corrected = np.sum(rejected, axis=0)
    assert anova >= 9 and corrected <= 2


def test_one_construct_at_a_time_finds_the_true_order(likert):
    grids = {"forest": {"splitter": ["best", "random"], "n_estimators": [10], "max_depth": [3]}}
    found = ss.experiment(FORMULA, likert, models="forest", grids=grids, predictors="each", runs=5)
    means = found.tidy("predictors")
    assert means.sort_values("correlation").predictors.tolist() == [
        "control",
        "severity",
        "vulnerability",
    ]
    angle, radius = found.plot("taylor").axes[0].lines[1].get_xydata()[0]
    assert (np.cos(angle), radius) == pytest.approx(
        tuple(means.loc[0, ["correlation", "sd_ratio"]])
    )
    assert [axes.get_title("left") for axes in found.plot().axes] == ["Predictors", "splitter"]


def test_a_variable_keeps_its_terms_and_a_setting_is_tested_within_its_model(survey):
    data, grids = (
        survey.assign(y=survey.k.isin([1, 4])),
        {"logistic": {"C": [1, 2]}, "svm": {"C": [3, 4]}},
    )
    found = ss.experiment(
        "y ~ factor(k) + x", data, models=list(grids), grids=grids, predictors="each", runs=2
    )
    assert found.tidy("predictors").auc[0] == 1
    assert found.tests().tidy().factor.tolist()[2:] == [
        "C (Logistic regression)",
        "C (Support vector machine)",
    ]


def test_an_interrupted_experiment_resumes(likert, cache, monkeypatch):
    def run(data=likert):
        return ss.experiment(FORMULA, data, grids=GRID, splits=[0.5, 0.8], runs=3).runs

    def counted(work):
        calls.append(work)
        if len(calls) == stop:
            raise KeyboardInterrupt
        return real(work)

    whole, real, calls, stop = run(), module._run, [], 5
    monkeypatch.setattr(module, "_run", counted)
    with pytest.raises(KeyboardInterrupt):
        run()
    [kept] = cache.iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])

    # Other data share nothing with it. The same data need only the lost line and the rest.
    calls, stop = [], None
    run(likert.assign(control=likert.control[::-1].to_numpy()))
    assert len(calls) == 6
    pd.testing.assert_frame_equal(run(), whole)
    assert (len(calls), list(cache.iterdir())) == (6 + 3, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splits": [80]}, "shares to train on"),
        ({"splits": [0.999]}, "Each side"),
        ({"predictors": ["media1"]}, "would lose rows"),
        ({"runs": 10**7}, "limit is 1,000,000"),
    ],
)
def test_bad_input_names_the_cause(likert, options, message):
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.experiment(FORMULA, likert, **options)
