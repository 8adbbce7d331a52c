"""How often the intervals of cross-validated scores cover the truth, on simulated surveys.

The truth is the fitted model's score on 20,000 new rows.

    python benchmarks/score_coverage.py [SURVEYS]
"""

import sys

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import survey_stats as ss

CASES = {
    "100 noise items, screened, 200 rows": (100, 0.0, 200, {"p": 0.05, "r": 0}),
    "5 predictors with signal, 400 rows": (5, 1.0, 400, False),
}


def covered(case: str, seed: int) -> dict[str, float]:
    (items, strength, rows, screen), rng = CASES[case], np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows + 20_000, items))).add_prefix("x")
    data["y"] = strength * (data.x0 - data.x1 / 2) + rng.logistic(size=len(data)) > 0
    with joblib.parallel_config(n_jobs=1):
        race = ss.classify("y ~ .", data[:rows], models="logistic", screen=screen, seed=seed)
    scores, p, y = race.tidy().iloc[0], race.best.predict(data[rows:]), data.y[rows:]
    truth = {"auc": roc_auc_score(y, p), "accuracy": np.mean((p > 0.5) == y)}
    found = {
        name: scores[f"{name}_low"] <= x <= scores[f"{name}_high"] for name, x in truth.items()
    }
    return found | {"mean auc": scores["auc"], "true auc": truth["auc"]}


if __name__ == "__main__":
    surveys = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for name in CASES:
        results = joblib.Parallel(-1)(joblib.delayed(covered)(name, s) for s in range(surveys))
        print(name, pd.DataFrame(results).mean().round(3).to_dict())
