"""Charts of an outcome's levels: a panel for each, or their shares piled up."""

import math
import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from survey_stats.display import charts, plots

Panels = Mapping[str, Mapping[str, pd.DataFrame]]
"""Each panel's series, whose ``estimate`` is drawn against its index."""


def _grid(
    panels: Collection[str],
    *,
    columns: int,
    x_label: str,
    title: str,
    caveats: Sequence[str],
    one_scale: bool = True,
) -> tuple[plots.Plot, list[Axes]]:
    """Titled axes, by default on one vertical scale."""
    lines = math.ceil(len(panels) / columns)
    figure = plots.new_figure(1.7 + 2.1 * lines, caveats)
    body = figure.add_subfigure(figure.add_gridspec()[0])
    body.suptitle(textwrap.fill(title, 100), fontsize="medium")
    found: list[Axes] = []
    for i, name in enumerate(panels):
        shared = found[0] if found and one_scale else None
        axes = body.add_subplot(lines, columns, i + 1, sharey=shared)
        axes.set_title(textwrap.fill(name, 96 // columns, max_lines=4), fontsize="small")
        axes.tick_params(labelleft=i % columns == 0 or not one_scale)
        if i + columns >= len(panels):
            axes.set_xlabel(textwrap.fill(x_label, 90 // columns))
        found.append(axes)
    return figure, found


def panels_of_curves(
    panels: Panels, *, x_label: str, title: str, caveats: Sequence[str], scale: charts.Scale
) -> plots.Plot:
    columns = 2 if len(panels) in (2, 4) else min(len(panels), 3)
    with plots.styled():
        figure, grid = _grid(panels, columns=columns, x_label=x_label, title=title, caveats=caveats)
        for axes, series in zip(grid, panels.values(), strict=True):
            handles = charts.draw_curves(axes, series, scale=scale, room=84 // columns)
        charts.add_legend(figure, handles, list(series))
    return figure


def stacks(panels: Panels, *, x_label: str, title: str, caveats: Sequence[str]) -> plots.Plot:
    """Areas along numbers, or a bar at each name, from dark to light."""
    columns = min(len(panels), 2)
    with plots.styled():
        figure, grid = _grid(panels, columns=columns, x_label=x_label, title=title, caveats=caveats)
        for axes, series in zip(grid, panels.values(), strict=True):
            shares = pd.DataFrame({name: part["estimate"] for name, part in series.items()})
            colours = colormaps["viridis"](np.linspace(0.1, 0.95, len(series)))
            edges: dict[str, Any] = {"edgecolor": "white", "linewidth": 0.5}
            handles: Sequence[object]
            if pd.api.types.is_numeric_dtype(shares.index):
                shares = shares.sort_index()
                handles = axes.stackplot(shares.index, shares.T, colors=colours, **edges)
                axes.margins(x=0)
            else:
                bottoms = shares.cumsum(axis=1) - shares
                handles = [
                    axes.bar(range(len(shares)), shares[x], 0.7, bottoms[x], color=colour, **edges)
                    for x, colour in zip(shares, colours, strict=True)
                ]
                charts.name_positions(axes, list(shares.index), 84 // columns)
            axes.set_ylim(0, 1)
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        charts.add_legend(figure, handles, list(series))
    return figure


def calibration(
    panels: Mapping[str, pd.DataFrame],
    *,
    noun: str,
    title: str,
    caveats: Sequence[str],
    is_share: bool,
) -> plots.Plot:
    """Each group's observed ``estimate`` against what was ``predicted``, and the diagonal."""
    columns = 2 if len(panels) in (2, 4) else min(len(panels), 3)
    with plots.styled():
        figure, grid = _grid(
            panels,
            columns=columns,
            x_label=f"Predicted {noun}",
            title=title,
            caveats=caveats,
            one_scale=False,
        )
        if len(panels) == 1:
            figure.set_figheight(figure.get_figheight() + 1.2)
        for axes, groups in zip(grid, panels.values(), strict=True):
            x = groups["predicted"]
            axes.vlines(x, groups["conf_low"], groups["conf_high"], plots.BLUE, linewidth=1.2)
            axes.plot(x, groups["estimate"], "o", color=plots.BLUE, markersize=4)
            axes.axline((x.min(), x.min()), slope=1, color=plots.GREY, linestyle=":")
            ends = [*axes.get_xlim(), *axes.get_ylim()]
            axes.set(xlim=(min(ends), max(ends)), ylim=(min(ends), max(ends)))
            axes.locator_params(nbins=5 if columns == 3 else 7, steps=[1, 2, 5, 10])
            if is_share:
                axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
                axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.grid()
        for axes in grid[::columns]:
            axes.set_ylabel("Observed share" if is_share else "Observed mean")
    return figure
