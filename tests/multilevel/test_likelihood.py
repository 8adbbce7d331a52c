"""Multilevel fits by likelihood, against lme4, ordinal, direct integration and known truth."""

import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from typer.testing import CliRunner

import survey_stats as ss
from survey_stats.cli import app
from survey_stats.core.errors import DataError, FormulaError, OptionError, SeparationError
from survey_stats.estimation.mixed.laplace import Laplace
from survey_stats.estimation.mixed.quadrature import Quadrature

REFERENCE = Path(__file__).parents[1] / "reference"
FILE = REFERENCE / "simulated_multilevel.csv"
DATA = pd.read_csv(FILE)
R = json.loads((REFERENCE / "r_multilevel.json").read_text())
NODES, WEIGHTS = special.roots_hermitenorm(30)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def estimates(fit):
    return fit.tidy().set_index("term")["estimate"]


def simulated(groups, size, sd, seed=1):
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(groups), size), rng.normal(size=groups * size)
    u = rng.normal(0, sd, groups)[g]
    index = -0.5 + 0.7 * x + u
    y = (rng.random(len(g)) < special.expit(index)).astype(int)
    return pd.DataFrame({"y": y, "z": index + rng.normal(size=len(g)), "x": x, "g": g, "u": u})


@pytest.fixture(scope="module")
def slopes():
    return ss.logit("yes ~ x + f + (1 + x | school)", DATA)


@pytest.mark.parametrize("name", R)
def test_it_agrees_with_lme4_and_ordinal(name):
    r = R[name]
    fit = getattr(ss, r["kind"])(r["formula"], DATA, quadrature=r["quadrature"], vce="classical")
    close = 1e-4 if r["kind"] in ("ologit", "oprobit") else 1e-5  # clmm stops sooner.
    assert_allclose(fit.params, r["b"], atol=close)
    assert_allclose(estimates(fit)[list(r["variances"])], list(r["variances"].values()), atol=close)
    # lmer's errors take the variances as known.
    assert_allclose(fit.bse, r["se"], rtol=1e-3 if r["kind"] == "linear" else 1e-4)
    saturated = 0
    if name == "poisson_15":  # Under quadrature, glmer leaves this out.
        saturated = stats.poisson.logpmf(DATA["count"], DATA["count"]).sum()
    assert fit.llf == pytest.approx(r["llf"] + saturated, abs=1e-5)
    if r["kind"] == "linear":
        assert estimates(fit)["sigma"] == pytest.approx(r["sigma"], rel=1e-6)
    if r.get("modes"):
        assert_allclose(fit.group_effects("school")["mode"], r["modes"], atol=2e-5)


def by_group(rows, codes):
    return pd.DataFrame(rows).groupby(np.asarray(codes)).sum().to_numpy()


def nested_log_likelihoods(data, b0, b1, outer, inner):
    """Each school's, on a plain grid, with the weights scaled as the manual says."""
    of_class = (data.w**2).groupby(data["class"]).sum() / data.groupby("class").w.sum()
    school = data.groupby("class").school.first()
    of_school = (of_class**2).groupby(school).sum() / of_class.groupby(school).sum()
    index = (b0 + b1 * data.x.to_numpy())[:, None] + np.add.outer(
        outer * NODES, inner * NODES
    ).ravel()
    rows = special.log_expit((2 * data.yes.to_numpy()[:, None] - 1) * index)
    rows *= (data.w / data["class"].map(of_class)).to_numpy()[:, None]
    classes = by_group(rows, data["class"]).reshape(-1, len(NODES), len(NODES))
    classes = special.logsumexp(classes, axis=2, b=WEIGHTS)
    classes *= (of_class / school.map(of_school)).to_numpy()[:, None]
    return of_school.to_numpy() * special.logsumexp(by_group(classes, school), axis=1, b=WEIGHTS)


