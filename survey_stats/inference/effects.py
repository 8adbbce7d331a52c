"""Marginal effects: change a raw variable, predict again, and average the difference."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from survey_stats.core.errors import OptionError
from survey_stats.core.settings import settings
from survey_stats.display.cells import level_text
from survey_stats.display.table import Row, Table
from survey_stats.inference.averages import Averages, too_rare_to_draw
from survey_stats.inference.contrasts import PARTS, Contrast, Variables, read_contrasts
from survey_stats.inference.grid import At, By, Grid
from survey_stats.models.contract import Fit
from survey_stats.models.lines import Line, stubs
from survey_stats.models.question import Scenario

if TYPE_CHECKING:
    from survey_stats.display.plots import Plot

DISCRETE = "#"


@dataclass(frozen=True, repr=False, eq=False)
class Effects(Averages):
    """The result of `effects`."""

    contrasts: tuple[Contrast, ...] = field(kw_only=True)
    baseline: float | None = field(kw_only=True)
    """The event's probability before any change; None under ``at`` or ``by``."""

    @property
    def title(self) -> str:
        kind = "marginal effects at the means" if self.grid.at_means else "average marginal effects"
        kind = "Differences in " + kind if self.across else kind.capitalize()
        return f"{kind} on the probability of “{self.event}”"

    def sets(self) -> Iterator[tuple[str, dict[Contrast, int]]]:
        """Each part, setting and subgroup by name, with the row of each of its contrasts."""
        names = self.condition_names()
        if "part" in self.keys:
            both = zip(self.keys["part"].str.capitalize(), names, strict=True)
            names = ["; ".join(filter(None, pair)) for pair in both]
        contrasts = {(one.variable, one.name): one for one in self.contrasts}
        found: dict[str, dict[Contrast, int]] = {}
        shown = self.shown & ~self.rare
        keys = zip(self.keys["variable"], self.keys["contrast"], strict=True)
        for row, (name, key) in enumerate(zip(names, keys, strict=True)):
            if shown[row]:
                found.setdefault(name, {})[contrasts[key]] = row
        yield from found.items()

    def notes(self) -> list[str]:
        notes, cause = super().notes(), self.fit.treatment
        if self.rare.any():
            notes.append(f"Levels of at= that fewer than {settings.min_cell} have are not shown.")
        if not self.fit.smooth and "dy/dx" in set(self.keys["contrast"]):
            notes.append("Slopes are taken over up to half a standard deviation either way.")
        if cause and self.grid.reading != "stata":
            label = f"“{self.fit.sample.provenance.label(cause.column)}”"
            if cause.column in set(self.keys["variable"]):
                notes.append(f"The effect of {label} is its treatment effect.")
            if "part" in self.keys:
                notes.append(f"Indirect effects pass through {label}; direct effects do not.")
            elif self.grid.reading == "model" and cause.column not in self.grid.at:
                notes.append(f"Effects are total: they include what passes through {label}.")
        return notes

    def summary(self, digits: int = 4) -> Table:
        (header, cells), rows = self._cells(digits), []
        for name, found in self.sets():
            rows += [Row((name,), "panel")] * bool(name)
            own = {contrast.line: row for contrast, row in found.items()}
            for row, line in stubs([marked(one.line, one.discrete) for one in found]):
                rows.append(replace(row, cells=(*row.cells, *cells[own[line]])) if line else row)
        notes = [*mark_notes({one.discrete for one in self.contrasts}), *self.notes()]
        notes += self.fit.error_notes(derived=True)
        return Table(self.title, ("", *header), tuple(rows), self.caveats, tuple(notes))

    def plot(self) -> "Plot":
        """Each effect and its interval, with a colour for each part, setting and subgroup."""
        from survey_stats.display import charts

        ends = self.figures()[["estimate", "conf_low", "conf_high"]].to_numpy()
        rows = list(
            stubs([one.line for one in self.contrasts if not one.line.rare], reference=None)
        )
        if not rows:
            raise too_rare_to_draw()
        series = {}
        for name, found in self.sets():
            own = {contrast.line: tuple(ends[row]) for contrast, row in found.items()}
            series[name] = [own.get(line) if line else None for _, line in rows]
        axis = f"{self.title}, with {level_text(self.level)} intervals"
        return charts.intervals([row for row, _ in rows], series, axis, self.caveats)


