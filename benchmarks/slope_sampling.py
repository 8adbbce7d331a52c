"""Whether posteriors with correlated slopes pass their checks and cover, on simulated rows.

python benchmarks/slope_sampling.py [replications]
"""

import sys
import time
from typing import NamedTuple

import numpy as np
import pandas as pd

import survey_stats as ss


class Case(NamedTuple):
    family: str
    groups: int
    size: int
    slope_sd: float = 0.6
    correlation: float = 0.5
    mean_of_x: float = 0.0


CASES = {
    "logit, 40 groups of 25": Case("logit", 40, 25),
    "logit, 100 groups of 5": Case("logit", 100, 5),
    "logit, 6 groups of 100": Case("logit", 6, 100),
    "logit, slopes that do not vary": Case("logit", 30, 20, slope_sd=0),
    "logit, a correlation of 0.95": Case("logit", 30, 30, slope_sd=1, correlation=0.95),
    "logit, x 3 SD from zero": Case("logit", 30, 30, mean_of_x=3),
    "ordered logit, 30 groups of 20": Case("ologit", 30, 20),
    "linear, 30 groups of 20": Case("linear", 30, 20),
}


def simulated(case: Case, seed: int) -> pd.DataFrame:
    rng, g = np.random.default_rng(seed), np.repeat(np.arange(case.groups), case.size)
    intercept, other = rng.normal(size=(2, case.groups))
    slope = case.correlation * intercept + np.sqrt(1 - case.correlation**2) * other
    x = rng.normal(size=len(g))
    error = rng.normal(size=len(g)) if case.family == "linear" else rng.logistic(size=len(g))
    latent = intercept[g] + (0.5 + case.slope_sd * slope[g]) * x + error
    outcomes = {"linear": latent, "logit": latent > 0, "ologit": np.digitize(latent, [-1, 1])}
    return pd.DataFrame({"g": g, "x": x + case.mean_of_x, "y": outcomes[case.family]})


def one_fit(case: Case, seed: int) -> dict[str, float]:
    started = time.process_time()
    fit = getattr(ss.bayes, case.family)("y ~ x + (1 + x | g)", simulated(case, seed), seed=seed)
    slope = fit.tidy().set_index("term").loc["x"]
    return {
        "attempts": fit.diagnostics.attempts,
        "least ESS": fit.diagnostics.by_parameter["ess_bulk"].min(),
        "slope covered": slope.conf_low < 0.5 < slope.conf_high,
        "CPU seconds": time.process_time() - started,
    }


if __name__ == "__main__":
    replications = int(sys.argv[1]) if sys.argv[1:] else 20
    for name, case in CASES.items():
        means = pd.DataFrame([one_fit(case, seed) for seed in range(replications)]).mean()
        print(f"{name}: {means.round(2).to_dict()}", flush=True)
