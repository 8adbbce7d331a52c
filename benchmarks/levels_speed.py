"""Ordered and multinomial logits beside R's ordinal and nnet, on simulated rows.

python benchmarks/levels_speed.py [ROWS]

Our times and ordinal's include the standard errors, and nnet's does not.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import seconds

import survey_stats as ss

TERMS = " + ".join(f"x{k}" for k in range(15))
IN_R = {
    "ologit": f"m <- ordinal::clm(ordered(stage) ~ {TERMS}, data = d); vcov(m)",
    "mlogit": f"m <- nnet::multinom(factor(went) ~ {TERMS}, d, trace = FALSE)",
}
OUTCOMES = {"ologit": "stage", "mlogit": "went"}


def simulated(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, 15))
    latent = x @ rng.normal(0, 0.3, 15) + rng.logistic(size=rows)
    utilities = x @ rng.normal(0, 0.3, (15, 5)) + rng.gumbel(size=(rows, 5))
    stage = np.searchsorted([-1.5, -0.5, 0.5, 1.5], latent)
    return pd.DataFrame(x).add_prefix("x").assign(stage=stage, went=utilities.argmax(axis=1))


def in_r(code: str, file: Path) -> list[float]:
    """The better of two runs' seconds, and the log likelihood."""
    script = (
        f"d <- read.csv('{file}'); times <- c()\n"
        f"for (i in 1:2) times[i] <- system.time({{{code}}})[['elapsed']]\n"
        "cat(min(times), sprintf('%.4f', logLik(m)))"
    )
    found = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True)
    return list(map(float, found.stdout.split()))


if __name__ == "__main__":
    data = simulated(int(sys.argv[1]) if sys.argv[1:] else 100_000)
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder) / "rows.csv", index=False)
        for name, code in IN_R.items():
            fit = partial(getattr(ss, name), f"{OUTCOMES[name]} ~ {TERMS}", data)
            ours, (theirs, llf) = seconds(fit), in_r(code, path)
            print(
                f"{name}: {ours:.3f} s, {theirs / ours:.1f} times as fast as R's {theirs:.2f} s; "
                f"log likelihoods {fit().llf:.3f} and {llf:.3f}"
            )
