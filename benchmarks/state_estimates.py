"""State estimates from 5,000 respondents of the 2018 CCES, scored on the other 54,810, beside lme4.

python benchmarks/state_estimates.py DATA_DIR [RSCRIPT]
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import map_peers
import numpy as np
import pandas as pd

import survey_stats as ss
from survey_stats.population.share_scoring import held_out_position

FIXED = "abortion ~ male + eth + age + educ + repvote"
MULTILEVEL = f"{FIXED} + (1 | state) + (1 | region)"
AT_RELEASE = """
states = ss.Population.from_cells(pd.read_csv("areas.csv"), area="state", count="n")
ss.simulate(ss.logit(sys.argv[1], pd.read_csv("survey.csv")), states).tidy().to_csv("out.csv")
"""
IN_R = """
files <- commandArgs(TRUE); d <- read.csv(files[1]); cells <- read.csv(files[2])
fit <- suppressMessages(lme4::glmer(as.formula(files[3]), d, binomial))
p <- predict(fit, cells, type = "response", allow.new.levels = TRUE)
share <- tapply(p * cells$n, cells$state, sum) / tapply(cells$n, cells$state, sum)
write.csv(data.frame(share))
"""


def lme4(train: pd.DataFrame, cells: pd.DataFrame, rscript: str) -> pd.Series:
    with tempfile.TemporaryDirectory() as folder:
        script, rows, table = (Path(folder, name) for name in ("fit.R", "rows.csv", "cells.csv"))
        script.write_text(IN_R)
        train.to_csv(rows, index=False)
        cells.to_csv(table, index=False)
        output = subprocess.check_output([rscript, script, rows, table, MULTILEVEL], text=True)
    return pd.read_csv(io.StringIO(output), index_col=0)["share"]


def main(folder: Path, rscript: str) -> None:
    states = pd.read_csv(folder / "statelevel_predictors.csv")
    survey, cells = (
        pd.read_csv(folder / name).merge(states)
        for name in ("cces_all_clean.csv", "poststrat_df.csv")
    )
    population, rows = ss.Population.from_cells(cells, area="state", count="n"), []
    for seed in range(8):
        train = survey.sample(5000, random_state=seed)
        rest = survey.drop(train.index).groupby("state").abortion.agg(["mean", "size"])
        rows.append(("lme4", (lme4(train, cells, rscript) - rest["mean"]).abs().mean(), np.nan))
        fits = {
            "Bayesian": ss.bayes.logit(MULTILEVEL, train, seed=seed),
            "ML": ss.logit(FIXED, train),
        }
        earlier = map_peers.at_release(AT_RELEASE, train.to_csv(), cells.to_csv(index=False), FIXED)
        error = earlier.set_index("state").estimate - rest["mean"]
        rows.append((f"ML at {map_peers.RELEASED}", error.abs().mean(), np.nan))
        for name, fit in fits.items():
            draws = ss.simulate(fit, population, seed=seed).draws[rest.index]
            position = held_out_position(draws.to_numpy().T, *rest.to_numpy().T)
            rows.append(
                (
                    name,
                    (draws.mean() - rest["mean"]).abs().mean(),
                    np.mean(abs(position - 0.5) <= 0.475),
                )
            )
    table = pd.DataFrame(rows, columns=["method", "mean absolute error", "coverage"])
    print((100 * table.groupby("method").mean()).round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1], "mrp"), sys.argv[2] if len(sys.argv) > 2 else "Rscript")
