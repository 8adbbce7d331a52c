"""County means of an amount in dollars and of an overdispersed count, where the truth is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import survey_stats as ss
from survey_stats.core.errors import DataError, OptionError, PopulationError
from survey_stats.population.mean_scoring import MeanScoring
from survey_stats.population.sums import OUTSIDE_RANGE

MODELS = {"spent": ss.linear, "kits": ss.poisson}
TOWNS = 300


def index(towns, old, told):
    return 0.5 * old + 0.6 * told + towns.effect


def expected(outcome, towns, old, told):
    own = index(towns, old, told)
    return 40_000 + 10_000 * own if outcome == "spent" else np.exp(0.3 + own)


@dataclass
class World:
    towns: pd.DataFrame
    survey: pd.DataFrame
    population: ss.Population

    def truth(self, outcome, told=None):
        total = 0
        for old, share in ((1, self.towns.old), (0, 1 - self.towns.old)):
            p = chance_told(self.towns, old) if told is None else told
            means = [expected(outcome, self.towns, old, x) for x in (0, 1)]
            total += share * ((1 - p) * means[0] + p * means[1])
        return total.to_numpy()

    def overall(self, outcome):
        return np.average(self.truth(outcome), weights=self.towns.adults)

    def check(self, estimates, outcome, truth=None, survey=None):
        """The intervals cover, and the estimates beat the towns' own weighted means."""
        table = estimates.tidy()
        truth = self.truth(outcome) if truth is None else truth
        assert 0.90 <= np.mean((table.conf_low <= truth) & (truth <= table.conf_high)) <= 0.98
        if survey is not None:
            sums = survey.assign(total=survey[outcome] * survey.w).groupby("town")[["total", "w"]]
            direct = (sums.sum().total / sums.sum().w).reindex(self.towns.town).to_numpy()
            errors = pd.DataFrame({"model": table.estimate - truth, "direct": direct - truth})
            errors = errors.dropna().abs().mean()
            assert errors.model < 0.8 * errors.direct


def chance_told(towns, old):
    return special.expit(-0.5 + old + towns.on_told)


def make_world(seed, respondents=5000):
    rng = np.random.default_rng(seed)
    state = np.arange(TOWNS) // 20
    towns = pd.DataFrame(
        {
            "town": [f"T{i:03}" for i in range(TOWNS)],
            "state": [f"S{i:02}" for i in state],
            "old": rng.uniform(0.2, 0.8, TOWNS),
            "effect": rng.normal(0, 0.2, TOWNS) + rng.normal(0, 0.2, 15)[state],
            "on_told": rng.normal(0, 0.5, TOWNS),
            "adults": rng.lognormal(9, 0.8, TOWNS).round(),
        }
    )
    homes = rng.choice(TOWNS, respondents, p=towns.adults / towns.adults.sum())
    rows = towns.iloc[homes].reset_index(drop=True)
    old = rng.random(respondents) < rows.old
    told = rng.random(respondents) < chance_told(rows, old)
    frailty = rng.gamma(2, 1 / 2, respondents)
    rate = expected("kits", rows, old, told) * frailty
    years = rng.choice([1, 2, 5], respondents)
    survey = rows[["town", "state"]].assign(
        age=np.where(old, "old", "young"),
        told=told.astype(int),
        spent=expected("spent", rows, old, told) + 20_000 * (frailty - 1),
        kits=rng.poisson(rate),
        years=years,
        floods=rng.poisson(rate * years),
        frailty=frailty,
        w=1.0,
    )
    margins = pd.concat(
        towns[["town", "state", "adults"]].assign(variable="age", level=x, count=p * towns.adults)
        for x, p in (("old", towns.old), ("young", 1 - towns.old))
    )
    return World(towns, survey, ss.Population.from_margins(margins, area="town", total="adults"))


@pytest.fixture(scope="module")
def world():
    return make_world(seed=1)


@pytest.fixture(scope="module", params=MODELS)
def outcome(request):
    return request.param


@pytest.fixture(scope="module")
def fit(world, outcome):
    return MODELS[outcome](f"{outcome} ~ age + told", world.survey)


