"""How often the intervals of county shares cover, for an outcome with five levels.

    python benchmarks/level_coverage.py DATA_DIR SURVEYS [TRUTH ...] [MODEL ...]

The counties and their make-up are real. The truths are:

    scale      states and counties shift one latent scale
    separate   they move each level's log-odds by itself
    vote_2016  the top two levels' share is that real map, reached by a shift in the scale
    poverty    the same, for another map
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from map_surveys import CELLS, FORMULA, World, pick, solve_shifts
from scipy.special import expit, softmax

import survey_stats as ss

TRUTHS = ("scale", "separate", "vote_2016", "poverty")
MODELS = ("ologit", "mlogit")
SETS = {"1": [1], "2": [2], "3": [3], "4": [4], "5": [5], "top two": [4, 5]}
CUTPOINTS = np.array([-2.2, -1.0, 0.0, 0.8])
RESPONDENTS, DRAWS = 7000, 300
STATE_SD, COUNTY_SD = 0.2, 0.3


def ordered_chances(index: np.ndarray) -> np.ndarray:
    return np.diff(expit(CUTPOINTS - index[..., None]), prepend=0, append=1)


def chances(world: World, truth: str, rng: np.random.Generator) -> np.ndarray:
    """Counties by cells by levels."""
    state, states = pd.factorize(world.counties.state)
    effects = rng.normal(0, STATE_SD, (len(states), 5))[state]
    effects += rng.normal(0, COUNTY_SD, effects.shape)
    if truth == "separate":
        return softmax(np.log(ordered_chances(world.index)) + effects[:, None] / 2**0.5, axis=-1)
    shift = effects[:, 0]
    if truth != "scale":
        shift = solve_shifts(world.index, world.shares, world.counties.truth.to_numpy())
    return ordered_chances(world.index + shift[:, None])


def scored(folder: Path, truth: str, model: str, seed: int) -> list[dict[str, object]]:
    rng = np.random.default_rng(seed)
    world = World.of(folder, "vote_2016" if truth in TRUTHS[:2] else truth)
    p = chances(world, truth, rng)
    adults = world.counties.adults.to_numpy()
    home = rng.choice(len(adults), RESPONDENTS, p=adults / adults.sum())
    cell = pick(rng, world.shares[home])
    survey = world.counties.iloc[home].reset_index()[["fips", "state"]]
    survey = survey.join(CELLS.iloc[cell].reset_index(drop=True))
    survey["y"] = 1 + pick(rng, p[home, cell])
    if truth != "separate":  # The levels have an order, which a user would declare.
        survey = ss.recode(survey, {"y": {"levels": [1, 2, 3, 4, 5]}})

    counties = ss.Population.from_margins(world.margins, area="fips", total="adults")
    start = time.process_time()
    levels = ss.simulate(getattr(ss, model)(FORMULA, survey), counties, draws=DRAWS, seed=seed)
    seconds = time.process_time() - start
    shares = np.einsum("ac,ack->ak", world.shares, p)
    rows = []
    for name, chosen in SETS.items():
        table = levels.outcome(chosen).tidy().set_index("fips").loc[world.counties.index]
        true = shares[:, np.array(chosen) - 1].sum(axis=1)
        covered = (table.conf_low <= true) & (true <= table.conf_high)
        scores = {"covered": covered.mean(), "error": (table.estimate - true).abs().mean()}
        in_points = {key: 100 * value for key, value in scores.items()}
        rows.append({"truth": truth, "model": model, "set": name, "seconds": seconds, **in_points})
    return rows


if __name__ == "__main__":
    folder, surveys, named = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    results = pd.DataFrame(
        row
        for truth in [x for x in TRUTHS if x in named] or TRUTHS
        for model in [x for x in MODELS if x in named] or MODELS
        for seed in range(surveys)
        for row in scored(folder, truth, model, seed)
    )
    for score in ("covered", "error"):
        table = results.pivot_table(score, ["truth", "model"], "set", sort=False)
        print(f"{score.capitalize()}, in points", table.round(1), sep="\n")
    print(f"CPU seconds to fit and simulate: {results.seconds.median():.1f}")
    coverage = results.groupby(["truth", "model", "set"]).covered.mean()
    missed = coverage[~coverage.between(92, 98)]
    sys.exit(f"{len(missed)} of {len(coverage)} are outside 92 to 98%." if len(missed) else 0)
