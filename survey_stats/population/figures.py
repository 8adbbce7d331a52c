"""Figures of the areas' estimates."""

import textwrap
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from scipy import stats

from survey_stats.core import limits
from survey_stats.display import plots
from survey_stats.display.cells import level_text, percent
from survey_stats.population.estimates import Estimates

MOST_NAMED = 70
OWN_FIGURE: dict[str, Any] = {"marker": "^", "color": plots.INK, "linestyle": "", "clip_on": False}


def _share_axis(axes: Axes, estimates: Estimates) -> None:
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=None))
    axes.set_xlabel(textwrap.shorten(f"Share: {estimates.event}", 100))
    axes.grid(axis="x")


def density(axes: Axes, draws: Any, colour: str, level: float | None, dash: str = "-") -> None:
    """The curve and its mean, and with a level its interval shaded."""
    if not draws.std() > 1e-9:
        return
    curve, margin = stats.gaussian_kde(draws), 0.4 * draws.std()
    grid = np.linspace(max(draws.min() - margin, 0), min(draws.max() + margin, 1), 200)
    axes.plot(grid, curve(grid), dash, color=colour, linewidth=1.2)
    axes.vlines(draws.mean(), 0, curve(draws.mean()), color=colour, linewidth=1)
    if level:
        low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
        inside = np.linspace(low, high, 200)
        axes.fill_between(inside, curve(inside), color=colour, alpha=0.25, linewidth=0)


def distributions(estimates: Estimates, areas: Sequence[object], level: float = 0.95) -> plots.Plot:
    """Each chosen area's draws as a density, under any scenarios', with the survey's own figure."""
    limits.POINTS_NAMED.check(len(estimates.places(areas)), "This figure")
    names, direct = estimates.method.scenarios, estimates.direct
    styles = list(zip(names, cycle(plots.SERIES), cycle(plots.DASHES), strict=False))
    legend = [
        Line2D([], [], color=c, linestyle=d, label=textwrap.shorten(n, 40))
        for n, c, d in styles
        if len(names) > 1
    ]
    scenarios = [estimates.scenario(name) for name in names]
    with plots.styled():
        figure = plots.new_figure(0.9 + 1.15 * len(areas), estimates.caveats)
        panels = figure.subplots(len(areas), sharex=True, squeeze=False)[:, 0]
        for axes, area in zip(panels, areas, strict=True):
            for k, (_, colour, dash) in enumerate(styles):
                density(axes, scenarios[k][area], colour, None if k else level, dash)
            axes.plot(direct[estimates.population.find(area)], 0, **OWN_FIGURE)
            draws = estimates[area]
            low, high = draws.quantile([(1 - level) / 2, (1 + level) / 2])
            ends = f"{level_text(level)} interval {percent(low)} to {percent(high)}"
            axes.set_title(
                f"{textwrap.shorten(str(draws.name), 55)}: {percent(draws.mean())} ({ends})"
            )
            axes.set(yticks=[], ylim=(0, None))
            axes.grid(axis="x")
        _share_axis(panels[-1], estimates)
        if direct.iloc[estimates.places(areas)].notna().any():
            legend.append(Line2D([], [], label="The survey's own figure", **OWN_FIGURE))
        if legend:
            figure.legend(handles=legend, loc="outside lower center", ncols=min(len(legend), 4))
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
) -> plots.Plot:
    """Every area's mean and interval, lowest first, with the chosen areas marked."""
    names = estimates.population.names
    tidy = estimates.tidy(level).set_axis(names.index)
    table = tidy[["estimate", "conf_low", "conf_high"]].assign(name=names)
    table["sampled"] = tidy["respondents"] > 0 if "respondents" in tidy else True
    table["chosen"] = names.index.isin([estimates.population.find(area) for area in areas])
    table = table.sort_values("estimate", kind="stable").assign(rank=np.arange(1, len(table) + 1))
    named = len(table) <= MOST_NAMED
    kinds = [
        ("No respondents", plots.GREY, ~table["sampled"] & ~table["chosen"]),
        (
            "Has respondents" if "respondents" in tidy else "Area",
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


def validation(areas: pd.DataFrame, event: str, level: float, caveats: Sequence[str]) -> plots.Plot:
    with plots.styled():
        figure = plots.new_figure(4.8, caveats)
        axes, noise = (
            figure.subplots(),
            np.sqrt(areas["observed"] * (1 - areas["observed"]) / areas["size"]),
        )
        axes.axline((0.5, 0.5), slope=1, color=plots.GREY, linewidth=0.8, linestyle=":")
        axes.hlines(
            areas["observed"],
            areas["conf_low"],
            areas["conf_high"],
            plots.BLUE,
            alpha=0.3,
            label=f"{level_text(level)} interval",
        )
        axes.vlines(
            areas["estimate"],
            areas["observed"] - noise,
            areas["observed"] + noise,
            plots.ORANGE,
            alpha=0.5,
            label="The sample's standard error",
        )
        axes.plot(areas["estimate"], areas["observed"], "o", color=plots.INK, markersize=3.5)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set(
            xlabel="Estimate without the area's respondents",
            ylabel="Share among its respondents",
            title=textwrap.shorten(event, 100),
        )
        figure.legend(loc="outside lower center", ncols=2)
    return figure
