"""The sensitivity curve of a recursive model."""

from matplotlib.figure import Figure

from survey_stats.core.errors import OptionError
from survey_stats.display import plots
from survey_stats.display.cells import level_text
from survey_stats.inference.recursive import RecursiveDiagnostics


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
