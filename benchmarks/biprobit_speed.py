"""The bivariate probit beside gretl and beside plain PyMC, on simulated rows. Needs gretlcli.

python benchmarks/biprobit_speed.py [gretl] [scale] [pymc]
"""

import multiprocessing
import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import seconds

import survey_stats as ss


def simulated(rows: int, shared: int) -> tuple[pd.DataFrame, list[str], list[str]]:
    """A recursive model with 2 × shared + 5 parameters, and each equation's predictors."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(rows, shared))).add_prefix("x")
    names, slopes = list(data.columns), np.linspace(-0.3, 0.3, shared)
    z, first, other = rng.normal(size=(3, rows))
    a = 0.2 + data @ slopes + 0.8 * z + first > 0
    b = -0.3 + data @ np.roll(slopes, 2) + 0.8 * a - 0.5 * first + np.sqrt(0.75) * other > 0
    return data.assign(z=z, a=a.astype(int), b=b.astype(int)), ["z", *names], ["a", *names]


def formulas(first: list[str], second: list[str]) -> tuple[str, str]:
    return "a ~ " + " + ".join(first), "b ~ " + " + ".join(second)


def full_fit(data: pd.DataFrame, first: list[str], second: list[str]) -> float:
    """All that gretl's command gives: the estimates, their errors and the test of rho."""
    fit = ss.biprobit(*formulas(first, second), data)
    _ = fit.tidy(), fit.rho_test
    return fit.llf


def beside_gretl(rows: int) -> None:
    data, first, second = simulated(rows, 10)
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "data.csv"), index=False)
        Path(folder, "fit.inp").write_text(
            f"open {folder}/data.csv --quiet\nloop 5\nset stopwatch\n"
            f"biprobit a b const {' '.join(first)} ; const {' '.join(second)} --quiet\n"
            'printf "RESULT %.6f %.6f\\n", $stopwatch, $lnl\nendloop\n'
        )
        printed = subprocess.check_output(["gretlcli", "-b", f"{folder}/fit.inp"], text=True)
    theirs, llf = min(
        (float(a), float(b)) for a, b in re.findall(r"RESULT ([\d.]+) (\S+)", printed)
    )
    ours = seconds(lambda: full_fit(data, first, second))
    bare = seconds(lambda: ss.biprobit(*formulas(first, second), data).bse)
    gap = abs(full_fit(data, first, second) - llf)
    print(
        f"{rows:,} rows, 25 parameters: gretl {theirs:.3f} s; estimates and errors {bare:.3f} s "
        f"({theirs / bare:.1f} times as fast); with the table and the test of rho {ours:.3f} s "
        f"({theirs / ours:.1f}); the log likelihoods differ by {gap:.0e}"
    )


def time_and_memory(rows: int) -> str:
    problem = simulated(rows, 10)
    taken = seconds(lambda: full_fit(*problem), repeats=3)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return f"{rows:,} rows: {taken:.2f} s, {peak:.2f} GB with the data"


def owens_t_model(data: pd.DataFrame, first: list[str], second: list[str]) -> Any:
    """The model as one would first write it in PyMC, with Φ₂ by Owen's identity."""
    import pymc as pm
    import pytensor.tensor as pt

    a, b = (2 * data[name].to_numpy() - 1 for name in "ab")
    with pm.Model() as model:
        h, k = (
            sign
            * (
                data.assign(one=1)[["one", *names]].to_numpy()
                @ pm.Normal(name, 0, 1.56, shape=len(names) + 1)
            )
            for name, names, sign in (("first", first, a), ("second", second, b))
        )
        rho = a * b * (2 * pm.Beta("share", 2, 2) - 1)
        root = pt.sqrt(1 - rho**2)
        p = (pm.math.invprobit(h) + pm.math.invprobit(k)) / 2 - pt.switch(h * k < 0, 0.5, 0)
        p -= pt.owens_t(h, (k - rho * h) / (h * root)) + pt.owens_t(k, (h - rho * k) / (k * root))
        pm.Potential("likelihood", pt.log(pt.maximum(p, 1e-300)).sum())
    return model


def beside_pymc() -> None:
    import arviz as az
    import pymc as pm

    data, first, second = simulated(1700, 5)
    ss.bayes.biprobit(*formulas(first, second), data.head(200))
    start = time.perf_counter()
    fit = ss.bayes.biprobit(*formulas(first, second), data, seed=1)
    ours = fit.diagnostics.by_parameter.ess_bulk.min() / (time.perf_counter() - start)
    with owens_t_model(data, first, second):
        trace = pm.sample(1000, tune=400, chains=4, cores=2, random_seed=1, progressbar=False)
    smallest = min(float(ess.min()) for ess in az.ess(trace).data_vars.values())
    theirs = smallest / trace.posterior.attrs["sampling_time"]
    print(
        f"1,700 rows, 15 parameters: {ours:.0f} effective draws a second, plain PyMC {theirs:.1f}, "
        f"{ours / theirs:.0f} times as many; rho is {fit.rho:.3f} and "
        f"{2 * float(trace.posterior['share'].mean()) - 1:.3f}"
    )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["gretl", "scale", "pymc"]
    for size in (2_000, 100_000) if "gretl" in parts else ():
        beside_gretl(size)
    for size in (100_000, 300_000, 1_000_000) if "scale" in parts else ():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            print(fresh.submit(time_and_memory, size).result())
    if "pymc" in parts:
        beside_pymc()
