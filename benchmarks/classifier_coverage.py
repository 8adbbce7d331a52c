"""Coverage of a classifier's effect of a confounded yes/no treatment, with known truth.

In "curved", both the treatment and the outcome have a square and a product that the formula lacks.
"design" adds unequal weights and 60 clusters. In "thin", overlap is poor, and intervals may be
refused. The learner's own difference between predictions stands beside the estimate.

    python benchmarks/classifier_coverage.py [SURVEYS] [CASE ...]
"""

import sys

import joblib
import numpy as np
import pandas as pd
from scipy import special

import survey_stats as ss

ROWS, CLUSTERS = 1500, 60
CASES = ("linear", "curved", "design", "thin")
GRIDS = {
    "tree": {"max_depth": [2]},
    "xgboost": {"max_depth": [2], "n_estimators": [30]},
    "logistic": {"C": [1]},
}


def simulated(case: str, seed: int, rows: int = ROWS) -> pd.DataFrame:
    rng = np.random.default_rng([seed, CASES.index(case)])
    clusters = rows * CLUSTERS // ROWS
    psu = np.arange(rows) % clusters
    x, z, other = rng.normal(size=(3, rows))
    chosen, index = 0.7 * x + 0.5 * z, -0.4 + 0.8 * x + 0.6 * z + 0.3 * other
    weights = np.ones(rows)
    if case == "curved":
        chosen = chosen + 0.3 * (x**2 - 1) + 0.4 * x * z
        index = index + 0.4 * (x**2 - 1) + 0.5 * x * z
    if case == "thin":
        chosen = 2.3 * chosen
    if case == "design":
        of_treatment, of_outcome, of_effect = rng.normal(0, 0.4, (3, clusters))[:, psu]
        chosen, index = chosen + of_treatment, index + of_outcome
        weights = rng.lognormal(0.2 * z, 0.4)
    effect = 0.4 + of_effect if case == "design" else 0.4
    treated = rng.random(rows) < special.expit(chosen)
    return pd.DataFrame(
        {
            "y": 1 * (rng.random(rows) < special.expit(index + effect * treated)),
            "treated": 1 * treated,
            "x": x,
            "z": z,
            "other": other,
            "gain": special.expit(index + effect) - special.expit(index),
            "w": weights,
            "psu": psu,
        }
    )


def one_survey(case: str, seed: int, truth: float) -> list[dict[str, object]]:
    options = {"weights": "w", "cluster": "psu"} if case == "design" else {}
    rows = simulated(case, seed)
    comparison = ss.classify(
        "y ~ treated + x + z + other",
        rows,
        models=list(GRIDS),
        grids=GRIDS,
        folds=3,
        seed=seed,
        progress=False,
        **options,
    )
    results = []
    for name in GRIDS:
        fit = comparison[name]
        found = ss.effects(fit, variables="treated").tidy().iloc[0]
        own = fit.predict(at={"treated": 1}) - fit.predict(at={"treated": 0})
        is_given = not np.isnan(found["conf_low"])
        covers = found["conf_low"] <= truth <= found["conf_high"]
        results.append(
            {
                "case": case,
                "learner": name,
                "truth": truth,
                "learner's own": np.average(own, weights=rows["w"]),
                "estimate": found["estimate"] if is_given else np.nan,
                "error": found["std_error"],
                "refused": not is_given,
                "covers": float(covers) if is_given else np.nan,
            }
        )
    return results


def main(surveys: str = "400", *cases: str) -> None:
    results = []
    for case in cases or CASES:
        everyone = simulated(case, 0, rows=1000 * ROWS)
        truth = np.average(everyone["gain"], weights=everyone["w"])
        with joblib.parallel_config(backend="loky", n_jobs=1):
            for seed in range(1, int(surveys) + 1):
                results += one_survey(case, seed, truth)
    lines = pd.DataFrame(results).groupby(["case", "learner"], sort=False)
    means = 100 * lines.mean().assign(SD=lines["estimate"].std())
    print(f"{surveys} simulated surveys of {ROWS:,} rows for each line; points and percentages")
    print(means.round(1).to_string())
    covering = means["covers"].dropna().between(92, 98).all()
    sys.exit(0 if covering else "Coverage is outside 92 to 98%.")


if __name__ == "__main__":
    main(*sys.argv[1:])
