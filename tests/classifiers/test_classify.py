import re

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import survey_stats as ss
from survey_stats.classifiers.learners import LEARNERS
from survey_stats.core import parallel

SMALL = {
    "logistic": {"C": [0.1, 10]},
    "tree": {"max_depth": [2, 8]},
    "forest": {"n_estimators": [15], "min_samples_leaf": [5]},
    "xgboost": {"n_estimators": [30], "max_depth": [2]},
    "svm": {"C": [1]},
    "knn": {"n_neighbors": [25]},
    "network": {"hidden": [8], "epochs": [40]},
}


def noise(seed):
    rng = np.random.default_rng(seed)
    items = pd.DataFrame(rng.integers(1, 6, (200, 500))).add_prefix("q")
    return items.assign(y=rng.permutation(200) % 2)


def test_screened_noise_scores_at_chance():
    """One such survey's honest AUC has an SD of 0.06 about a half, so a mean of eight has 0.02."""
    screen = {"p": 0.05, "r": 0}
    comparisons = [
        ss.classify("y ~ .", noise(seed), grids=SMALL, screen=screen, folds=3) for seed in range(8)
    ]
    means = (
        pd.concat(comparison.tidy() for comparison in comparisons)
        .groupby("model")[["accuracy", "auc"]]
        .mean()
    )
    assert set(means.index) == set(LEARNERS)
    assert means.stack().between(0.45, 0.55).all()

    # The same items, screened once on all the rows, look like a finding.
    kept = ss.screen_items("y ~ .", noise(0), **screen).tidy().query("kept").item
    assert ss.classify("y ~ .", noise(0)[[*kept, "y"]], models="logistic").tidy().auc[0] > 0.75


def test_nothing_about_a_fold_reaches_its_own_predictions(survey):
    """Changing half of a fold's predictors would move knots, scales and the screen, if it could."""

    def compare(data):
        return ss.classify(
            "y ~ ns(x, df = 3) + scale(age) + k",
            data,
            models=["logistic", "knn"],
            grids={"knn": {"n_neighbors": [5, 45]}},
            screen={"r": 0.05, "p": 1},
            folds=4,
        )

    first = compare(survey)
    changed, kept = (np.flatnonzero(first.fold == 0)[i::2] for i in (0, 1))
    other = survey.astype({"k": float})
    other.loc[changed, ["x", "age", "k"]] = np.outer(1 + survey.y[changed], [4.1, 70, 11.5])
    second = compare(other)
    for name in first:
        before, after = (x.predictions(name)[["No", "Yes"]].to_numpy() for x in (first, second))
        assert_allclose(after[kept], before[kept], rtol=1e-9)
        assert not np.allclose(after[first.fold == 1], before[first.fold == 1])


def test_the_test_set_has_no_say_in_the_settings_or_the_winner(survey):
    train, test = survey[:280], survey[280:]
    comparisons = [
        ss.classify("y ~ x + age", train, models=["logistic", "tree"], test=t)
        for t in (test, test.assign(y=1 - test.y))
    ]
    assert comparisons[0].winner == comparisons[1].winner
    assert_array_equal(comparisons[0].best.predict(test), comparisons[1].best.predict(test))
    assert_allclose(comparisons[0].tidy().auc, 1 - comparisons[1].tidy().auc)


