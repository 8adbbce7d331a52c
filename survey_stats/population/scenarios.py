"""Shares that are fixed or changed: reading them, and finding their place among the cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.answers import answer_text, yes_no
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import OptionError, listing, suggestion
from survey_stats.formula import values
from survey_stats.models.specification import Specification
from survey_stats.population.population import Population

BASELINE = "Baseline"


@dataclass(frozen=True)
class Shift:
    amount: float
    level: object = None


def shift(amount: float, level: object = None) -> Shift:
    """In a scenario, a change in a variable's share of yes, or of a named level.

    Parameters
    ----------
    amount
        What is added to the share in every area, as 0.05 is for five points. It may be negative.
    level
        The level whose share changes, if the variable is not yes/no.

    Returns
    -------
    Shift
        For ``scenarios=`` or ``shares=`` in `simulate`.

    Examples
    --------
    >>> campaign = {"informed": shift(0.05)}  # five points more, and never above 100%
    >>> campaign["informed"].amount
    0.05
    """
    return Shift(amount, level)


@dataclass(frozen=True, kw_only=True)
class ShareTarget:
    """A share that one level of a predictor is to reach, or to move by."""

    scenario: str
    variable: str
    level: str
    is_shift: bool
    amounts: Floats
    """One for each area."""

    @property
    def is_of_yes(self) -> bool:
        return yes_no([self.level]) == [1]

    def position_among(self, levels: Sequence[object]) -> int:
        """Of its level, or -1. A yes or a no may be written in another way."""
        ours = yes_no(levels)
        theirs = yes_no([self.level])
        if ours and theirs:
            return values.positions(ours, theirs)[0]
        return values.positions(levels, [self.level])[0]


def _level(name: str, level: object, spec: Specification) -> str:
    variable = spec.variables[name]
    levels = variable.levels or (("0", "1") if variable.span is None else ())
    if variable.span is not None and level is not None:
        return answer_text(level)
    coded = yes_no(levels) if len(levels) == 2 else None
    if coded and (wanted := yes_no([1 if level is None else level])):
        return levels[coded.index(wanted[0])]
    if level is None:
        raise OptionError(
            f"{name!r} is not yes/no, so say whose share changes, as in ss.shift(0.05, level=…) or "
            f'{{"level": …, "share": 0.3}}.'
        )
    if (place := values.positions(levels, [level])[0]) < 0:
        raise OptionError(f"{name!r} has no level {level!r}. {suggestion(level, levels)}")
    return levels[place]


def _in_each_area(amount: object, population: Population) -> Floats:
    """From a number or the name of an attribute; NaN from anything else."""
    areas = population.areas
    if isinstance(amount, str) and amount in areas.columns and frames.is_numeric(areas[amount]):
        return frames.as_floats(areas[amount])
    return np.full(len(population), amount if isinstance(amount, Real) else np.nan, float)


def _target(
    scenario: str, name: str, given: Any, *, spec: Specification, population: Population
) -> ShareTarget:
    if name in spec.endogenous:
        raise OptionError(
            f"{name!r} is an outcome of the model. A scenario changes its causes; ss.effects gives "
            "its own effect."
        )
    if name not in spec.variables:
        raise OptionError(f"The model does not use {name!r}. {suggestion(name, spec.variables)}")
    if name in population.areas.columns:
        raise OptionError(f"{name!r} describes whole areas, so it has no share within one.")
    if isinstance(given, Shift):
        given = {"shift": given.amount, "level": given.level}
    elif not isinstance(given, Mapping):
        given = {"share": given}
    kinds = given.keys() - {"level"}
    if kinds not in ({"share"}, {"shift"}):
        raise OptionError(
            f"For {name!r}, give a share or a shift, and perhaps a level; got {listing(given)}."
        )
    [kind] = kinds
    amount = given[kind]
    amounts = _in_each_area(amount, population)
    lowest = -1 if kind == "shift" else 0
    if not np.all((lowest <= amounts) & (amounts <= 1)):
        raise OptionError(
            f"The {kind} of {name!r} must be from {lowest} to 1, as 0.05 is for 5%, or name "
            f"an attribute that is; got {amount!r}."
        )
    return ShareTarget(
        scenario=scenario,
        variable=name,
        level=_level(name, given.get("level"), spec),
        is_shift=kind == "shift",
        amounts=amounts,
    )


def read_targets(
    shares: Mapping[str, Any] | None,
    scenarios: Mapping[str, Any] | None,
    spec: Specification,
    population: Population,
) -> list[ShareTarget]:
    example = (
        'scenarios= is like {"Campaign": {"informed": ss.shift(0.05)}}, and shares= like '
        '{"informed": 0.43}.'
    )
    shares = shares or {}
    scenarios = scenarios or {}
    if not isinstance(scenarios, Mapping) or not isinstance(shares, Mapping):
        raise OptionError(example)
    if not all(isinstance(x, Mapping) and x for x in scenarios.values()):
        raise OptionError(example)
    if BASELINE in scenarios:
        raise OptionError(
            f"{BASELINE!r} is the name of the estimate without any scenario. Choose another."
        )
    limits.POLICIES.check(len(scenarios), "This simulation")
    return [
        _target(str(scenario), name, given, spec=spec, population=population)
        for scenario, changes in {BASELINE: shares, **scenarios}.items()
        for name, given in changes.items()
    ]


def layout_of(
    targets: Sequence[ShareTarget], names: Sequence[str], axes: Sequence[pd.DataFrame]
) -> Ints:
    """Each target's row of `scenario_kernel.Tilts`."""
    rows = []
    for target in targets:
        k = next(k for k, axis in enumerate(axes) if target.variable in axis)
        levels = axes[k][target.variable].tolist()
        place = target.position_among(levels)
        if place < 0 or len(levels) < 2:
            raise OptionError(
                f"To change the share of {target.level!r}, {target.variable!r} needs that level "
                f"and another, but it has {listing(levels)}."
            )
        stride = math.prod(map(len, axes[k + 1 :]))
        rows.append([names.index(target.scenario), len(levels), stride, place, target.is_shift])
    return np.array(rows, dtype=np.intp).reshape(-1, 5)
