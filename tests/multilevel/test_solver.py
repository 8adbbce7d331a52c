from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

from survey_stats.estimation import weighting
from survey_stats.models.binary_rows import BinaryRows
from survey_stats.models.links import LOG, LOGIT, PROBIT
from survey_stats.multilevel import related_factors, solver
from survey_stats.multilevel.model import Hyperparameter, Multilevel, Term, indicators
from survey_stats.multilevel.precision import Blocks
from survey_stats.multilevel.priors import Prior


def logit_model(x, y, codes):
    sd = Hyperparameter("sd", Prior.normal(0, 1))
    return Multilevel(
        likelihood=BinaryRows.of(LOGIT, y, np.ones(len(y))),
        x=sparse.csr_array(x),
        terms=[Term.intercepts(codes, codes.max() + 1, sd)],
        prior_precision=np.eye(x.shape[1]) / 50**2,
        prior_mean=np.zeros(x.shape[1]),
    )


def draws(model, count=8000, **options):
    return solver.posterior_draws(solver.solve(model), count, np.random.default_rng(1), **options)


def test_crossed_groups_are_factored_as_dense_algebra_would():
    rng = np.random.default_rng(1)
    design = np.hstack(
        [
            rng.normal(size=(200, 3)),
            *(indicators(rng.integers(n, size=200), n).toarray() for n in (40, 9, 5)),
        ]
    )
    gram, diagonal, is_dense = design.T @ design, rng.uniform(0.5, 2, 57), np.arange(57) < 3
    blocks = Blocks(is_dense, gram[:3, :3], gram[3:, :3].copy(), sparse.csc_array(gram[3:, 3:]))
    factor, inverse = blocks.factor(diagonal), np.linalg.inv(gram + np.diag(diagonal))
    root = factor.coloured(np.eye(57))
    assert_allclose(factor.solve(np.eye(57)), inverse, atol=1e-12)
    assert_allclose(root @ root.T, inverse, atol=1e-12)
    assert_allclose(factor.variances(), np.diag(inverse))
    assert factor.log_determinant == pytest.approx(-np.linalg.slogdet(inverse)[1])


@pytest.fixture(scope="module")
def field():
    """Areas in regions, with a field of 80 functions; and its design, written out."""
    rng = np.random.default_rng(2)
    area = rng.zipf(1.3, 3000) % 400
    basis = rng.normal(size=(400, 80)) / np.arange(1, 81) ** 0.75
    x = np.column_stack([np.ones(3000), 2000 + 10 * rng.normal(size=3000)])
    y = rng.random(3000) < special.expit(0.2 * (basis @ rng.normal(size=80))[area])
    model = logit_model(x, y.astype(float), area)
    sd = Hyperparameter("sd", Prior.normal(0, 1))
    smooth = Term(
        members=indicators(area, 400),
        basis=basis,
        hyperparameters=[sd],
        loadings=np.ones((80, 1)),
        log_sd=np.zeros(80),
    )
    terms = [*model.terms, smooth, Term.intercepts(area % 20, 20, sd)]
    design = np.hstack([x, terms[0].members.toarray(), basis[area], terms[2].members.toarray()])
    return solver.solve(replace(model, terms=terms)), design


def test_interpolated_factors_give_the_posterior_that_dense_algebra_does(field, monkeypatch):
    mode, design = field
    quadratic = mode.quadratic
    gram = design.T @ (quadratic.weight @ design)
    gram[:2, :2] += quadratic.model.prior_precision
    points = mode.point + np.random.default_rng(3).normal(0, 0.5, (40, 3))
    diagonals = np.array([quadratic.effects_precision(point) for point in points])
    computed = []
    exactly = Blocks.schur_complement
    monkeypatch.setattr(Blocks, "schur_complement", lambda *x: computed.append(1) or exactly(*x))
    factors = related_factors.related_factors(mode.factor, diagonals)
    assert len(computed) < 20
    for point, diagonal, factor in list(zip(points, diagonals, factors, strict=True))[::4]:
        found = mode.moved_to(point, factor)
        covariance = np.linalg.inv(gram + np.diag(diagonal))
        mean, variances = covariance @ quadratic.linear_term, np.diag(covariance)
        assert np.all(abs(found.mean - mean) < 0.02 * np.sqrt(variances))
        assert_allclose(factor.variances(), variances, rtol=0.02)
        assert factor.log_determinant == pytest.approx(-np.linalg.slogdet(covariance)[1], abs=0.05)
        assert found.quadratic_form == pytest.approx(quadratic.linear_term @ mean, abs=0.05)