@pytest.fixture(scope="module")
def estimates(world, fit):
    """With a modelled predictor, a scenario and subgroups."""
    return ss.simulate(fit, world.population, scenarios={"All": {"told": 1}}, by="age", draws=400)


def test_means_cover_and_beat_the_direct_ones(world, outcome):
    fit = MODELS[outcome](f"{outcome} ~ age", world.survey)
    world.check(ss.simulate(fit, world.population, draws=400), outcome, survey=world.survey)


def test_with_a_modelled_predictor(world, outcome, estimates):
    world.check(estimates.scenario(), outcome, survey=world.survey)


def test_under_a_scenario(world, outcome, estimates):
    world.check(estimates.scenario("All"), outcome, truth=world.truth(outcome, told=1))
    change = world.truth(outcome, told=1) - world.truth(outcome)
    row = estimates.sum_to().changes().tidy().iloc[0]
    assert abs(row.change - np.average(change, weights=world.towns.adults)) < 3 * row.change_error


def test_with_weights_that_depend_on_the_outcome(outcome):
    world = make_world(seed=2, respondents=10_000)
    chance = np.where(world.survey.frailty > 1, 0.8, 0.3)
    survey = world.survey.assign(w=1 / chance)[np.random.default_rng(2).random(10_000) < chance]
    fit = MODELS[outcome](f"{outcome} ~ age", survey, weights="w")
    estimates = ss.simulate(fit, world.population, draws=400)
    world.check(estimates, outcome, survey=survey)
    together = estimates.sum_to().tidy().iloc[0]
    assert abs(together.estimate - world.overall(outcome)) < 3 * together.std_error
    assert survey[outcome].mean() - world.overall(outcome) > 8 * together.std_error


def test_a_benchmark_corrects_a_survey_that_reads_too_high(world, outcome):
    survey = world.survey.assign(spent=world.survey.spent + 5000, kits=2 * world.survey.kits)
    fit = MODELS[outcome](f"{outcome} ~ age", survey)
    known = world.overall(outcome)
    estimates = ss.simulate(fit, world.population, benchmark=(known, known / 200), draws=400)
    world.check(estimates, outcome, survey=survey)
    together = estimates.sum_to().tidy().iloc[0]
    assert together.estimate == pytest.approx(known, rel=1e-6)
    assert together.std_error == pytest.approx(known / 200, rel=0.1)


def test_a_bayesian_fit(world, outcome):
    sample = getattr(ss.bayes, MODELS[outcome].__name__)
    fit = sample(f"{outcome} ~ age", world.survey, seed=1)
    world.check(ss.simulate(fit, world.population, draws=400), outcome, survey=world.survey)


@pytest.mark.parametrize("factor", [1e-9, 1e5])
def test_the_outcomes_units_change_nothing_else(world, outcome, factor):
    def simulated(times):
        # A half is added so that no answer is 1, which would change the survey's own seed.
        survey = world.survey[:2000].assign(y=(world.survey[outcome] + 0.5) * times)
        fit = MODELS[outcome]("y ~ age + told", survey.assign(w=1 + survey.told), weights="w")
        benchmark = {"state": {"S00": times * world.overall(outcome)}}
        return ss.simulate(fit, world.population, benchmark=benchmark, draws=100)

    plain, scaled = simulated(1), simulated(factor)
    assert_allclose(scaled.draws / factor, plain.draws, rtol=2e-3)
    sources = [x.sources(["T030"]).tidy().coefficients for x in (plain, scaled)]
    assert_allclose(*sources, atol=0.01)