def test_weighted_nested_quadrature_maximises_the_integral_and_has_its_sandwich():
    rng = np.random.default_rng(3)
    data = DATA.assign(w=rng.uniform(1, 2, 900) * rng.uniform(1, 3, 121)[DATA["class"]])
    fit = ss.logit("yes ~ x + (1 | school) + (1 | class)", data, weights="w", quadrature=11)
    point = estimates(fit).to_numpy()
    assert nested_log_likelihoods(data, *point).sum() == pytest.approx(fit.llf, abs=1e-3)

    steps = 1e-3 * np.eye(4)
    at = partial(nested_log_likelihoods, data)
    ups, downs = (np.array([at(*(point + sign * h)) for h in steps]) for sign in (1, -1))
    scores = (ups - downs) / 2e-3
    bends = (ups + downs - 2 * at(*point)).sum(axis=1)
    hessian = np.diag(bends)
    for a, b in zip(*np.triu_indices(4, 1), strict=True):
        both = sum(at(*(point + sign * (steps[a] + steps[b]))) for sign in (1, -1)) - 2 * at(*point)
        hessian[a, b] = hessian[b, a] = (both.sum() - bends[a] - bends[b]) / 2
    influence = np.linalg.solve(hessian / 1e-6, scores)
    assert np.abs(influence.sum(axis=1)).max() < 1e-4
    errors = np.sqrt(40 / 39 * np.sum(influence**2, axis=1))
    assert_allclose(fit.tidy().std_error, errors, rtol=1e-3)


def test_quadrature_over_slopes_gives_the_integral(slopes):
    b0, b1, b2, sd0, sd1, r = estimates(slopes)
    first, second = (x.ravel() for x in np.meshgrid(NODES, NODES))
    x = DATA.x.to_numpy()[:, None]
    index = b0 + b1 * x + b2 * (DATA.f == "b").to_numpy()[:, None] + sd0 * first
    index = index + x * sd1 * (r * first + np.sqrt(1 - r**2) * second)
    schools = by_group(
        special.log_expit((2 * DATA.yes.to_numpy()[:, None] - 1) * index), DATA.school
    )
    weights = np.outer(WEIGHTS, WEIGHTS).ravel()
    assert special.logsumexp(schools, axis=1, b=weights).sum() == pytest.approx(
        slopes.llf, abs=2e-3
    )
    posterior = special.softmax(schools + np.log(weights), axis=1)
    found = slopes.group_effects("school").query("term == 'Intercept'")
    assert_allclose(found.estimate, posterior @ (sd0 * first), atol=1e-3)
    predicted = np.sum(posterior[DATA.school - 1] * special.expit(index), axis=1)
    assert_allclose(slopes.predict(), predicted, atol=0.01)


def test_the_default_is_unbiased_in_pairs_and_laplaces_method_says_that_it_is_not():
    data = simulated(3000, 2, sd=2)
    default, laplace = (ss.logit("y ~ x + (1 | g)", data, quadrature=k) for k in (None, 1))
    assert estimates(default)["sd(g)"] == pytest.approx(2, abs=0.2) and not default.caveats
    assert estimates(laplace)["sd(g)"] < 1.6 and "is biased" in repr(laplace)
    assert "Gauss-Hermite" in repr(default)
    finest = ss.logit("y ~ x + (1 | g)", data, quadrature=41)
    assert_allclose(estimates(default), estimates(finest), atol=1e-3)
    assert_allclose(default.tidy().std_error, finest.tidy().std_error, rtol=5e-3)


def test_a_weight_of_two_on_a_school_is_that_school_twice():
    formula = "score ~ x + (1 | school/class)"
    schools = DATA.assign(w=1 + DATA.school % 2)
    doubled = pd.concat([DATA, schools.query("w == 2").assign(school=lambda d: -d.school)])
    weighted, repeated = ss.linear(formula, schools, weights="w"), ss.linear(formula, doubled)
    assert_allclose(estimates(weighted), estimates(repeated), rtol=1e-6)
    assert weighted.llf == pytest.approx(repeated.llf)


def test_the_scale_of_the_weights_changes_nothing():
    data = DATA.assign(w=np.random.default_rng(1).uniform(1, 4, 900), one=7.0)
    fit = partial(ss.ologit, "stage ~ x + (1 | school)")
    own, scaled = fit(data, weights="w"), fit(data.assign(w=data.w * 1e4), weights="w")
    pd.testing.assert_frame_equal(own.tidy(), scaled.tidy(), rtol=1e-6)
    assert own.aic == pytest.approx(scaled.aic) and own.bic is None
    assert_allclose(estimates(fit(data, weights="one")), estimates(fit(data)), atol=1e-8)


