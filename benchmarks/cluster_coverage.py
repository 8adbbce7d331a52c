"""Intervals under few clusters, predicted shares under a clustered design, and AIC's choices.

python benchmarks/cluster_coverage.py [SURVEYS]

Clusters differ in size, in their predictors, and in an effect that the model leaves out. The truth
is the model's own value in an infinite population, found from a million people.
"""

import sys
from contextlib import suppress

import numpy as np
import pandas as pd

import survey_stats as ss

FORMULA = "y ~ own + shared"


def survey(clusters: int, rng: np.random.Generator, size: float = 80) -> pd.DataFrame:
    """``own`` varies mostly within clusters, and ``shared`` and ``useless`` only between them."""
    sizes = np.ceil(size * rng.lognormal(-0.125, 0.5, clusters)).astype(int)
    cluster = np.repeat(np.arange(clusters), sizes)
    shared, useless, level, effect = rng.normal(size=(4, clusters))[:, cluster]
    own = 0.6 * level + 0.8 * rng.normal(size=len(cluster))
    latent = -0.3 + 0.8 * own + 0.4 * shared + 0.5 * effect + rng.logistic(size=len(cluster))
    rows = {"own": own, "shared": shared, "useless": useless, "psu": cluster}
    sex = rng.integers(0, 2, len(cluster))
    return pd.DataFrame(rows).assign(y=latent > 0, sex=sex, stratum=cluster % 10)


def everyone(rng: np.random.Generator) -> ss.Fit:
    """Clusters of one person have the same population-averaged model."""
    return ss.logit(FORMULA, survey(1_000_000, rng, size=0.01))


def covers(table: pd.DataFrame, truth: np.ndarray) -> np.ndarray:
    return ((table["conf_low"] < truth) & (truth < table["conf_high"])).to_numpy()


def few_clusters(clusters: int, truth: ss.Fit, surveys: int, rng: np.random.Generator) -> str:
    found: dict[str | None, list[np.ndarray]] = {None: [], "cluster": []}
    for _ in range(surveys):
        rows = survey(clusters, rng)
        for vce, covered in found.items():
            with suppress(ss.SurveyStatsError):
                fit = ss.logit(FORMULA, rows, cluster="psu", vce=vce)
                covered.append(covers(fit.tidy(), truth.params.to_numpy())[1:])
    ours, statas = (
        " and ".join(f"{x:.1%}" for x in np.mean(own, axis=0)) for own in found.values()
    )
    return f"{clusters} clusters, {len(found[None])} fits: slopes cover {ours}; Stata's {statas}"


def shares(truth: ss.Fit, surveys: int, rng: np.random.Generator) -> str:
    asked = [{}, {"by": "sex"}, {"at": {"shared": [0, 1]}}]
    true = [ss.predictions(truth, **options).tidy()["estimate"].to_numpy() for options in asked]
    found: dict[bool, list[list[float]]] = {False: [], True: []}
    for _ in range(surveys):
        fit = ss.logit(FORMULA, survey(60, rng, size=30), cluster="psu", strata="stratum")
        for fixed, covered in found.items():
            tables = (ss.predictions(fit, fixed_predictors=fixed, **x).tidy() for x in asked)
            covered.append([covers(*pair).mean() for pair in zip(tables, true, strict=True)])
    ours, statas = (", ".join(f"{x:.1%}" for x in np.mean(own, axis=0)) for own in found.values())
    return f"60 PSUs: shares overall, by= and at= cover {ours}; with fixed predictors {statas}"


def choices(surveys: int, rng: np.random.Generator) -> str:
    found: dict[str | None, list[bool]] = {"psu": [], None: []}
    for _ in range(surveys):
        rows = survey(60, rng)
        for cluster, chosen in found.items():
            small, large = (
                ss.logit(FORMULA + x, rows, cluster=cluster) for x in ("", " + useless")
            )
            chosen.append(large.aic < small.aic)
    ours, plain = map(np.mean, found.values())
    return f"60 clusters: AIC takes a useless term in {ours:.1%}, plain AIC in {plain:.1%}"


if __name__ == "__main__":
    count, generator = int(sys.argv[1]) if sys.argv[1:] else 1000, np.random.default_rng(15)
    population = everyone(generator)
    for number in (5, 10, 15):
        print(few_clusters(number, population, count, generator), flush=True)
    print(shares(population, count, generator), flush=True)
    print(choices(count, generator))