@pytest.mark.parametrize("outcome", ["y", "g"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_scores_equal_scikit_learns(survey, outcome, weights):
    data = survey.assign(z=(survey.g == "west") + survey.x / 2)
    comparison = ss.classify(f"{outcome} ~ z + k", data, models="tree", weights=weights, folds=4)
    rows, classes = comparison.predictions(), list(comparison.best.classes)
    y, p, w = (
        rows.observed.map(classes.index),
        rows[classes].to_numpy(),
        {"sample_weight": rows.weight},
    )
    chosen, binary = p.argmax(axis=1), outcome == "y"
    average = {"average": "binary" if binary else "macro", **w}
    specificities = [metrics.recall_score(y != k, chosen != k, **w) for k in range(len(classes))]
    wanted = {
        "accuracy": metrics.accuracy_score(y, chosen, **w),
        "auc": metrics.roc_auc_score(y, p[:, 1] if binary else p, multi_class="ovr", **w),
        "f1": metrics.f1_score(y, chosen, **average),
        "sensitivity": metrics.recall_score(y, chosen, **average),
        "specificity": specificities[1] if binary else np.mean(specificities),
        "brier": metrics.brier_score_loss(y, p[:, 1] if binary else p, **w),
        "log_loss": metrics.log_loss(y, p, **w),
    }
    assert comparison.tidy().iloc[0][list(wanted)].to_dict() == pytest.approx(wanted, abs=1e-12)
    assert_allclose(comparison.by_class().tidy().f1, metrics.f1_score(y, chosen, average=None, **w))
    assert_allclose(
        comparison.confusion().tidy()["count"], metrics.confusion_matrix(y, chosen, **w).ravel()
    )
    assert comparison.baseline().accuracy == pytest.approx(
        rows.weight.groupby(y).sum().max() / len(y)
    )
    if not weights:
        comparison = ss.classify(f"{outcome} ~ z + k", data, models="tree", test=0.5, folds=4)
        rows = comparison.predictions()
        y, chosen = rows.observed, rows[classes].idxmax(axis=1)
        low, high = stats.beta.interval(0.95, (y == chosen).sum(), (y != chosen).sum())
        assert_allclose(
            comparison.tidy()[["accuracy_low", "accuracy_high"]].iloc[0], [low, high], atol=0.008
        )


def test_the_fema_survey_reaches_its_auc(root, shared):
    from survey_stats.study.runner import check_study

    survey = check_study(root / "formulas/nhs2023.toml", shared / "data").survey
    formula = "prepared ~ experience + informed + age + income + education + race"
    assert (
        ss.classify(formula, survey, models=["logistic", "xgboost"], seed=1).tidy().auc >= 0.67
    ).all()


def test_clusters_stay_whole_so_that_memorising_them_earns_nothing():
    rng = np.random.default_rng(1)
    homes = pd.DataFrame({"x": rng.normal(size=150), "y": rng.integers(2, size=150)})
    data = homes.loc[homes.index.repeat(4)].reset_index(names="home")
    options = {"models": "knn", "grids": {"knn": {"n_neighbors": [1]}}, "folds": 5}
    whole = ss.classify("y ~ x", data, cluster="home", **options)
    assert data.assign(fold=whole.fold).groupby("home").fold.nunique().max() == 1
    assert whole.tidy().auc[0] < 0.62 < 0.95 < ss.classify("y ~ x", data, **options).tidy().auc[0]
    aside = ss.classify("y ~ x", data, cluster="home", test=0.3, **options)
    assert not set(aside.best.spec.sample.data.home) & set(data.home[aside.predictions().index])


@pytest.mark.parametrize(
    "model",
    [
        *LEARNERS,
        LinearDiscriminantAnalysis(),
        CalibratedClassifierCV(KNeighborsClassifier(25), cv=2),
    ],
    ids=str,
)
def test_weights_reach_every_learner(model):
    """The heavy rows follow x. The light ones, which are most, go against it."""
    rng = np.random.default_rng(1)
    x, heavy = rng.normal(size=900), rng.random(900) < 0.3
    y = rng.random(900) < special.expit(3 * np.where(heavy, x, -x))
    data = pd.DataFrame({"x": x, "y": y, "w": np.where(heavy, 20, 1)})
    grids = {model: SMALL[model]} if isinstance(model, str) else None
    comparisons = [
        ss.classify(
            "y ~ x", data.assign(w=data.w * k), models=[model], grids=grids, weights="w", folds=3
        )
        for k in (1, 1024)
    ]
    low, high = comparisons[0].best.predict(pd.DataFrame({"x": [-1, 1]}))
    assert low < 0.4 < 0.6 < high
    pd.testing.assert_frame_equal(comparisons[0].tidy(), comparisons[1].tidy())


class Overconfident(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(X, y)
        return self

    def decision_function(self, X):
        return 9 * self.inner_.decision_function(X) + 5


def spread_of_draws(fit, data, name):
    """Of the average change in probability when a variable rises by one."""
    rows = (data, data.assign(**{name: data[name] + 1}))
    before, after = (fit.probability_draws(x, draws=300) for x in rows)
    return (after - before).mean(axis=1).std()


def error_of(logit, name):
    return ss.effects(logit, variables={name: 1}).tidy().std_error[0]


def test_probabilities_are_calibrated_and_the_bootstrap_is_the_logits_error(recursive):
    data = recursive(3000)
    fit = ss.classify("a ~ x + z", data, models={"Mine": Overconfident()}, bootstraps=300).best
    logit = ss.logit("a ~ x + z", data, vce="robust")
    assert_allclose(fit.predict(), logit.predict(), atol=0.01)
    assert_allclose(fit.average().std_error, logit.average().std_error, rtol=0.15)
    for ask in (
        lambda f: ss.effects(f, variables={"x": 1, "z": [0, 1]}),
        lambda f: ss.predictions(f, at="means"),
    ):
        assert_allclose(ask(fit).tidy().estimate, ask(logit).tidy().estimate, atol=0.005)
    for name in ("x", "z"):
        assert spread_of_draws(fit, data, name) == pytest.approx(error_of(logit, name), rel=0.15)


def test_a_heavy_penalty_does_not_narrow_the_draws(recursive):
    data = recursive(500)
    fit = ss.classify(
        "a ~ x + z", data, models="logistic", grids={"logistic": {"C": [0.001]}}, bootstraps=300
    ).best
    logit = ss.logit("a ~ x + z", data)
    assert spread_of_draws(fit, data, "z") == pytest.approx(error_of(logit, "z"), rel=0.15)


def test_a_factor_is_screened_as_a_whole(survey):
    [row] = ss.screen_items("y ~ factor(site)", survey).tidy().itertuples()
    assert row.p_value == pytest.approx(
        stats.f_oneway(*(y for _, y in survey.y.groupby(survey.site))).pvalue
    )
    assert row.kept


def test_a_rare_level_is_never_left_to_the_test_share_alone(survey):
    data = survey.assign(g=survey.g.mask(survey.index < 20, "r" + survey.index.astype(str)))
    comparison = ss.classify("y ~ x + g", data, models="logistic", test=0.3, folds=3)
    assert set(comparison.best.spec.sample.data.g) == set(data.g)


def test_any_class_of_many_is_an_event(likert):
    fit = ss.classify(
        "intention ~ vulnerability + control", likert, models="logistic", bootstraps=20
    ).best
    assert_allclose(fit.predict_classes().sum(axis=1), 1)
    effects = [
        ss.effects(fit, outcome=k, variables="vulnerability").tidy().estimate[0]
        for k in fit.classes
    ]
    assert effects[0] < 0 < effects[-1]
    assert sum(effects) == pytest.approx(0, abs=1e-12)
    assert fit.spec.quantity().label == fit.spec.quantity("5").label == "intention: 5"


def test_a_scale_is_scored_again_from_the_items_that_pass(likert):
    fit = ss.classify(
        "intention ~ vulnerability + control", likert, models="logistic", screen=True, bootstraps=10
    ).best
    table = fit.screening.tidy().set_index("item")
    assert table.query("kept").index.tolist() == [f"vulnerability{j}" for j in range(1, 7)]
    both = likert[["vulnerability1", "intention"]].dropna().astype(float)
    assert_allclose(
        table.loc["vulnerability1", ["estimate", "p_value"]].tolist(),
        stats.pearsonr(*both.T.to_numpy()),
    )
    items = likert[[f"vulnerability{j}" for j in range(1, 7)]].astype(float)
    score = items.assign(vulnerability3=6 - items.vulnerability3).mean(axis=1)
    assert_allclose(
        fit.predict(), fit.predict(pd.DataFrame({"vulnerability": score, "control": 3}))
    )
    assert ss.effects(fit).tidy().estimate.tolist()[1] == 0
    assert "not by evidence: 'control'" in str(ss.effects(fit))
    with pytest.raises(ss.SurveyStatsError, match="no longer the mean of its items"):
        fit.refit(likert.assign(control=likert.control / 5))


def test_an_unordered_outcome_is_screened_by_the_f_test(survey):
    data = survey.assign(z=survey.x + (survey.g == "south") / 3)
    [row] = ss.screen_items("g ~ z", data).tidy().itertuples()
    assert row.p_value == pytest.approx(
        stats.f_oneway(*(z for _, z in data.z.groupby(data.g))).pvalue
    )


def test_importances_are_per_raw_variable_and_on_unseen_rows(survey):
    data = survey.assign(
        g=survey.g.replace("west", "<w[e]st>"), id=np.random.default_rng(1).normal(size=400)
    )
    grids = {"xgboost": {"max_depth": [6], "n_estimators": [100]}}
    comparison = ss.classify(
        "y ~ poly(x, 2) + g + id", data, models=["logistic", "xgboost"], grids=grids, folds=5
    )
    table = comparison.importances().tidy().set_index(["model", "variable"])
    assert table["rank"].xs("x", level=1).tolist() == [1, 1]
    noise = table.loc["xgboost", "id"]
    assert noise.conf_low < 0 < 0.2 < noise.gain
    assert table.gain["xgboost"].sum() == pytest.approx(1)


@pytest.mark.parametrize("scaling", ["none", "minmax", "standard"])
def test_rules_are_in_the_variables_own_units(survey, scaling):
    data = survey.assign(y=(survey.age > 40) & (survey.g != "south"), cash=1000 * survey.age)
    grids = {
        "tree": {"max_depth": [2]},
        "forest": {"n_estimators": [9], "max_features": [None], "bootstrap": [False]},
    }
    comparison = ss.classify(
        "y ~ log(cash) + g", data, models=["tree", "forest"], grids=grids, scaling=scaling, folds=3
    )
    for name in comparison:
        rules = comparison[name].tree().tidy().query("`class` == 'Yes'")
        [row] = rules.query("share > 0").itertuples()
        assert sorted(row.rule.split("; ")) == ["cash: over 40,000", "g: not south"]
        assert (row.respondents, row.share, rules.respondents.sum()) == (data.y.sum(), 1, 400)
    assert "over 40,000" in " ".join(
        text.get_text() for text in comparison["tree"].tree().plot().axes[0].texts
    )


def test_no_rule_describes_fewer_than_ten_respondents(survey):
    fit = ss.classify("y ~ x + age * g", survey, models="tree", grids={"tree": {}}, folds=3).best
    assert fit.tree(depth=20).tidy().respondents.min() >= 10


def test_curves_are_drawn_from_the_unseen_rows(survey):
    comparison = ss.classify(
        "y ~ x + age",
        survey,
        models=["logistic", "network"],
        grids={"network": SMALL["network"]},
        folds=3,
    )
    x, y = comparison.plot("roc").axes[0].lines[1].get_data()
    assert np.trapezoid(y, x) == pytest.approx(comparison.tidy().auc[0])
    assert np.mean(comparison.plot("calibration").axes[0].lines[1].get_ydata()) == pytest.approx(
        survey.y.mean(), abs=0.003
    )
    assert len(comparison.plot("training", "network").axes[0].lines[0].get_xdata()) == 40
    assert comparison.plot("training", "logistic").axes[0].get_xlabel() == "Rows trained on"


def test_results_show_only_what_the_manual_documents(root, survey):
    manual = (root / "docs/classifiers.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"[`.](\w+)", manual))
    comparison = ss.classify("y ~ x", survey, models="tree", folds=3)
    experiment = ss.experiment("y ~ x", survey, runs=2)
    common = {*dir(ss.Fit), "spec", "uncertainty"}
    for result in (comparison, comparison.best, experiment):
        shown = {name for name in dir(result) if not name.startswith("_")}
        assert shown - common - documented == set()


def test_workers_do_not_change_the_numbers(survey, monkeypatch):
    def scores():
        return ss.classify("y ~ x + g", survey, grids=SMALL, folds=3, weights="w", seed=2).tidy()

    with joblib.parallel_config(n_jobs=1):
        alone = scores()
    monkeypatch.setattr(parallel, "_WARM_UP", 0)
    monkeypatch.setattr(parallel, "_WORTH_WORKERS", 0)
    with joblib.parallel_config(n_jobs=2):
        pd.testing.assert_frame_equal(scores(), alone, check_exact=True)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"models": ["forrest"]}, "Did you mean 'forest'"),
        ("y ~ x", {"models": [LogisticRegression]}, "such as GaussianNB"),
        ("y ~ x", {"grids": {"forest": {"depth": [2]}}}, "Random forest.*Did you mean 'max_depth'"),
        ("y ~ x", {"grids": {"tree": {"max_depth": [2, -1]}}}, "max_depth = -1"),
        ("y ~ x", {"grids": {"network": {"activation": ["gelu"]}}}, "activation='gelu'"),
        ("y ~ x", {"grids": {"knn": {"n_neighbors": range(1, 10**4)}}}, "limit is 5,000"),
        ("y ~ x + (1 | site)", {}, "use cluster="),
        ("age ~ x", {}, "Cut it into bands"),
        ("I(k + 9 * (age == 18)) ~ x", {}, "Fewer than 5 rows"),
        ("y ~ x", {"test": 20}, "a share such as"),
        ("y ~ x + age", {"test": lambda d: d.head(40).assign(w=1)}, "40 of the test rows"),
        ("y ~ x", {"test": "k == 1", "cluster": "site"}, "20 clusters of 'site' are in both"),
        (
            "y ~ x",
            {"test": lambda d: d.sample(100, random_state=1).reset_index(drop=True)},
            "also training rows",
        ),
        ("y ~ g", {"test": lambda d: d.assign(g="east", x=0)}, "In the test set.*'east'"),
        (
            "y ~ x",
            {"test": lambda d: d.assign(x=-d.x).drop(columns="w"), "weights": "w"},
            "In the test set.*'w'",
        ),
        ("y ~ x", {"screen": {"alpha": 0.05}}, "limits from 0 to 1"),
    ],
)
def test_bad_input_names_the_cause_before_any_training(survey, formula, options, message):
    options = {key: x(survey) if key == "test" and callable(x) else x for key, x in options.items()}
    with pytest.raises(ss.SurveyStatsError, match=message):
        ss.classify(formula, survey, **options)


@pytest.mark.parametrize("learner", ["tree", "xgboost"])
def test_between_a_surveys_bands_a_tree_interpolates(learner):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"age": rng.choice([25, 35, 45], 900), "pay": rng.choice([1, 5, 9], 900)})
    rows["y"] = rng.random(900) < (rows.age - 20) / 50 + rows.pay / 30
    fit = ss.classify("y ~ age + pay", rows, models=learner, seed=1).best
    people = pd.DataFrame({"age": [25, 35, 35, 27.5, 30, None], "pay": [1, 1, 5, 1, 3, 1]})
    low, high, both, quarter, middle, unknown = fit.predict(people)
    assert high > low and np.isnan(unknown)
    assert (quarter, middle) == pytest.approx((0.75 * low + 0.25 * high, (low + both) / 2))