def test_weights_undo_the_informative_sampling_of_groups():
    people, rng = simulated(3000, 10, sd=1), np.random.default_rng(2)
    chance = special.expit(1.5 * people.u)
    sample = people.assign(w=1 / chance)[rng.random(3000)[people.g] < chance]
    assert ss.logit("y ~ x + (1 | g)", sample).params["Intercept"] > -0.1
    fit = ss.logit("y ~ x + (1 | g)", sample, weights="w")
    table = fit.tidy()
    assert (abs(table.estimate - [-0.5, 0.7, 1]) < 2.5 * table.std_error).all() and not fit.caveats


def test_weights_that_are_only_noise_do_not_pass_for_differences_between_groups():
    data = simulated(4000, 8, sd=0.8).assign(w=np.random.default_rng(2).lognormal(0, 0.7, 32_000))
    assert_allclose(
        estimates(ss.linear("z ~ x + (1 | g)", data, weights="w")), [-0.5, 0.7, 0.8, 1], atol=0.04
    )
    assert_allclose(
        estimates(ss.logit("y ~ x + (1 | g)", data, weights="w")), [-0.5, 0.7, 0.8], atol=0.07
    )


def test_sampling_on_the_outcome_within_groups_needs_the_groups_own_weights(tmp_path):
    people, rng = simulated(400, 150, sd=1), np.random.default_rng(2)
    chance = np.where(people.y == 1, 0.6, 0.2)
    sample = people.assign(w=1 / chance, one=1)[rng.random(len(people)) < chance]
    assert "group_weights=" in repr(ss.logit("y ~ x + (1 | g)", sample, weights="w"))
    fit = ss.logit("y ~ x + (1 | g)", sample, weights="w", group_weights="one")
    assert_allclose(estimates(fit), estimates(ss.logit("y ~ x + (1 | g)", people)), atol=0.05)
    assert repr(ss.load(fit.save(tmp_path / "m.fit"))) == repr(fit) and not fit.caveats
    with pytest.raises(OptionError, match="same group_weights="):
        ss.compare([fit, ss.logit("y ~ x", sample, weights="w")])


def test_few_clusters_get_the_jackknife_and_few_groups_get_t():
    data = DATA.assign(region=DATA.school % 8)
    fit = ss.linear("score ~ x + (1 | school)", data, cluster="region")
    left_out = [fit.refit(data[data.region != k], cluster=None).params for k in range(8)]
    assert_allclose(fit.bse, np.sqrt(7) * np.std(left_out, axis=0), rtol=0.03)
    assert fit.design_df == 7 and "jackknife" in repr(fit)
    assert ss.logit("yes ~ x + (1 | school)", DATA.query("school <= 12")).design_df == 11
    assert ss.logit("yes ~ x + (1 | school)", DATA).design_df is None


def test_a_variance_of_zero_is_reported_with_an_upper_limit():
    data = simulated(40, 20, sd=0)
    data["z"] -= data.groupby("g").z.transform("mean") * 0.5
    fit, plain = ss.linear("z ~ 1 + (1 | g)", data), ss.linear("z ~ 1", data)
    row = fit.tidy().set_index("term").loc["sd(g)"]
    assert row.estimate == row.conf_low == 0 and np.isnan(row.std_error)
    assert fit.llf == pytest.approx(plain.llf) and "estimated at zero" in repr(fit)
    covariance = estimates(fit)["sigma"] ** 2 * np.eye(20) + row.conf_high**2
    residuals = (data.z - data.z.mean()).to_numpy().reshape(40, 20)
    at_limit = stats.multivariate_normal(cov=covariance).logpdf(residuals).sum()
    assert 2 * (fit.llf - at_limit) == pytest.approx(3.84, abs=0.02)
    assert ss.compare([plain, fit]).tidy().p_value[1] == pytest.approx(1)


def test_the_icc_counts_the_groups_that_hold_a_group():
    fit = ss.probit("yes ~ x + (1 | school/class)", DATA)
    school, inner = estimates(fit)[["sd(school)", "sd(school:class)"]] ** 2
    icc = fit.icc
    assert_allclose(icc.estimate, np.array([school, school + inner]) / (school + inner + 1))
    assert ((icc.conf_low < icc.estimate) & (icc.estimate < icc.conf_high)).all()


