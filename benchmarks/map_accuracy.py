"""County estimates against real maps, beside lme4 and the independent place effects of b846583.

    python benchmarks/map_accuracy.py DATA_DIR [maps] [harm] [bayes]

It needs R with lme4, and this repository's history.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import joblib
import map_peers
import pandas as pd
from map_surveys import FORMULA, MAPS, World

import survey_stats as ss

SURVEYS, FEWER_SURVEYS = 10, 4
STATES = ("Florida", "Texas", "Ohio")
GROUPED = f"{FORMULA} + (1 | state) + (1 | fips)"


def ours(world: World, survey: pd.DataFrame, route: str) -> pd.DataFrame:
    counties = ss.Population.from_margins(world.margins, area="fips", total="adults")
    with joblib.parallel_config(backend="loky", n_jobs=1):
        if route == "ML":
            return ss.simulate(ss.logit(FORMULA, survey), counties).tidy()
        fit = ss.bayes.logit(GROUPED, survey, population=counties if route == "joint" else None)
        return ss.simulate(fit, counties).tidy()


METHODS: dict[str, Callable[[World, pd.DataFrame], pd.DataFrame]] = {
    "place model": lambda world, survey: ours(world, survey, "ML"),
    "Bayesian, plain": lambda world, survey: ours(world, survey, "plain"),
    "Bayesian, joint": lambda world, survey: ours(world, survey, "joint"),
    "independent": map_peers.released,
    "lme4": lambda world, survey: map_peers.lme4(world, survey, False),
    "lme4, area predictors": lambda world, survey: map_peers.lme4(world, survey, True),
}


def scored(folder: Path, name: str, case: str, seed: int, method: str) -> dict[str, object]:
    world = World.of(folder, name, case if case in STATES else None)
    world = world.shuffled(seed) if case == "shuffled" else world
    survey = world.survey(seed, 2000 if case in STATES else 7000)
    scores = world.score(METHODS[method](world, survey))
    return {"case": case, "map": name, "method": method, **scores}


def run(folder: Path, maps: tuple, cases: tuple, surveys: int, methods: tuple) -> pd.DataFrame:
    tasks = (
        joblib.delayed(scored)(folder, name, case, seed, method)
        for case in cases
        for name in maps
        for seed in range(surveys)
        for method in methods
    )
    return pd.DataFrame(joblib.Parallel(-1)(tasks))


def covers(means: pd.DataFrame) -> bool:
    return bool(means["covered"].min() >= 90 and means["small covered"].min() >= 87)


def real_maps(folder: Path) -> bool:
    methods = ("place model", "independent", "lme4", "lme4, area predictors")
    results = run(folder, MAPS, ("real",), SURVEYS, methods).drop(columns="case")
    by_map = results.groupby(["map", "method"], sort=False).mean()
    means = by_map.groupby("method", sort=False).mean()
    print(by_map.round(1), means.round(2), sep="\n")
    own = means.loc["place model"]
    print(f"Error over plain lme4's: {own.error / means.error['lme4']:.3f}")
    return (
        own.error <= 0.76 * means.error["lme4"]
        and own.error < means.error["lme4, area predictors"]
        and own.width <= means.width["independent"]
        and covers(by_map.xs("place model", level="method"))
    )


def no_harm(folder: Path) -> bool:
    methods = ("place model", "independent")
    results = run(folder, MAPS, ("shuffled", *STATES), FEWER_SURVEYS, methods)
    means = results.drop(columns="map").groupby(["case", "method"], sort=False).mean()
    errors = results.pivot_table("error", "map", ["method", "case"])
    print(
        means.round(2),
        "Ratios of error",
        (errors[methods[0]] / errors[methods[1]]).round(2),
        sep="\n",
    )
    ratios = means.error.xs(methods[0], level=1) / means.error.xs(methods[1], level=1)
    return bool(ratios.max() <= 1.05)


def bayesian(folder: Path) -> bool:
    methods = ("place model", "Bayesian, plain", "Bayesian, joint", "lme4, area predictors")
    results = run(folder, ("vote_2016", "poverty"), ("real",), SURVEYS, methods)
    means = results.drop(columns="case").groupby(["method", "map"], sort=False).mean()
    print(means.round(2))
    errors = means.error.groupby("method").mean()
    return covers(means.dropna()) and errors[list(methods[1:3])].max() <= 1.02 * errors[methods[0]]


if __name__ == "__main__":
    pd.set_option("display.width", 200, "display.max_columns", 20)
    parts = {"maps": real_maps, "harm": no_harm, "bayes": bayesian}
    missed = [name for name in sys.argv[2:] or parts if not parts[name](Path(sys.argv[1]))]
    sys.exit(f"Targets missed: {', '.join(missed)}" if missed else 0)
