"""Logit, probit, Poisson and linear models beside statsmodels' formulas, on simulated rows.

python benchmarks/logit_speed.py
"""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from timing import seconds

import survey_stats as ss


def compare(rows: int, model: str) -> str:
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    data = data.assign(**{name: rng.choice(list("abcdefgh"), rows) for name in ("g", "h")})
    formula = "y ~ " + " + ".join(data.columns)
    data["y"] = (data.x0 - data.x1 + (data.g == "b") + rng.logistic(size=rows) > 0).astype(int)
    ours = seconds(lambda: getattr(ss, model)(formula, data).bse)
    peer = smf.ols if model == "linear" else getattr(smf, model)
    theirs = seconds(lambda: peer(formula, data).fit(disp=0).bse)
    return f"{model}, {rows:,} rows: {ours:.3f} s, {theirs / ours:.1f} times as fast"


if __name__ == "__main__":
    for size in (2_000, 100_000):
        for kind in ("logit", "probit", "poisson", "linear"):
            print(compare(size, kind))
