"""One network run beside scikit-learn's, and the earthquake study's 16,200 runs, on simulated rows.

python benchmarks/network_speed.py
"""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier
from timing import seconds

import survey_stats as ss
from survey_stats.data.intention import ITEMS, PATHS

CONSTRUCTS = list(PATHS)[:-1]
GRID = {
    "hidden": list(range(10, 101, 10)),
    "activation": ["swish", "elu", "tanh"],
    "output": ["softmax", "relu", "sigmoid"],
    "optimizer": ["adam", "rmsprop", "sgd"],
}


def scored(respondents: int) -> pd.DataFrame:
    rules = {
        name: {
            "mean_of": [f"{name}{j + 1}" for j in range(ITEMS)],
            "reverse": f"{name}3",
            "points": [1, 2, 3, 4, 5],
        }
        for name in CONSTRUCTS
    }
    return ss.recode(ss.examples.intention(respondents=respondents), rules)


def one_run() -> None:
    """Accuracy is on 20,000 other rows, over five seeds, so that it can be told apart."""
    data = scored(20_546)
    x, y = ((data[CONSTRUCTS].to_numpy() - 1) / 4).astype(np.float32), data["intention"].to_numpy()
    shared = {"activation": "tanh", "batch_size": 32}
    makers = {
        "ours": lambda seed: ss.Network(100, epochs=150, random_state=seed, **shared),
        "MLPClassifier": lambda seed: MLPClassifier(
            (100,), max_iter=150, n_iter_no_change=150, random_state=seed, **shared
        ),
    }
    times = {}
    for name, make in makers.items():
        with warnings.catch_warnings(action="ignore"):
            times[name] = seconds(lambda make=make: make(0).fit(x[:546], y[:546]))
            scores = [make(seed).fit(x[:546], y[:546]).score(x[546:], y[546:]) for seed in range(5)]
        print(
            f"{name}: {times[name]:.3f} s, accuracy {np.mean(scores):.3f} (SD {np.std(scores):.3f})"
        )
    print(f"{times['MLPClassifier'] / times['ours']:.0f} times as fast")


def all_runs() -> None:
    """The study's 270 settings, 60 times each, all on 546 rows with all seven inputs."""
    start, formula = time.perf_counter(), f"intention ~ {' + '.join(CONSTRUCTS)}"
    found = ss.experiment(
        formula, scored(683), models="network", grids={"network": GRID}, scaling="minmax", runs=60
    )
    print(f"{len(found.runs):,} runs of 546 rows: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    one_run()
    all_runs()