def test_every_table_is_in_the_outcomes_units(estimates, fit):
    two = ["T001", "T002"]
    baseline = estimates.scenario()
    draws = estimates["T001"]
    text = fit.spec.quantity().unit.text
    table = baseline.summary(areas=two)
    assert table.title.startswith("Estimated mean") and table.rows[0].cells[1] == text(draws.mean())
    gap = estimates.differences(two).summary()
    assert gap.rows[0].cells[2] == text((draws - estimates["T002"]).mean())
    below = estimates.below(draws.median(), two)
    assert below.tidy().probability[0] == 0.5 and "%" not in below.summary().title
    for question in (estimates.ranks, estimates.subgroups, estimates.changes, estimates.sources):
        shown = question(two).summary()
        assert "points" not in shown.text()
        if "Estimate" in shown.header:
            assert "%" not in shown.rows[-1].cells[shown.header.index("Estimate")]
    assert "weighted mean" in estimates.versus_direct().summary().notes[0]
    axes = estimates.plot(two).axes[0]
    low, high = axes.get_xlim()
    assert low < draws.min() < draws.max() < high and text(draws.mean()) in axes.get_title("left")


def test_the_count_of_a_mean_is_a_total(world, estimates):
    totals = estimates.counts().tidy()
    assert_allclose(totals.estimate, estimates.draws.mean() * world.towns.adults.to_numpy())
    assert estimates.sum_to().counts().tidy().estimate[0] == pytest.approx(totals.estimate.sum())
    assert "has_event" not in totals


def test_a_trend_in_a_mean(world):
    later = world.survey[1::2].assign(spent=lambda rows: rows.spent + 3000)
    fit = ss.linear("spent ~ age", ss.stack({"2021": world.survey[::2], "2023": later}))
    trend = ss.simulate(fit, world.population, draws=200).sum_to().trend()
    row = trend.tidy().iloc[0]
    assert row.conf_low < 3000 < row.conf_high and row.conf_low > 0
    assert trend.summary().rows[0].cells[3] == f"{row.estimate:,.0f}"


def test_an_exposure_is_set_with_at(world):
    fit = ss.poisson("floods ~ age", world.survey, exposure="years", weights="w")
    with pytest.raises(PopulationError, match=r"at=\{'years': 1\}"):
        ss.simulate(fit, world.population)
    yearly, decade = (
        ss.simulate(fit, world.population, at={"years": x}, draws=400) for x in (1, 10)
    )
    world.check(yearly, "kits")
    assert_allclose(decade.draws, 10 * yearly.draws, rtol=1e-6)
    assert yearly.event == "floods at years = 1"
    town = world.survey.town.mode()[0]
    own = world.survey[world.survey.town == town]
    assert yearly.direct[town] == pytest.approx((own.floods / own.years).mean())
    residents = ss.monte_carlo(fit, world.population, cut=None, at={"years": 1}, replicates=2)
    assert residents.tidy().estimate.mean() == pytest.approx(world.truth("kits").mean(), rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": {"age": "old"}}, "exposure or offset, which 'age' is not"),
        ({"at": {"years": 0}}, "gives no offset"),
        ({"at": 1}, "at= is like"),
        ({"at": {"years": 1}, "shares": {"years": {"level": 2, "share": 1}}}, "same for everyone"),
        ({"at": {"years": 1}, "benchmark": -2}, "possible mean"),
        ({"at": {"years": 1}, "area_sd": 50}, "log of the mean"),
    ],
)
def test_bad_options_for_a_rate(world, options, message):
    fit = ss.poisson("floods ~ age", world.survey, exposure="years")
    with pytest.raises(OptionError, match=message):
        ss.simulate(fit, world.population, **options)


def test_a_risk_at_one_exposure_is_not_compared_with_answers_at_others(world):
    fit = ss.poisson("I(floods > 8) ~ age", world.survey, exposure="years")
    estimates = ss.simulate(fit, world.population, at={"years": 1}, draws=50)
    assert estimates.direct.isna().all()
    with pytest.raises(OptionError, match="cannot be compared"):
        ss.validate(fit, world.population, at={"years": 1})


@pytest.mark.parametrize("model", MODELS.values())
def test_a_share_from_another_link_is_held_inside_its_range_and_says_so(world, model):
    middling = ss.simulate(model("I(kits > 3) ~ age", world.survey), world.population, draws=200)
    logit = ss.simulate(ss.logit("I(kits > 3) ~ age", world.survey), world.population, draws=200)
    assert (middling.draws.mean() - logit.draws.mean()).abs().mean() < 0.02
    assert "%" in middling.summary().rows[0].cells[1]

    fit = model("I(spent > 24000) ~ age", world.survey)
    assert not ss.simulate(fit, world.population, area_sd=0, draws=50).caveats
    high = ss.simulate(fit, world.population, area_sd=0.1, draws=200)
    assert high.draws.max(axis=None) == 1 and OUTSIDE_RANGE in high.summary().facts
    assert high.counts().tidy().conf_low.min() == 0


