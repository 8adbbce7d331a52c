"""A nested linear model's information, against its likelihood written out as one normal."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.tools.numdiff import approx_hess3

import survey_stats as ss
from survey_stats.estimation.mixed.normal_profile import NormalProfile


def test_the_information_is_the_hessian_of_the_marginal_normal():
    rng = np.random.default_rng(4)
    room = rng.permutation(120) % 24
    data = pd.DataFrame({"x": rng.normal(size=120), "room": room, "school": room % 6})
    effects = rng.normal(size=(3, 24))
    data["y"] = effects[0, room] + effects[1, room] * data.x + effects[2, room % 6]
    data["y"] += rng.normal(size=120)
    model = ss.linear("y ~ x + (1 + x | room) + (1 | school)", data)._model

    def log_likelihood(point):
        loadings = model.spread(model.z @ model.triangle(point)).toarray()
        covariance = loadings @ loadings.T + np.exp(2 * point[2]) * np.eye(120)
        return stats.multivariate_normal.logpdf(data.y, model.fixed_index(point), covariance)

    point = rng.uniform(0.2, 0.6, 7)
    found = NormalProfile.of(model, np.zeros(7)).information(point)
    assert_allclose(found, -approx_hess3(point, log_likelihood, 2e-4), rtol=1e-4, atol=1e-4)
