"""The report's figures."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from scipy import stats

from survey_stats.core.errors import OptionError
from survey_stats.display import plots
from survey_stats.display.cells import level_text, percent
from survey_stats.inference.recursive import RecursiveDiagnostics
from survey_stats.population.estimates import Estimates

MOST_NAMED = 70


def _share_axis(axes: Axes, estimates: Estimates) -> None:
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=None))
    axes.set_xlabel(textwrap.shorten(f"Share: {estimates.event}", 100))
    axes.grid(axis="x")


def distributions(estimates: Estimates, areas: Sequence[object], level: float = 0.95) -> Figure:
    """Each chosen area's draws as a density, with its mean and its interval shaded."""
    with plots.styled():
        figure = plots.new_figure(0.6 + 1.15 * len(areas), estimates.caveats)
        panels = figure.subplots(len(areas), sharex=True, squeeze=False)[:, 0]
        for axes, area in zip(panels, areas, strict=True):
            draws = estimates[area]
            low, high = draws.quantile([(1 - level) / 2, (1 + level) / 2])
            if draws.std() > 1e-9:
                density, margin = stats.gaussian_kde(draws), 0.4 * draws.std()
                grid = np.linspace(max(draws.min() - margin, 0), min(draws.max() + margin, 1), 200)
                inside = np.linspace(low, high, 200)
                axes.plot(grid, density(grid), color=plots.BLUE, linewidth=1.2)
                axes.fill_between(
                    inside, density(inside), color=plots.BLUE, alpha=0.25, linewidth=0
                )
                axes.vlines(draws.mean(), 0, density(draws.mean()), color=plots.BLUE)
            interval = f"{level_text(level)} interval {percent(low)} to {percent(high)}"
            axes.set_title(
                f"{textwrap.shorten(str(draws.name), 55)}: {percent(draws.mean())} ({interval})"
            )
            axes.set(yticks=[], ylim=(0, None))
            axes.grid(axis="x")
        _share_axis(panels[-1], estimates)
    return figure


def _margin_labels(axes: Axes, marked: pd.DataFrame, count: int) -> None:
    """Name the chosen areas beside the plot, moved apart where their ranks are close."""
    gap = count / max(28, len(marked))
    heights = marked["rank"].to_numpy(dtype=float)
    steps = gap * np.arange(len(heights))
    heights = np.minimum(np.maximum.accumulate(heights - steps), count - gap * len(heights)) + steps
    for row, height in zip(marked.itertuples(), heights, strict=True):
        axes.annotate(
            textwrap.shorten(row.name, 40),
            (row.conf_high, row.rank),
            (1.02, height),
            textcoords=("axes fraction", "data"),
            va="center",
            arrowprops={
                "arrowstyle": "-",
                "color": plots.GREY,
                "linewidth": 0.6,
                "relpos": (0, 0.5),
            },
        )


def ranked_intervals(
    estimates: Estimates, areas: Sequence[object] = (), level: float = 0.95
) -> Figure:
    """Every area's mean and interval, lowest first, with the chosen areas marked."""
    names = estimates.population.names
    tidy = estimates.tidy(level).set_axis(names.index)
    table = tidy[["estimate", "conf_low", "conf_high"]].assign(name=names)
    table["sampled"] = tidy["respondents"] > 0 if estimates.area_sd is None else True
    table["chosen"] = names.index.isin([estimates.population.find(area) for area in areas])
    table = table.sort_values("estimate", kind="stable").assign(rank=np.arange(1, len(table) + 1))
    named = len(table) <= MOST_NAMED
    kinds = [
        ("No respondents", plots.GREY, ~table["sampled"] & ~table["chosen"]),
        (
            "Has respondents" if estimates.area_sd is None else "Area",
            plots.BLUE,
            table["sampled"] & ~table["chosen"],
        ),
        ("Chosen", plots.ORANGE, table["chosen"]),
    ]
    with plots.styled():
        figure = plots.new_figure(1.2 + 0.2 * len(table) if named else 6.5, estimates.caveats)
        axes, legend = figure.subplots(), []
        for label, colour, rows in kinds:
            part, bold = table[rows], named or label == "Chosen"
            if part.empty:
                continue
            width = 1.6 if bold else max(200 / len(table), 0.08)
            axes.hlines(
                part["rank"],
                part["conf_low"],
                part["conf_high"],
                colour,
                linewidth=width,
                rasterized=not bold,
            )
            face = "white" if label == "No respondents" else colour
            dot: dict[str, Any] = {"color": colour, "markerfacecolor": face, "markersize": 4.5}
            if bold:
                axes.plot(part["estimate"], part["rank"], "o", zorder=4, **dot)
            legend.append(Line2D([], [], label=label, marker="o" if bold else "", **dot))
        if named:
            axes.set_yticks(table["rank"], [textwrap.shorten(name, 50) for name in table["name"]])
        else:
            axes.plot(table["estimate"], table["rank"], color=plots.INK, linewidth=1.2, zorder=3)
            legend.append(Line2D([], [], color=plots.INK, label="Estimate"))
            axes.set_ylabel(f"Rank among {len(table):,} areas, lowest first")
            _margin_labels(axes, table[table["chosen"]], len(table))
        axes.set_ylim(len(table) * 1.01 + 0.6, 0.4 - 0.01 * len(table))
        _share_axis(axes, estimates)
        figure.legend(handles=legend, loc="outside lower center", ncols=len(legend))
    return figure


def sensitivity(diagnostics: RecursiveDiagnostics) -> Figure:
    """The average treatment effect at each fixed rho, with rho's own interval shaded."""
    curve, level = diagnostics.sensitivity, level_text(diagnostics.level)
    if curve is None:
        raise OptionError("The sensitivity curve needs the maximum-likelihood fit, ss.biprobit.")
    with plots.styled():
        figure = plots.new_figure(3.2, diagnostics.caveats)
        axes = figure.subplots()
        axes.axvspan(
            *diagnostics.rho_interval,
            color=plots.ORANGE,
            alpha=0.15,
            linewidth=0,
            label=f"{level} interval for rho",
        )
        axes.axhline(0, color=plots.GREY, linewidth=0.8)
        axes.plot(
            curve["rho"], curve["estimate"], color=plots.BLUE, label="Average treatment effect"
        )
        axes.fill_between(
            curve["rho"],
            curve["conf_low"],
            curve["conf_high"],
            color=plots.BLUE,
            alpha=0.25,
            linewidth=0,
            label=f"{level} interval, given rho",
        )
        axes.set(
            xlim=(-1, 1),
            xlabel="rho, the correlation between the errors",
            ylabel="Change in probability",
        )
        axes.grid(axis="y")
        figure.legend(loc="outside lower center", ncols=3)
    return figure
