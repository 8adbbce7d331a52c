import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, special

from survey_stats.core import parallel
from survey_stats.families.bivariate import cdf
from survey_stats.families.bivariate.likelihood import BivariateLikelihood, row_derivatives
from survey_stats.models.normal import vector_cdf, vector_exp, vector_exp2

INDEX = st.floats(-12, 12)


def log_cdf(h, k, t):
    return cdf.log_cdf(np.array([[h]]), np.array([[k]]), np.array([t]))[0, 0]


def test_every_row_of_the_40_digit_reference(shared):
    table = pd.read_csv(shared / "reference/bivariate_normal_logcdf.csv")
    h, k, t = table[["h"]].to_numpy(), table[["k"]].to_numpy(), np.arctanh(table.rho.to_numpy())
    for ours in (cdf.log_cdf(h, k, t), cdf.log_cdf(k, h, t), cdf.log_cdf(h, k, -t, sign=-1)):
        assert (abs(ours[:, 0] - table.logcdf) <= 1e-9 * np.maximum(1, abs(table.logcdf))).all()


@settings(max_examples=150)
@given(INDEX, INDEX, st.floats(-3, 3))
def test_it_equals_the_integral_over_one_variable(h, k, t):
    def log_integrand(x):
        return -x * x / 2 + special.log_ndtr(k * np.cosh(t) - x * np.sinh(t))

    grid = h - np.geomspace(1e-6, 40, 4000)
    peak = log_integrand(grid).max()
    edges = np.append(grid[::-1][::100], h)
    area = integrate.quad(
        lambda x: np.exp(log_integrand(x) - peak),
        edges[0],
        h,
        points=edges,
        limit=500,
        epsabs=0,
        epsrel=1e-11,
    )[0]
    assert log_cdf(h, k, t) == pytest.approx(
        np.log(area / np.sqrt(2 * np.pi)) + peak, rel=1e-9, abs=1e-9
    )


@settings(max_examples=500)
@given(st.floats(-40, 40), st.floats(-40, 40), st.floats(-15, 15))
def test_two_quadrants_add_up_to_the_margin(h, k, t):
    both = np.logaddexp(log_cdf(h, k, t), log_cdf(h, -k, -t))
    assert both == pytest.approx(special.log_ndtr(h), rel=1e-10, abs=1e-10)


def test_extreme_and_missing_indices():
    assert np.exp(
        [log_cdf(1e300, 0, 1), log_cdf(-np.inf, 0, 1), log_cdf(-1e9, -1e9, 2)]
    ).tolist() == pytest.approx([0.5, 0, 0], abs=1e-14)
    assert np.isnan(log_cdf(np.nan, 0, 1))


@settings(max_examples=300)
@given(
    st.floats(-7, 7),
    st.floats(-7, 7),
    st.floats(-3, 3),
    st.sampled_from([-1.0, 1.0]),
    st.sampled_from([-1.0, 1.0]),
)
def test_a_rows_score_and_hessian_match_finite_differences(h, k, t, a, b):
    def row(point):
        return row_derivatives(point[:2, None].copy(), np.array([[a], [b]]), point[2])[:, 0]

    point = np.array([h, k, t])
    exact, slopes = (
        row(point),
        np.array([(row(point + e) - row(point - e)) / 2e-5 for e in 1e-5 * np.eye(3)]),
    )
    size = 1 + abs(exact[0])
    assert exact[0] == pytest.approx(log_cdf(a * h, b * k, a * b * t), abs=1e-12 * size)
    assert_allclose(exact[1:4], slopes[:, 0], rtol=1e-5, atol=1e-6 * size)
    assert_allclose(
        exact[[[4, 5, 7], [5, 6, 8], [7, 8, 9]]], -slopes[:, 1:4], rtol=1e-4, atol=1e-5 * size
    )


def model_of(rng, rows, first=2, second=3):
    signs = rng.choice([-1.0, 1.0], (2, rows))
    return BivariateLikelihood(
        (rng.normal(size=(first, rows)), rng.normal(size=(second, rows))),
        signs,
        rng.lognormal(size=rows),
    )


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 700), st.integers(1, 3), st.integers(1, 3))
def test_the_totals_match_finite_differences(seed, rows, first, second):
    rng = np.random.default_rng(seed)
    model, point = model_of(rng, rows, first, second), rng.normal(0, 0.7, first + second + 1)
    _, score, curvature = model.objective(point)
    ups, downs = (
        [model.objective(point + side * e) for e in 1e-5 * np.eye(len(point))] for side in (1, -1)
    )
    for exact, part in ((score, 0), (-curvature, 1)):
        slopes = [(up[part] - down[part]) / 2e-5 for up, down in zip(ups, downs, strict=True)]
        assert_allclose(exact, slopes, rtol=1e-5, atol=1e-5 * rows)
    assert_allclose(model.scores(point).sum(axis=0), score, atol=1e-9 * rows)


def test_the_number_of_cores_changes_no_digit(monkeypatch):
    model, point = model_of(np.random.default_rng(1), 40_000), np.full(6, 0.2)
    several = model.objective(point)
    monkeypatch.setattr(parallel, "cores", lambda: 1)
    np.testing.assert_equal(model.objective(point), several)


def test_the_vectorised_normal_functions_are_as_accurate_as_they_say():
    @numba.njit
    def both(x):
        bell = [vector_exp(-one * one / 2) for one in x]
        return bell, [vector_cdf(x[i], bell[i]) for i in range(len(x))]

    x = np.linspace(-12, 12, 5001)
    assert_allclose(both(x), [np.exp(-x * x / 2), special.ndtr(x)], rtol=0, atol=1e-14)


def test_the_quick_power_of_two_is_as_accurate_as_it_says():
    x = np.linspace(-60, 0, 5001)
    compiled = numba.njit(lambda one: vector_exp2(one))
    assert_allclose([compiled(one) for one in x], np.exp2(x), rtol=2e-14)
