"""The change that is made to each variable, and the scenarios whose differences give its effect."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from survey_stats.core import frames
from survey_stats.core.answers import listed
from survey_stats.core.errors import OptionError, suggestion
from survey_stats.formula.usage import usage
from survey_stats.inference.averages import value_text
from survey_stats.inference.grid import Grid, as_fitted
from survey_stats.models.lines import Line
from survey_stats.models.question import Scenario, Setting

Variables = str | Sequence[str] | Mapping[str, Any] | None
PARTS = ("direct", "indirect", "total")


@dataclass(frozen=True)
class Contrast:
    """A variable going from one value to another, or moving from wherever it is."""

    variable: str
    name: str
    line: Line
    ends: tuple[Any, Any]
    discrete: bool = False
    per: float = 1.0
    """What the difference is divided by."""

    def _settings(self, base: Setting) -> list[Setting]:
        if self.discrete:
            return [base.fixing({self.variable: end}) for end in self.ends]
        return [base.moving(self.variable, end) if end else base for end in self.ends]

    def terms(self, grid: Grid, base: Setting, part: str) -> list[tuple[float, Scenario]]:
        """The effect as a sum of multiples of scenarios' shares.

        The direct part changes the variable in the outcome's equation and the indirect part in the
        treatment's. Each is the mean of going first and going second, so they add to the total.
        """
        (low, high), fit = self._settings(base), grid.fit
        total: list[tuple[float, Scenario]] = [(1 / self.per, (high,)), (-1 / self.per, (low,))]
        if part == "total" or fit.treatment is None:
            return total
        moved = fit.treatment.equation if part == "indirect" else 1 - fit.treatment.equation
        if self.variable not in fit.model_matrices[moved].variables:
            return []
        if self.variable not in fit.model_matrices[1 - moved].variables:
            return total
        ahead, behind = ((high, low), (low, high))[:: 1 - 2 * moved]
        terms = [*total, (1 / self.per, ahead), (-1 / self.per, behind)]
        return [(multiple / 2, scenario) for multiple, scenario in terms]


def _contrasts(grid: Grid, name: str, change: object) -> Iterator[Contrast]:
    fit = grid.fit
    label, use = (
        fit.sample.provenance.label(name),
        usage(name, fit.model_matrices, fit.sample.data, not fit.smooth),
    )
    if change is None and use.kind == "smooth":
        line = Line(name, label=label, names=(name,))
        yield Contrast(name, "dy/dx", line, (-use.step, use.step), per=2 * use.step)
    elif len(listed(change)) > 1 or (change is None and use.kind == "levels"):
        examples = use.examples if change is None else as_fitted(fit, name, change)
        levels = use.levels if change is None else [value_text(x) for x in examples]
        if len(levels) < 2:
            raise OptionError(f"Give two different values of {name!r}; got {change!r}.")
        for level, example in zip(levels[1:], examples[1:], strict=True):
            line = Line(name, level, levels[0], label, (name,))
            if len(levels) == len(use.levels) == 2:
                line = Line.contrast(name, level, levels[0], label, (name,))
            line = replace(line, rare=any(grid.is_rare(name, x) for x in (examples[0], example)))
            yield Contrast(name, f"{level} vs {levels[0]}", line, (examples[0], example), True)
    else:
        amount, text = _amount(grid, name, 1 if change is None else change, use.kind != "levels")
        line = Line(f"{name} {text}", label=f"{label} ({text})", names=(name,))
        yield Contrast(name, text, line, (0, amount))


def _amount(grid: Grid, name: str, change: Any, is_number: bool) -> tuple[float, str]:
    if is_number and isinstance(change, str) and change == "sd":
        x, weights = frames.as_floats(grid.fit.sample.data[name]), grid.fit.sample.weights
        return math.sqrt(np.cov(x, aweights=weights, ddof=0) * len(x) / (len(x) - 1)), "+1 SD"
    if is_number and isinstance(change, Real) and change and math.isfinite(change):
        return float(change), "+" * (float(change) > 0) + value_text(change)
    forms = 'an amount, "sd", or ' * is_number + "a list of two or more values, the reference first"
    raise OptionError(f"The change in {name!r} is {forms}; got {change!r}.")


def _default_variables(grid: Grid) -> list[str]:
    """Those that can move the event, in the order written, with a treatment first."""
    fit = grid.fit
    cause = [fit.treatment.column] if fit.treatment else []
    if grid.reading == "observed":
        return cause
    model_matrices = fit.designs_behind(
        grid.outcome, grid.reading == "model" and not {*cause} & {*grid.at}
    )
    names = list(
        dict.fromkeys(name for model_matrix in model_matrices for name in model_matrix.variables)
    )
    if grid.reading == "model" and fit.involves_treatment(grid.outcome):
        names = [name for name in names if name not in cause]
    held = [name for name in grid.at if name in names]
    held = [
        name for name in held if usage(name, fit.model_matrices, fit.sample.data).kind == "levels"
    ]
    return sorted((name for name in names if name not in held), key=lambda name: name not in cause)


def read_contrasts(grid: Grid, variables: Variables) -> list[Contrast]:
    fit = grid.fit
    if variables is None:
        variables = _default_variables(grid)
    if not all(isinstance(name, str) for name in listed(variables)):
        raise OptionError(f"variables= takes names, or a dict of changes; got {variables!r}.")
    changes = variables if isinstance(variables, Mapping) else dict.fromkeys(listed(variables))
    if not changes:
        raise OptionError("There is no variable left whose effect could be taken.")
    known = [name for model_matrix in fit.model_matrices for name in model_matrix.variables]
    for name in changes:
        if name not in known:
            raise OptionError(
                f"Effects are of the model's raw variables, and {name!r} is not one. "
                + suggestion(name, dict.fromkeys(known))
            )
        if fit.treatment and grid.reading == "observed" and name != fit.treatment.column:
            cause = fit.treatment.column
            raise OptionError(
                f"by={cause!r} gives the effect of {cause!r} on the treated and the untreated. For "
                f"that of {name!r}, which may change who is treated, use outcome='"
                f"{fit.outcomes[1 - fit.treatment.equation]} | {cause}'."
            )
    contrasts = [one for name, change in changes.items() for one in _contrasts(grid, name, change)]
    for name in (one.variable for one in contrasts if one.discrete and one.variable in grid.at):
        raise OptionError(
            f"The effect of {name!r} compares its values, so at= cannot also set it. Write "
            f"variables={{{name!r}: [from, to]}}."
        )
    return contrasts
