"""Figures of the areas' estimates."""

import textwrap
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from survey_stats.core import limits
from survey_stats.core.arrays import Floats
from survey_stats.display import charts, plots
from survey_stats.display.canvas import Ax, drawing
from survey_stats.estimation.uncertainty import summarise_draws
from survey_stats.models.units import Unit
from survey_stats.population.area_draws import AreaDraws
from survey_stats.population.printing import capitalised, in_full, interval_heading

MOST_NAMED = 70
OWN_FIGURE: dict[str, Any] = {"marker": "^", "color": plots.INK, "linestyle": "", "clip_on": False}


def format_axis(axis: Axis, unit: Unit, ticks: int = 6) -> None:
    """Percentages for a share, and numbers in full for a mean."""
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    if unit.is_share:
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    else:
        axis.set_major_formatter(lambda value, _: in_full(value, figures=10).replace("-", "−"))


def _estimate_axis(axes: Axes, estimates: AreaDraws) -> None:
    format_axis(axes.xaxis, estimates.unit)
    label = f"{capitalised(estimates.unit.average)}: {estimates.event}"
    axes.set_xlabel(textwrap.shorten(label, 100))
    axes.grid(axis="x")


def _kernel_density(draws: Floats, at: Floats) -> Floats:
    """With a normal kernel, and Scott's bandwidth."""
    bandwidth = draws.std(ddof=1) * len(draws) ** -0.2
    distances = np.subtract.outer(at, draws) / bandwidth
    return np.asarray(np.exp(-(distances**2) / 2).mean(axis=-1) / (bandwidth * np.sqrt(2 * np.pi)))


def density(
    axes: Axes,
    draws: Floats,
    *,
    bounds: tuple[float, float],
    colour: str,
    level: float | None,
    dash: str = "-",
) -> None:
    """The curve and its mean, and with a level its interval shaded."""
    if not draws.std() > 1e-9 * np.abs(draws).max():
        return
    curve = partial(_kernel_density, draws)
    margin = 0.4 * draws.std(ddof=1)
    start, end = np.clip([draws.min() - margin, draws.max() + margin], *bounds)
    grid = np.linspace(start, end, 200)
    axes.plot(grid, curve(grid), dash, color=colour, linewidth=1.2)
    axes.vlines(draws.mean(), 0, curve(draws.mean()), color=colour, linewidth=1)
    if level:
        low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
        inside = np.linspace(low, high, 200)
        axes.fill_between(inside, curve(inside), color=colour, alpha=0.25, linewidth=0)


def _panel_title(name: str, draws: Floats, unit: Unit, level: float) -> str:
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    ends = f"{interval_heading(level)} {unit.interval_text(low, high)}"
    return f"{textwrap.shorten(name, 55)}: {unit.text(draws.mean())} ({ends})"


def distributions(
    estimates: AreaDraws, areas: Sequence[object], level: float = 0.95, *, ax: Ax = None
) -> Figure:
    """Each chosen area's draws as a density, under any scenarios', with the survey's own figure."""
    positions = estimates.positions(areas)
    limits.POINTS_NAMED.check(len(positions), "This figure")
    scenarios = estimates.method.scenarios
    styles = list(zip(scenarios, cycle(plots.SERIES), cycle(plots.DASHES), strict=False))
    legend = []
    if len(scenarios) > 1:
        legend = [
            Line2D([], [], color=colour, linestyle=dash, label=textwrap.shorten(name, 40))
            for name, colour, dash in styles
        ]
    draws = [estimates.means(k)[positions] for k in range(len(scenarios))]
    names = estimates.population.names.iloc[positions]
    direct = estimates.direct.iloc[positions]
    with drawing(0.9 + 1.15 * len(positions), estimates.caveats, ax) as canvas:
        panels = canvas.panels(len(positions), share="x")
        for i, axes in enumerate(panels):
            for k, (_, colour, dash) in enumerate(styles):
                shaded = level if k == 0 else None
                density(
                    axes,
                    draws[k][i],
                    bounds=estimates.bounds,
                    colour=colour,
                    level=shaded,
                    dash=dash,
                )
            axes.plot(direct.iloc[i], 0, **OWN_FIGURE)
            axes.set_title(_panel_title(str(names.iloc[i]), draws[0][i], estimates.unit, level))
            axes.set(yticks=[], ylim=(0, None))
            axes.grid(axis="x")
        _estimate_axis(panels[-1], estimates)
        if direct.notna().any():
            legend.append(Line2D([], [], label="The survey's own figure", **OWN_FIGURE))
        if legend:
            charts.add_labelled(canvas, legend, columns=min(len(legend), 4))
    return canvas.figure


def _margin_labels(axes: Axes, marked: pd.DataFrame, count: int) -> None:
    """Name the chosen areas beside the plot, moved apart where their ranks are close."""
    gap = count / max(28, len(marked))
    heights = marked["rank"].to_numpy(dtype=float)
    steps = gap * np.arange(len(heights))
    starts = np.maximum.accumulate(heights - steps)
    heights = np.minimum(starts, count - gap * len(heights)) + steps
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
    estimates: AreaDraws, areas: Sequence[object] = (), level: float = 0.95, *, ax: Ax = None
) -> Figure:
    """Every area's mean and interval, lowest first, with the chosen areas marked."""
    names = estimates.population.names
    respondents = estimates.respondents
    table = summarise_draws(estimates.means().T, level).assign(name=names.to_numpy())
    table["sampled"] = True if respondents is None else respondents > 0
    table["chosen"] = names.index.isin([estimates.population.find(area) for area in areas])
    table = table.sort_values("estimate", kind="stable").assign(rank=np.arange(1, len(table) + 1))
    named = len(table) <= MOST_NAMED
    sampled_label = "Area" if respondents is None else "Has respondents"
    kinds = [
        ("No respondents", plots.GREY, ~table["sampled"] & ~table["chosen"]),
        (sampled_label, plots.BLUE, table["sampled"] & ~table["chosen"]),
        ("Chosen", plots.ORANGE, table["chosen"]),
    ]
    with drawing(1.2 + 0.2 * len(table) if named else 6.5, estimates.caveats, ax) as canvas:
        axes = canvas.axes()
        legend = []
        for label, colour, rows in kinds:
            part = table[rows]
            bold = named or label == "Chosen"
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
        _estimate_axis(axes, estimates)
        charts.add_labelled(canvas, legend, columns=len(legend))
    return canvas.figure


def validation(
    areas: pd.DataFrame,
    *,
    event: str,
    unit: Unit,
    level: float,
    caveats: Sequence[str],
    ax: Ax = None,
) -> Figure:
    """Left-out areas' estimates against their respondents' figures."""
    noise = np.sqrt(areas["variance"] / areas["size"])
    # The line's anchor is kept in view.
    anchor = 0.5 if unit.is_share or areas.empty else areas["estimate"].mean()
    with drawing(4.8, caveats, ax) as canvas:
        axes = canvas.axes()
        axes.axline((anchor, anchor), slope=1, color=plots.GREY, linewidth=0.8, linestyle=":")
        axes.hlines(
            areas["observed"],
            areas["conf_low"],
            areas["conf_high"],
            plots.BLUE,
            alpha=0.3,
            label=interval_heading(level),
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
            format_axis(axis, unit)
        axes.set(
            xlabel="Estimate without the area's respondents",
            ylabel=f"{capitalised(unit.average)} among its respondents",
            title=textwrap.shorten(event, 100),
        )
        canvas.legend(columns=2)
    return canvas.figure
