"""Scores of predicted probabilities, for many sets of weights at once."""

from collections.abc import Callable, Iterable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats, Ints

NAMES = {
    "accuracy": "Accuracy",
    "auc": "AUC",
    "f1": "F1",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier score",
    "log_loss": "Log loss",
}
LOSSES = ("brier", "log_loss")
BY_CLASS = ("auc", "f1", "sensitivity", "specificity")


def _auc(wanted: np.ndarray, score: Floats, weights: Floats) -> Floats:
    """The chance that a row of the class outscores one outside it, with ties as halves."""
    order = np.argsort(score, kind="stable")
    starts = np.flatnonzero(np.diff(score[order], prepend=-np.inf))
    ordered = weights[:, order]
    inside = np.add.reduceat(ordered * wanted[order], starts, axis=1)
    outside = np.add.reduceat(ordered, starts, axis=1) - inside
    wins = np.sum(inside * (np.cumsum(outside, axis=1) - outside / 2), axis=1)
    return np.asarray(wins / (inside.sum(axis=1) * outside.sum(axis=1)))


def log_losses(y: Ints, p: Floats) -> Floats:
    return -np.log(p[np.arange(len(y)), y].clip(np.finfo(float).eps))


def by_class(y: Ints, p: Floats, weights: Floats, ranked: bool = True) -> dict[str, Floats]:
    """Each class against the rest: sets of weights by classes. NaN for a class with no rows."""
    truth, chosen = np.eye(p.shape[1])[y], np.eye(p.shape[1])[p.argmax(axis=1)]
    hits, actual, predicted = weights @ (truth * chosen), weights @ truth, weights @ chosen
    others = weights.sum(axis=1, keepdims=True) - actual
    with np.errstate(divide="ignore", invalid="ignore"):
        found = {
            "f1": 2 * hits / (actual + predicted),
            "sensitivity": hits / actual,
            "specificity": 1 - (predicted - hits) / others,
        }
        if ranked:
            scored = range(p.shape[1]) if p.shape[1] > 2 else [1]
            auc = np.column_stack([_auc(y == k, p[:, k], weights) for k in scored])
            found["auc"] = np.broadcast_to(auc, hits.shape)
    return found


def overall(y: Ints, p: Floats, weights: Floats, ranked: bool = True) -> dict[str, Floats]:
    """For two classes the scores of "yes"; for more, their macro averages. As scikit-learn's."""
    weights, binary = np.atleast_2d(weights), p.shape[1] == 2
    weights = weights / weights.sum(axis=1, keepdims=True)
    found = {
        name: x[:, 1] if binary else np.ma.masked_invalid(x).mean(axis=1).filled(np.nan)
        for name, x in by_class(y, p, weights, ranked).items()
    }
    squares = np.sum((p - np.eye(p.shape[1])[y]) ** 2, axis=1) / (2 if binary else 1)
    found |= {"accuracy": weights @ (p.argmax(axis=1) == y), "brier": weights @ squares}
    return found | {"log_loss": weights @ log_losses(y, p)}


def merit(metric: str, y: Ints, p: Floats, weights: Floats) -> tuple[float, float]:
    """What tuning maximises. Log loss settles ties, which counts of errors often have."""
    loss = float(np.average(log_losses(y, p), weights=weights))
    value = (
        loss if metric == "log_loss" else float(overall(y, p, weights, metric == "auc")[metric][0])
    )
    return (-value if metric in LOSSES else value), -loss


Score = Callable[[Ints, Floats, Floats], dict[str, Floats]]


def between_folds(
    score: Score, y: Ints, weights: Floats, fold: Ints, without: Floats
) -> dict[str, Floats]:
    """The part of a cross-validated score's variance that resampling the rows misses.

    Fold j trains the model for fold i, and i that for j, so a chance pattern that they share counts
    twice. If D[i, j] is the change when i is predicted without j, that adds Σ D[i, j] D[j, i].
    """
    unseen = without[fold, np.arange(len(fold))]
    whole = score(y, unseen, weights[None])
    total: dict[str, Floats] = {}
    for pair in combinations(range(len(without)), 2):
        a, b = (
            score(y, np.where((fold == i)[:, None], without[j], unseen), weights[None])
            for i, j in (pair, pair[::-1])
        )
        total = {
            name: total.get(name, 0) + 2 * (a[name] - x) * (b[name] - x)
            for name, x in whole.items()
        }
    return total


def with_intervals(
    score: Callable[[Floats], dict[str, Floats]],
    weights: Floats,
    resamples: Iterable[Floats],
    level: float,
    missed: Mapping[str, Floats],
) -> pd.DataFrame:
    """Each score and its percentile interval, as ``auc``, ``auc_low`` and ``auc_high``.

    The interval is stretched for the variance that it ``missed``, which cannot exceed its own.
    """
    parts, estimates, columns = [score(block) for block in resamples], score(weights[None]), {}
    for name in (name for name in NAMES if name in estimates):
        value, draws = estimates[name][0], np.concatenate([part[name] for part in parts])
        stretch = np.sqrt(1 + np.clip(missed.get(name, 0) / (draws.var(axis=0) + 1e-30), 0, 1))
        for end, share in (("", None), ("_low", (1 - level) / 2), ("_high", (1 + level) / 2)):
            figure = (
                value
                if share is None
                else value + stretch * (np.quantile(draws, share, axis=0) - value)
            )
            columns[name + end] = np.ravel(figure).clip(0, None if name in LOSSES else 1)
    return pd.DataFrame(columns)
