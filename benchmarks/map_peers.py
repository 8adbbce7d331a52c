"""County estimates by R's lme4, and by an earlier commit of this package.

They are slow and do not change, so each result is kept in build/ under a digest of its inputs.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from map_surveys import CELLS, FORMULA, World
from scipy.special import logit

ROOT = Path(__file__).parents[1]
RELEASED = "b846583"
"""The last commit whose place effects were independent and alike in size."""
remembered = joblib.Memory(ROOT / "build/peers", verbose=0).cache

_IN_R = """
read <- function(name) read.csv(name, colClasses = c(fips = "character"))
fit <- suppressMessages(lme4::glmer(as.formula(commandArgs(TRUE)), read("survey.csv"), binomial))
cells <- read("areas.csv")
p <- predict(fit, cells, type = "response", allow.new.levels = TRUE)
share <- tapply(p * cells$share, cells$fips, sum)
write.csv(data.frame(fips = names(share), estimate = share), "out.csv")
"""
_IMPORTS = "\nimport sys, pandas as pd, survey_stats as ss"
_IN_PYTHON = """
survey, margins = (pd.read_csv(x, dtype={"fips": str}) for x in ("survey.csv", "areas.csv"))
counties = ss.Population.from_margins(margins, area="fips", total="adults")
ss.simulate(ss.logit(sys.argv[1], survey), counties).tidy().to_csv("out.csv")
"""
_CONTEXT = {
    "old": ("age", ["old"]),
    "degree": ("education", ["degree"]),
    "black": ("race", ["black"]),
    "white": ("race", ["white"]),
    "renter": ("tenure", ["renter"]),
    "poor": ("household_income", ["<10000", "10000-14999", "15000-24999"]),
}


@remembered
def _estimates(command: list[str], survey: str, areas: str, commit: str = "") -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "survey.csv").write_text(survey)
        Path(folder, "areas.csv").write_text(areas)
        settings = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        if commit:
            settings["PYTHONPATH"] = str(checkout(commit))
            command = [sys.executable, *command]
        subprocess.run(command, cwd=folder, env=settings, check=True, stderr=subprocess.DEVNULL)
        return pd.read_csv(Path(folder, "out.csv"), dtype={"fips": str})


def checkout(commit: str) -> Path:
    folder = ROOT / "build" / commit
    if not folder.exists():
        folder.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    return folder


def at_release(script: str, survey: str, areas: str, *arguments: str) -> pd.DataFrame:
    """Run a script that reads survey.csv and areas.csv, and writes out.csv."""
    return _estimates(["-c", _IMPORTS + script, *arguments], survey, areas, RELEASED)


def released(world: World, survey: pd.DataFrame) -> pd.DataFrame:
    return at_release(_IN_PYTHON, survey.to_csv(), world.margins.to_csv(index=False), FORMULA)


def _area_predictors(world: World) -> pd.DataFrame:
    """Log size and the logits of six census shares, standardised."""
    counts = world.margins.pivot(index="fips", columns=["variable", "level"], values="count")
    table = pd.DataFrame({"size": np.log(world.counties.adults)})
    for name, (variable, levels) in _CONTEXT.items():
        share = counts[variable][levels].sum(axis=1) / counts[variable].sum(axis=1)
        table[f"share_{name}"] = logit(share.clip(0.005, 0.995))
    return ((table - table.mean()) / table.std()).fillna(0)


def lme4(world: World, survey: pd.DataFrame, area_predictors: bool) -> pd.DataFrame:
    predictors = _area_predictors(world)
    terms = [FORMULA, *(predictors if area_predictors else ()), "(1 | state)", "(1 | fips)"]
    cells = world.counties[["state"]].join(predictors).reset_index().join(CELLS, how="cross")
    cells["share"] = world.shares.ravel()
    command = ["Rscript", "-e", _IN_R.strip().replace("\n", "; "), " + ".join(terms)]
    return _estimates(command, survey.join(predictors, on="fips").to_csv(), cells.to_csv())