def test_diagonals_that_differ_only_in_the_dense_rows_need_one_schur_complement(field):
    mode, _ = field
    diagonals = [
        mode.quadratic.effects_precision(mode.point + np.array([0, x, 0])) for x in (-1, 1)
    ]
    factors = related_factors.related_factors(mode.factor, np.array(diagonals))
    for diagonal, factor in zip(diagonals, factors, strict=True):
        assert_allclose(factor.root, mode.quadratic.precision.factor(diagonal).root, atol=1e-6)


def test_the_solver_agrees_with_lme4(survey, r_results):
    expected = r_results["glmer"]
    x = np.column_stack([np.ones(len(survey)), survey.x, survey.age / 50])
    sd, latent = draws(logit_model(x, survey.y.to_numpy(), survey.site.to_numpy() - 1))
    errors = np.array(expected["errors"])
    assert np.all(abs(latent[:, :3].mean(axis=0) - expected["coefficients"]) < 0.25 * errors)
    assert_allclose(latent[:, :3].std(axis=0), errors, rtol=0.1)
    assert np.median(sd) == pytest.approx(expected["sd"], abs=0.08)
    assert_allclose(latent[:, 3:].mean(axis=0), expected["effects"], atol=0.13)


def test_small_groups_of_a_rare_outcome_are_not_pulled_towards_a_half():
    """The mode would put the intercept near −1.85."""
    rng, codes = np.random.default_rng(1), np.arange(60_000) // 5
    y = rng.random(60_000) < special.expit(-2 + rng.normal(0, 0.7, 12_000)[codes])
    sd, latent = draws(logit_model(np.ones((60_000, 1)), 1.0 * y, codes), 200)
    assert latent[:, 0].mean() == pytest.approx(-2, abs=0.04)
    assert sd.mean() == pytest.approx(0.7, abs=0.06)


def test_a_draws_own_offsets_are_taken_up_by_the_intercept(survey):
    model = logit_model(np.ones((len(survey), 1)), survey.y.to_numpy(), survey.site.to_numpy() - 1)
    pull = model.transposed_times(-0.3 * solver.solve(model).quadratic.weight.diagonal())
    moved = draws(model, 50, linear_terms=np.tile(pull[:, None], 50))[1] - draws(model, 50)[1]
    assert_allclose(moved, np.tile([-0.3, *[0] * 20], (50, 1)), atol=1e-3)


@pytest.mark.parametrize(("link", "sd"), [(LOGIT, 0.3), (LOGIT, 0.6), (PROBIT, 1.5), (LOG, 0.2)])
@pytest.mark.parametrize("centre", [-3, -1, 0, 2])
def test_clusters_are_averaged_out_to_within_a_twentieth_of_a_point(link, sd, centre):
    normal = special.ndtri((np.arange(1000) + 0.5) / 1000)
    index = centre + 0.5 * normal
    exact = link.inverse(index[:, None] + sd * normal).mean()
    factor, lift = weighting.across_clusters(np.array(sd), link, exact)
    assert link.inverse(factor * index + lift).mean() == pytest.approx(exact, abs=5e-4)


def test_weights_that_only_differ_between_groups_leave_equal_working_weights():
    codes = np.arange(300) // 3
    weights = np.random.default_rng(1).lognormal(size=100)[codes]
    assert_allclose(weighting.working_weights(weights, np.ones((300, 1)), [codes]), 1, atol=1e-6)
