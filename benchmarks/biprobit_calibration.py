"""Simulation-based calibration of the Bayesian recursive bivariate probit, with a group term.

Parameters are drawn from the priors and a survey from the parameters. If the posterior is right,
each true value's rank among posterior draws is uniform (Talts and others, 2018).

    python benchmarks/biprobit_calibration.py [SURVEYS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy import stats

import survey_stats as ss

ROWS, SITES, KEPT, BINS = 150, 10, 99, 10
PRIORS = {"Intercept": "normal(0, 0.5)", "slopes": "normal(0, 0.7)", "sd": "normal(0, 0.5)"}


def ranks(seed: int) -> pd.Series:
    rng = np.random.default_rng(seed)
    names = ["a:Intercept", "a:x", "a:z", "b:Intercept", "b:a", "b:x"]
    beta = rng.normal(0, [0.5, 0.7, 0.7] * 2)
    rho, sd = 2 * rng.beta(2, 2) - 1, abs(rng.normal(0, 0.5))
    effects, site = rng.normal(0, sd, SITES), np.arange(ROWS) % SITES
    x, z, first, other = rng.normal(size=(4, ROWS))
    a = beta[0] + beta[1] * x + beta[2] * z + first > 0
    b = (
        beta[3]
        + beta[4] * a
        + beta[5] * x
        + effects[site]
        + rho * first
        + np.sqrt(1 - rho**2) * other
        > 0
    )
    data = pd.DataFrame({"a": a.astype(int), "b": b, "x": x, "z": z, "site": site})
    fit = ss.bayes.biprobit("a ~ x + z", "b ~ a + x + (1 | site)", data, priors=PRIORS, seed=seed)
    truth = dict(zip(names, beta, strict=True))
    truth |= {"b:sd(site)": sd, "b:site[0]": effects[0], "athrho": np.arctanh(rho)}
    draws = pd.DataFrame(
        fit.uncertainty.draws(KEPT, seed), columns=fit.diagnostics.by_parameter.index
    )
    return (draws[list(truth)] < pd.Series(truth)).sum()


def main(surveys: int) -> None:
    with ProcessPoolExecutor() as pool:
        table = pd.DataFrame(pool.map(ranks, range(surveys)))
    print(f"{surveys} simulated surveys of {ROWS} rows; ranks by tenth, and the chi-squared test")
    smallest = 1.0
    for name, column in table.items():
        counts = np.bincount(column * BINS // (KEPT + 1), minlength=BINS)
        p = stats.chisquare(counts).pvalue
        smallest = min(smallest, p)
        print(f"{name:>12} {counts} p = {p:.3f}")
    sys.exit(0 if smallest > 0.05 / table.shape[1] else "The ranks are not uniform.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