def test_comparisons_count_variances_and_test_them_at_their_boundary(slopes):
    plain = ss.logit("yes ~ x + f", DATA)
    intercepts = ss.logit("yes ~ x + f + (1 | school)", DATA)
    table = ss.compare([plain, intercepts, slopes]).tidy()
    assert table.df.tolist() == [3, 4, 6] and table.against[1:].tolist() == ["Model 1", "Model 2"]
    assert_allclose(table.aic, -2 * table.llf + 2 * table.df)
    assert_allclose(table.bic, -2 * table.llf + np.log(900) * table.df)
    one, two = 2 * np.diff(table.llf)
    mixture = (stats.chi2.sf(two, 1) + stats.chi2.sf(two, 2)) / 2
    assert_allclose(table.p_value[1:], [stats.chi2.sf(one, 1) / 2, mixture])
    shown = repr(ss.table([plain, slopes], odds_ratios=True))
    for words in (
        "SD of the slope on x: school",
        "Correlation of",
        "Groups: school",
        "ICC: school",
    ):
        assert words in shown


def test_an_average_slope_is_as_uncertain_as_its_coefficient():
    fit = ss.linear("score ~ x + f + (1 + x | school)", DATA)
    table = ss.effects(fit).tidy()
    own = fit.group_effects("school").query("term == 'x'")
    assert table.estimate[0] == pytest.approx(
        fit.params["x"] + own.estimate @ own.respondents / 900
    )
    assert table.std_error[0] == pytest.approx(fit.bse["x"], rel=0.12)
    assert table.std_error[1] == pytest.approx(fit.bse["f[T.b]"], rel=1e-6)
    one = ss.effects(fit, variables="x", at={"school": 7}).tidy()
    assert one.estimate[0] == pytest.approx(fit.params["x"] + own.estimate.iloc[6])


def test_a_new_group_is_typical_in_a_prediction_and_has_fresh_correlated_effects_in_draws(slopes):
    new = pd.DataFrame({"x": [0.0, 1.0], "f": "a", "school": 999})
    b0, b1, _ = slopes.params
    assert_allclose(slopes.predict(new), special.expit([b0, b0 + b1]))
    at_zero, at_one = special.logit(slopes.probability_draws(new, draws=20_000)).T
    drawn = pd.DataFrame(slopes.uncertainty.draws(20_000, 1), columns=slopes.spec.parameters.index)
    sd0, sd1, r = (drawn[name] for name in estimates(slopes).index[3:])
    expected = np.mean([[sd0**2, r * sd0 * sd1], [r * sd0 * sd1, sd1**2]], axis=2)
    expected += slopes.cov_params().to_numpy()[:2, :2]
    assert_allclose(np.cov(at_zero, at_one - at_zero), expected, rtol=0.04, atol=0.01)


def test_units_and_origins_change_nothing():
    fit = ss.linear("score ~ x + (1 + x | school)", DATA)
    moved = DATA.assign(score=1e4 * DATA.score + 1e9, x=DATA.x / 1e3 + 2)
    other = ss.linear("score ~ x + (1 + x | school)", moved)
    assert other.llf == pytest.approx(fit.llf - 900 * np.log(1e4))
    assert other.bse["x"] == pytest.approx(1e7 * fit.bse["x"], rel=1e-4)


def test_a_row_of_unknown_class_still_informs_its_school():
    data = DATA.assign(**{"class": DATA["class"].mask(DATA.index % 10 == 0)})
    alone = data.assign(**{"class": data["class"].fillna(pd.Series(1000 + data.index))})
    fit, same = (ss.logit("yes ~ x + (1 | school) + (1 | class)", x) for x in (data, alone))
    assert_allclose(estimates(fit), estimates(same), atol=1e-6)
    assert len(fit.group_effects("class")) == data["class"].nunique()