def marked(line: Line, discrete: bool) -> Line:
    return replace(line, label=f"{line.label} {DISCRETE}") if discrete else line


def mark_notes(discrete: set[bool]) -> list[str]:
    note = f"{DISCRETE} A discrete change, from no to yes or from the reference level."
    others = " Other effects are per unit, or for the change shown." * (False in discrete)
    return [note + others] * (True in discrete)


def effects(
    fit: Fit,
    *,
    outcome: str | None = None,
    variables: Variables = None,
    at: At = None,
    by: By = None,
    at_means: bool = False,
    decompose: bool = False,
    level: float = 0.95,
    as_stata: bool = False,
) -> Effects:
    """Each variable's average effect on the event's probability, through all its terms.

    A number has a slope, a yes/no variable goes from no to yes, and each level of a factor is
    compared with the reference. Averages over a weighted fit are weighted.

    Parameters
    ----------
    outcome
        For a bivariate fit, the event: ``"b"``, ``"a & ~b"`` or ``"b | a"``.
    variables
        Some of the model's variables, or a dict of changes: an amount, ``"sd"``, or a list of
        values with the reference first.
    at
        Values to give everyone first, such as ``{"age": [30, 60]}``; or ``"means"``.
    by
        Columns whose subgroups are averaged apart. With a recursive model's treatment, the result
        is its effect on the untreated and on the treated.
    at_means
        Take the effects for one person with the mean of every variable that ``at`` does not set.
    decompose
        In a recursive model, add a column ``part``: direct, indirect and total.
    as_stata
        For a bivariate fit, answer as Stata's ``margins`` does, which ignores the recursion.

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey = pd.DataFrame({"told": [0] * 4 + [1] * 4, "ready": [0, 0, 0, 1, 0, 1, 1, 1]})
    >>> table = effects(ss.logit("ready ~ told", survey)).tidy()
    >>> table[["variable", "contrast", "estimate"]].round(6).to_dict("records")
    [{'variable': 'told', 'contrast': '1 vs 0', 'estimate': 0.5}]
    """
    grid = Grid.of(fit, outcome, at, by, at_means, as_stata)
    if decompose and (fit.treatment is None or grid.reading != "model"):
        raise OptionError(
            "decompose= needs a recursive bivariate probit, without as_stata= and without its "
            "treatment in by=."
        )
    if (
        decompose
        and fit.treatment
        and fit.event(outcome).removeprefix("not ") == fit.event(fit.treatment.column)
    ):
        raise OptionError(
            f"Effects on {fit.treatment.column!r} are all direct. Leave decompose out."
        )
    contrasts, parts = read_contrasts(grid, variables), PARTS if decompose else PARTS[-1:]
    sums = [one.terms(grid, s, part) for one in contrasts for part in parts for s in grid.settings]
    plain: Scenario = (grid.settings[0],)
    scenarios = list(dict.fromkeys([plain, *(s for terms in sums for _, s in terms)]))
    shares = dict(zip(scenarios, grid.ask(scenarios).swapaxes(0, 1), strict=True))
    zero = np.zeros_like(shares[plain])
    realised = np.hstack([sum((k * shares[s] for k, s in terms), zero) for terms in sums])

    # What is left of equal shares is rounding, and must not be tested.
    scales = np.repeat([max((abs(k) for k, _ in terms), default=0) for terms in sums], len(grid.by))
    realised[:, np.abs(realised).max(axis=0) < 1e-14 * scales] = 0

    names = [(one.variable, one.name, part) for one in contrasts for part in parts]
    keys = pd.DataFrame(names, columns=["variable", "contrast", "part"]).iloc[:, : 2 + decompose]
    baseline = fit.uncertainty.summarise(shares[plain])["estimate"][0]
    return Effects(
        grid,
        level,
        keys.join(grid.keys, how="cross"),
        realised,
        np.tile(grid.respondents, len(names)),
        np.tile(grid.fewest, len(names)),
        contrasts=tuple(contrasts),
        baseline=None if grid.keys.shape[1] else float(baseline),
    )