def test_the_monte_carlo_of_a_mean_has_no_cut(world, fit):
    town = world.population.where(town="T005")
    with pytest.raises(OptionError, match="pass cut=None"):
        ss.monte_carlo(fit, town)
    found = ss.monte_carlo(fit, town, cut=None, shares={"told": 1})
    means = fit.predict(pd.DataFrame({"age": ["old", "young"], "told": 1}))
    old = world.towns.old[5]
    assert found.tidy().estimate[0] == pytest.approx(means @ [old, 1 - old], rel=0.002)
    assert "%" not in found.summary().rows[0].cells[1]


def test_validation_passes_honest_intervals_and_fails_narrow_ones(world, outcome):
    fit = MODELS[outcome](f"{outcome} ~ age", world.survey)
    honest = ss.validate(fit, world.population, folds=3, draws=200)
    pooled = honest.by_size().query("size == 'All'").set_index("method")
    assert honest.passed and "true mean" in honest.verdict() and "points" not in repr(honest)
    assert pooled.rmse_net["model"] < pooled.rmse_net["national"] and pooled.log_score["model"] > 0
    assert 0.85 < honest.tidy().coverage[0] <= 1

    area_sd = {"spent": 1000, "kits": 0.1}[outcome]
    narrow = ss.validate(fit, world.population, folds=3, draws=200, area_sd=area_sd)
    table = ss.simulate(fit, world.population, draws=200, area_sd=area_sd).tidy()
    truth = world.truth(outcome)
    covered = np.mean((table.conf_low <= truth) & (truth <= table.conf_high))
    found = narrow.by_size().iloc[0]
    assert not narrow.passed and found.coverage == pytest.approx(covered, abs=0.12)
    assert found.rmse_net == pytest.approx(np.sqrt(np.mean((table.estimate - truth) ** 2)), rel=0.2)


def test_the_implied_coverage_of_skewed_means_has_an_interval_that_holds_the_truth():
    rng = np.random.default_rng(1)
    held = []
    for _ in range(60):
        area = np.repeat(np.arange(300), 1 + rng.geometric(0.15, 300))
        truth = rng.normal(3, 0.6, 300).clip(0.5)
        answers = pd.Series(truth[area] * rng.exponential(size=len(area))).groupby(area)
        areas = pd.DataFrame(
            {"observed": answers.mean(), "variance": answers.var(ddof=0), "size": answers.size()}
        ).assign(centre=3, spread=0.4, stands_for=1)
        no_bias = np.zeros(300)
        found = MeanScoring.of(areas).implied_coverage(
            areas, shift=no_bias, bias=no_bias, level=0.95
        )
        held.append(found.low <= 2 * special.ndtr(1.96 * 0.4 / 0.6) - 1 <= found.high)
    assert np.mean(held) > 0.85


def test_clusters_make_a_left_out_mean_noisier(world):
    rng = np.random.default_rng(3)
    survey = world.survey.assign(block=lambda rows: rows.groupby(["town", rows.index % 2]).ngroup())
    survey["spent"] += rng.normal(0, 14_000, survey.block.max() + 1)[survey.block]
    fit = ss.linear("spent ~ age", survey, cluster="block")
    areas = ss.validate(fit, world.population, folds=2, draws=50).areas()
    # Two equal clusters with a correlation near a half are worth 4 n / (n + 2) answers.
    assert areas["size"].mean() == pytest.approx(3.9, abs=0.5)


def test_a_mean_cannot_be_validated_from_one_respondent_in_each_area(world):
    fit = ss.linear("spent ~ age", world.survey.drop_duplicates("town"))
    with pytest.raises(DataError, match="respondents who share an area"):
        ss.validate(fit, world.population)
