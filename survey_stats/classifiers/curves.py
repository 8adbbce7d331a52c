"""ROC, calibration and training curves."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import auc, roc_curve

from survey_stats.classifiers.features import Features
from survey_stats.classifiers.fit import ClassifierFit
from survey_stats.classifiers.trained import Trained
from survey_stats.core import parallel
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.settings import settings
from survey_stats.display import charts, plots

Series = Mapping[str, tuple[Mask, Floats]]
"""For each curve, which rows had the event, and their probabilities of it."""


def _square(title: str, x: str, y: str, caveats: Sequence[str]) -> tuple[plots.Plot, Axes]:
    figure = plots.new_figure(4.8, caveats)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=plots.GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, 1), ylim=(0, 1.01), xlabel=x, ylabel=y, title=textwrap.fill(title, 70))
    axes.grid()
    return figure, axes


def roc(series: Series, weights: Floats, title: str, caveats: Sequence[str]) -> plots.Plot:
    with plots.styled():
        figure, axes = _square(
            f"ROC curves on unseen rows. {title}", "1 − specificity", "Sensitivity", caveats
        )
        styles = zip(series.items(), cycle(plots.SERIES), cycle(plots.DASHES), strict=False)
        for (name, (event, p)), colour, dash in styles:
            if event.any():
                false, true, _ = roc_curve(event, p, sample_weight=weights)
                label = f"{textwrap.shorten(name, 30)} (AUC {auc(false, true):.3f})"
                axes.plot(false, true, dash, color=colour, linewidth=1.3, label=label)
        figure.legend(loc="outside right center")
    return figure


def calibration(series: Series, weights: Floats, title: str, caveats: Sequence[str]) -> plots.Plot:
    """Up to ten bins of about equal counts, with ties together, and none of very few people."""
    count = int(np.clip(len(weights) // (3 * settings.min_cell), 1, 10))
    with plots.styled():
        figure, axes = _square(
            f"Calibration on unseen rows. {title}",
            "Predicted probability",
            "Observed share",
            caveats,
        )
        styles = zip(series.items(), cycle(plots.SERIES), cycle(plots.MARKERS), strict=False)
        for (name, (event, p)), colour, marker in styles:
            place = np.searchsorted(np.quantile(p, np.arange(1, count) / count), p)
            bins = [place == k for k in range(count) if np.sum(place == k) >= settings.min_cell]
            x, y = (
                [np.average(v[rows], weights=weights[rows]) for rows in bins] for v in (p, event)
            )
            axes.plot(
                x,
                y,
                marker=marker,
                color=colour,
                linewidth=1.1,
                markersize=4,
                label=textwrap.shorten(name, 40),
            )
        figure.legend(loc="outside right center")
    return figure


def training_curve(fit: ClassifierFit, fold: Ints) -> pd.DataFrame:
    """Accuracy in the training rows and in a third of the folds, by epoch or by rows trained on."""
    problem, left_out = fit.spec.problem, fold % 3 == 0
    cases, unseen = problem.cases[~left_out], problem.cases[left_out]

    def accuracy(model: Trained, seen: Mask | slice) -> list[float]:
        return [
            float(
                np.average(
                    model.raw_probabilities(model.features.matrix(rows.data)).argmax(axis=1)
                    == rows.y,
                    weights=rows.weights,
                )
            )
            for rows in (cases[seen], unseen)  # type: ignore[index]
        ]

    rows = {}
    with parallel.single_threaded():
        features, x = Features.learn(problem, cases, fit._learner.scaling)
        if by_epoch := hasattr(fit.estimator, "stages") and x.shape[1] > 0:
            network = fit._learner.estimator(
                fit.settings, fit.nobs, int(problem.stream("curve").integers(2**31))
            )
            for epoch, stage in enumerate(network.stages(x, cases.y, cases.weights), 1):
                rows[epoch] = accuracy(
                    Trained(features, stage, stage.classes_, fit._trained.shares), slice(None)
                )
        for share in () if by_epoch else (0.1, 0.2, 0.35, 0.5, 0.75, 1):
            seen = cases.training(share, problem.stream("curve")) | (share == 1)
            if seen.sum() >= settings.min_cell:
                rows[int(seen.sum())] = accuracy(
                    Trained.of(problem, fit._learner, fit.settings, cases[seen], "curve"), seen
                )
    table = pd.DataFrame.from_dict(rows, "index", columns=["Training rows", "Left-out rows"])
    return table.rename_axis("Epoch" if by_epoch else "Rows trained on")


def training(fit: ClassifierFit, fold: Ints) -> plots.Plot:
    table = training_curve(fit, fold)
    series = {
        name: pd.DataFrame(dict.fromkeys(["estimate", "conf_low", "conf_high"], table[name]))
        for name in table
    }
    return charts.curves(
        series,
        table.index.name,
        f"{fit._learner.label}: accuracy during training",
        fit.spec.sample.provenance.caveats,
    )