def test_it_is_saved_pickled_and_fitted_from_a_study_and_the_shell(slopes, tmp_path):
    for other in (ss.load(slopes.save(tmp_path / "m.fit")), pickle.loads(pickle.dumps(slopes))):
        assert np.array_equal(other.probability_draws(draws=5), slopes.probability_draws(draws=5))
    formula = "yes ~ x + (x || school)"
    expected = repr(ss.logit(formula, DATA, quadrature=5))
    (tmp_path / "study.toml").write_text(
        f'title = "Simulated"\nsurvey.file = "{FILE}"\nformats.tables = ["md"]\n'
        f'[models.main]\nkind = "logit"\nformula = "{formula}"\nquadrature = 5\n'
        '[tables.main]\nkind = "models"\nmodels = "main"\n'
    )
    assert repr(ss.run_study(tmp_path / "study.toml", tmp_path / "out").fits["main"]) == expected
    command = ["fit", formula, str(FILE), "--model", "logit", "--quadrature", "5"]
    assert CliRunner().invoke(app, command).output.strip() == expected.strip()


def test_area_estimates_agree_with_the_bayesian_fits(multilevel, counties):
    fit = ss.logit(multilevel.spec.texts[0], multilevel.spec.sample.data)
    ours, theirs = (ss.simulate(x, counties, seed=1).draws for x in (fit, multilevel))
    assert np.abs(ours.mean() - theirs.mean()).max() < 0.02
    assert np.mean(ours.std() / theirs.std()) == pytest.approx(1, abs=0.12)


CROSSED = "yes ~ x + (1 | school) + (1 | rater)"


@pytest.mark.parametrize(
    ("function", "formula", "options", "error", "message"),
    [
        (ss.mlogit, "stage ~ x + (1 | school)", {}, FormulaError, "ss.bayes.mlogit"),
        (ss.logit, "yes ~ x + (1 | school)", {"penalty": "firth"}, OptionError, "without group"),
        (ss.logit, "yes ~ x", {"quadrature": 7}, OptionError, "with a group term"),
        (ss.logit, "yes ~ x + (1 | school)", {"quadrature": 2}, OptionError, "from 5 to 100"),
        (ss.logit, CROSSED, {"quadrature": 7}, OptionError, "needs nested groups"),
        (ss.logit, CROSSED, {"weights": "years"}, OptionError, "need nested groups"),
        (ss.logit, CROSSED, {"vce": "robust"}, OptionError, "no independent groups"),
        (ss.logit, "yes ~ x + (1 | school)", {"cluster": "class"}, DataError, "several clusters"),
        (ss.logit, "yes ~ x + (1 | school)", {"strata": "f"}, DataError, "several strata"),
        (
            ss.logit,
            "yes ~ (1 | class)",
            {"weights": "years", "group_weights": "years"},
            DataError,
            "same for everyone",
        ),
        (ss.logit, "yes ~ (1 | class) + (1 | school:class)", {}, DataError, "told apart"),
        (ss.logit, "school > 9 ~ x + (1 | class)", {}, DataError, "nothing is left to vary"),
        (ss.logit, "yes ~ (1 + school | class)", {}, DataError, "slope cannot vary"),
        (ss.logit, "yes ~ (x + I(2 * x) | class)", {}, DataError, "collinear"),
        (ss.logit, "yes ~ (1 | class) + (x | class)", {}, FormulaError, "already varies"),
        (ss.logit, "yes ~ (0 | class)", {}, FormulaError, "Nothing is left"),
        (ss.logit, "yes ~ copy + (1 | class)", {}, SeparationError, "copy"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(function, formula, options, error, message):
    with pytest.raises(error, match=message):
        function(formula, DATA.assign(copy=DATA.yes), **options)


def test_under_weights_at_every_level_laplaces_method_is_exact_for_a_normal_outcome():
    rng = np.random.default_rng(3)
    data = DATA.assign(w=rng.uniform(1, 2, 900) * rng.uniform(1, 3, 121)[DATA["class"]])
    fit = ss.linear("score ~ x + (1 | school/class)", data, weights="w")
    point = np.array([0.1, 0.3, 2.4, 0.4, 0.6])
    laplace, quadrature = (
        x.evaluate(point) for x in (Laplace(fit._model), Quadrature(fit._model, 5))
    )
    assert laplace.value == pytest.approx(quadrature.value, rel=1e-10)
    assert_allclose(
        by_group(laplace.scores, data.school), by_group(quadrature.scores, data.school), atol=1e-7
    )
