"""Effects in a bivariate probit, against counting outcomes in a simulation of its latent model."""

import dataclasses
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import survey_stats as ss

REPEATS = 2500
EVENTS = {
    "b": lambda a, b: b.mean(),
    "a": lambda a, b: a.mean(),
    "a & b": lambda a, b: (a & b).mean(),
    "~a & b": lambda a, b: (~a & b).mean(),
    "b | a": lambda a, b: b[a].mean(),
    "a | ~b": lambda a, b: a[~b].mean(),
}


@pytest.fixture(scope="module", params=["b ~ a * x + d", "b ~ x + d"])
def fit(request, recursive):
    data = recursive(800).assign(d=lambda d: 1 * (d.x + np.cos(d.index) + d.a / 2 > 0))
    return ss.biprobit(request.param, "a ~ x + z + d", data, vce="robust")


@pytest.fixture(scope="module")
def outcomes(fit):
    """Both outcomes of two million people, whose errors are the same whatever they are given."""
    first, other = np.random.default_rng(2).normal(size=(2, REPEATS, fit.nobs))
    second, p = fit.rho * first + np.sqrt(1 - fit.rho**2) * other, fit.params

    def simulate(for_a, for_b, a=None):
        def index(name, data):
            terms = [key.partition(":")[2] for key in p.index if key.startswith(f"{name}:")]
            return (
                sum(p[f"{name}:{t}"] * data[t].to_numpy() for t in terms if t in ("x", "z", "d"))
                + p[f"{name}:Intercept"]
            )

        a = index("a", for_a) + first > 0 if a is None else a
        treated = a * (p.get("b:a", 0) + p.get("b:a:x", 0) * for_b.x.to_numpy())
        return a, index("b", for_b) + treated + second > 0

    return simulate


@pytest.mark.parametrize("event", EVENTS)
def test_total_effects_on_every_event(fit, outcomes, event):
    data, table = (
        fit.spec.sample.data,
        ss.effects(fit, outcome=event, variables={"d": None, "x": 0.5}).tidy(),
    )

    def share(people):
        return EVENTS[event](*outcomes(people, people))

    counted = [
        share(data.assign(d=1)) - share(data.assign(d=0)),
        share(data.assign(x=data.x + 0.5)) - share(data),
    ]
    assert_allclose(table.estimate, counted, atol=1.2e-3)
    assert ss.predictions(fit, outcome=event).tidy().estimate[0] == pytest.approx(
        share(data), abs=1.2e-3
    )
    assert set(table.event) == {fit.spec.quantity(event).label}


@pytest.mark.parametrize("event", ["b", "a & ~b", "b | a"])
@pytest.mark.parametrize("as_stata", [False, True])
def test_exact_gradients_agree_with_finite_differences(fit, event, as_stata):
    options = {
        "outcome": event,
        "as_stata": as_stata,
        "variables": {"d": None, "x": 0.5},
        "by": "b0",
    }

    def moved(step):
        nearby = dataclasses.replace(fit.uncertainty, centre=fit.uncertainty.centre + step)
        return ss.effects(dataclasses.replace(fit, uncertainty=nearby), **options).tidy().estimate

    slopes = [(moved(step) - moved(-step)) / 2e-5 for step in 1e-5 * fit.uncertainty.root.T]
    errors = ss.effects(fit, **options).tidy().std_error
    assert_allclose(errors, np.linalg.norm(slopes, axis=0), rtol=1e-6)


def test_direct_indirect_and_treatment_effects(fit, outcomes):
    if not fit.spec.endogenous:
        assert ss.effects(fit, outcome="b").tidy().variable.tolist() == ["x", "d"]
        return
    data = fit.spec.sample.data
    table = ss.effects(fit, decompose=True).tidy().set_index(["variable", "part"]).estimate
    low, high = data.assign(x=data.x - 0.2), data.assign(x=data.x + 0.2)
    direct = outcomes(data, high)[1].mean() - outcomes(data, low)[1].mean()
    indirect = outcomes(high, data)[1].mean() - outcomes(low, data)[1].mean()
    assert_allclose(
        table["x"][["direct", "indirect"]], np.array([direct, indirect]) / 0.4, atol=2e-3
    )
    parts = table.unstack()
    assert_allclose(parts.direct + parts.indirect, parts.total, atol=1e-9)
    assert (table["z", "direct"], table["a", "indirect"]) == (0, 0)

    gain = 1 * outcomes(data, data, a=1)[1] - outcomes(data, data, a=0)[1]
    assert table["a", "total"] == pytest.approx(gain.mean(), abs=1e-3)
    as_observed = outcomes(data, data)[0] == data.a.to_numpy()
    each = (gain * as_observed).sum(axis=0) / as_observed.sum(axis=0)
    assert_allclose(
        ss.effects(fit, by="a").tidy().estimate,
        data.assign(e=each).groupby("a").e.mean(),
        atol=3e-3,
    )
    for options, message in [
        ({"variables": "x", "by": "a"}, r"outcome='b \| a'"),
        ({"variables": "a", "outcome": "a & b"}, "leaves only 'b'"),
        ({"by": "a", "outcome": "b | a"}, "leave it out of outcome="),
    ]:
        with pytest.raises(ss.SurveyStatsError, match=message):
            ss.effects(fit, **options)


def reference(shared, name):
    case = json.loads((shared / "reference" / name / "expected.json").read_text())
    data = ss.read(shared / "reference" / name / "data.csv")
    return ss.biprobit(*case["formulas"], data, vce=case["options"]["vce"]), case.get("margins")


def test_statas_numbers(shared):
    fit, stata = reference(shared, "labsup_recursive")
    worked = ss.predictions(fit, at={"morekids": [0, 1]}).tidy().estimate
    assert_allclose(worked, [stata[f"pmarg1_at_morekids_{v}"] for v in (0, 1)], atol=1e-4)
    assert ss.effects(fit).tidy().estimate[0] == pytest.approx(stata["ate_pmarg1"], abs=5e-4)
    default = ss.effects(fit, variables="morekids", as_stata=True)
    assert default.tidy().estimate[0] == pytest.approx(stata["dydx_morekids_default_p11"], abs=1e-4)
    assert "probability of “worked and morekids”" in str(default)


def test_the_effect_on_the_treated_is_not_the_average_over_treated_rows(shared):
    fit, _ = reference(shared, "hsb2_recursive")
    both = [
        ss.effects(fit, outcome="nss", variables="mma", by="mma", as_stata=s) for s in (False, True)
    ]
    assert_allclose([found.tidy().estimate[1] for found in both], [0.481, 0.678], atol=5e-4)


def test_at_the_boundary_effects_have_no_errors(shared):
    found = ss.effects(reference(shared, "boundary_empty_cell")[0])
    assert found.tidy().estimate.notna().all()
    assert found.tidy()[["std_error", "p_value", "conf_low"]].isna().all(axis=None)
    assert "at the boundary" in str(ss.table(found))
