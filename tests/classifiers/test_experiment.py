import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.anova import anova_lm

import survey_stats as ss
from survey_stats.classifiers import experiment as module
from survey_stats.core import reuse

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


class Interruptible:
    """An experiment of six tasks, which counts those that it starts."""

    def __init__(self, data, monkeypatch):
        self.data = data
        self.run_task = module._run
        monkeypatch.setattr(module, "_run", self.counted)

    def counted(self, work):
        self.started += 1
        if self.started == self.stop_at:
            self.stop()
        return self.run_task(work)

    def stop(self):
        raise KeyboardInterrupt

    def run(self, data=None, stop_at=None):
        self.started = 0
        self.stop_at = stop_at
        data = self.data if data is None else data
        return ss.experiment(FORMULA, data, grids=GRID, splits=[0.5, 0.8], runs=3).runs

    def interrupt(self):
        with pytest.raises(KeyboardInterrupt):
            self.run(stop_at=5)


@pytest.fixture
def experiment(likert, monkeypatch):
    return Interruptible(likert, monkeypatch)


def test_an_interrupted_experiment_resumes(experiment, likert, cache):
    whole = experiment.run()
    experiment.interrupt()
    experiment.run(likert.assign(control=likert.control[::-1].to_numpy()))
    assert experiment.started == 6  # Other data share nothing with it.
    pd.testing.assert_frame_equal(experiment.run(), whole, check_exact=True)
    assert experiment.started == 2
    assert not list(cache.glob("fits/*"))


def test_a_damaged_checkpoint_is_ignored(experiment, cache):
    whole = experiment.run()
    experiment.interrupt()
    [checkpoint] = cache.glob("fits/*")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    pd.testing.assert_frame_equal(experiment.run(), whole, check_exact=True)
    assert experiment.started == 6


def test_a_killed_experiment_resumes_from_its_last_checkpoint(experiment, cache, monkeypatch):
    monkeypatch.setattr(reuse, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(reuse, "_WORK_PER_CHECKPOINT", 0)
    left_by_a_kill = {}
    experiment.stop = lambda: left_by_a_kill.update(
        {path: path.read_bytes() for path in cache.glob("fits/*")}
    )
    whole = experiment.run(stop_at=4)
    [(path, content)] = left_by_a_kill.items()
    path.write_bytes(content)
    pd.testing.assert_frame_equal(experiment.run(), whole, check_exact=True)
    assert experiment.started == 3


def test_within_reuse_an_experiment_resumes_and_is_then_kept(experiment):
    with ss.reuse() as kept:
        experiment.interrupt()
        resumed = experiment.run()
        assert (experiment.started, kept.reused) == (2, 0)
        pd.testing.assert_frame_equal(experiment.run(), resumed, check_exact=True)
        assert (experiment.started, kept.reused) == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splits": [80]}, "shares to train on"),
        ({"splits": [0.999]}, "Each side"),
        ({"predictors": ["media1"]}, "would lose rows"),
        ({"predictors": []}, "predictors= is empty"),
        ({"runs": 10**7}, "limit is 1,000,000"),
    ],
)
def test_bad_input_names_the_cause(likert, options, message):
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.experiment(FORMULA, likert, **options)
