"""The Monte Carlo of Jiang, Chen, Yang, Ji, Dong and Ji (2023), for replication.

It draws residents from independent margins and takes the model as exact. Its spread is that of the
simulation alone, and shrinks to nothing with more residents.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames, limits, seeds
from survey_stats.core.answers import answer_key, listed, yes_no
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, PopulationError, check_choice, check_level
from survey_stats.core.provenance import noted
from survey_stats.display.cells import interval, level_text, percent
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.estimation.fit import Fit
from survey_stats.models.specification import Specification
from survey_stats.multilevel.place_terms import Waves
from survey_stats.population import matching, subpopulation
from survey_stats.population.modelled import Modelled, choose
from survey_stats.population.plan import check_arguments
from survey_stats.population.population import Population
from survey_stats.population.scenarios import ShareTarget, read_targets
from survey_stats.population.supply import Margins, Supply

Normal = str | Sequence[str] | Mapping[str, Sequence[float]] | None
_STEPS = 80


@dataclass(frozen=True, repr=False, eq=False)
class MonteCarlo(Publishable):
    """The result of `monte_carlo`."""

    population: Population
    event: str
    caveats: tuple[str, ...]
    note: str
    replicates: pd.DataFrame
    """One row per replicate and one column per area."""

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row per area: the mean ``estimate``, and ``spread_low`` and ``spread_high``."""
        check_level(level)
        low, high = np.quantile(self.replicates, [(1 - level) / 2, (1 + level) / 2], axis=0)
        table = pd.DataFrame(
            {"estimate": self.replicates.mean(), "spread_low": low, "spread_high": high}
        ).reset_index()
        return noted(table, self.caveats)

    def summary(self, level: float = 0.95) -> Table:
        rows = (
            Row(
                (
                    name,
                    percent(row.estimate),
                    interval(percent(row.spread_low), percent(row.spread_high), "{} to {}"),
                )
            )
            for name, row in zip(self.population.names, self.tidy(level).itertuples(), strict=True)
        )
        warning = (
            "The spread is simulation noise alone. It leaves out the model's uncertainty and the "
            "differences between places, and is not a confidence interval."
        )
        header = ("Area", "Mean", f"{level_text(level)} simulation spread")
        return Table(
            f"Simulated residents: {self.event}",
            header,
            tuple(rows),
            self.caveats,
            (self.note, warning),
        )


def _with(margins: Margins, cells: pd.DataFrame, shares: Floats) -> Margins:
    """With one variable's margin added or replaced."""
    [name], kept = (
        cells.columns,
        [k for k, own in enumerate(margins.cells) if cells.columns[0] not in own],
    )
    if any(name in own and own.shape[1] > 1 for own in margins.cells):
        raise PopulationError(
            f"{name!r} is given jointly with other variables, so its margin cannot be replaced."
        )
    shares = np.broadcast_to(shares, (len(margins.areas), len(cells)))
    return replace(
        margins,
        cells=[*(margins.cells[k] for k in kept), cells],
        shares=[*(margins.shares[k] for k in kept), shares],
    )


def _own(margins: Margins, name: str) -> tuple[pd.Series, Floats]:
    k = next(k for k, cells in enumerate(margins.cells) if name in cells)
    return margins.cells[k][name], margins.shares[k]


def _as_normal(
    margins: Margins, spec: Specification, name: str, moments: Sequence[float] | None
) -> Margins:
    """In 80 steps over the survey's range, with the tails at its ends."""
    check_choice(
        "normal", name, [x for x, v in spec.variables.items() if v.span and x not in margins.areas]
    )
    if moments is None:
        points, shares = _own(margins, name)
        x = spec.variables[name].conform(points)
        mean = (shares @ x)[:, None]
        sd = np.sqrt(np.sum(shares * (x - mean) ** 2, axis=1, keepdims=True)) + 1e-9
    elif len(listed(moments)) == 2 and all(isinstance(x, Real) for x in moments) and moments[1] > 0:
        mean, sd = (np.full((1, 1), float(x)) for x in moments)
    else:
        raise OptionError(
            f"A normal margin is a mean and an SD, as in {{{name!r}: (45, 17)}}; got {moments!r}."
        )
    low, high = spec.variables[name].span or (0, 1)
    grid = np.linspace(low, high, _STEPS)
    below = special.ndtr(((grid[1:] + grid[:-1]) / 2 - mean) / sd)
    return _with(margins, pd.DataFrame({name: grid}), np.diff(below, prepend=0, append=1, axis=1))


def _at_share(margins: Margins, target: ShareTarget) -> Margins:
    levels, shares = _own(margins, target.variable)
    ours, theirs = yes_no(levels), yes_no([target.level])
    if ours and theirs:
        chosen = np.isin(ours, theirs)
    else:
        chosen = np.isin(list(map(answer_key, levels)), [answer_key(target.level)])
    if chosen.sum() != 1 or len(chosen) < 2:
        raise OptionError(f"{target.variable!r} needs the level {target.level!r}, and another.")
    wanted = (target.amounts + target.is_shift * shares[:, chosen][:, 0]).clip(0, 1)[:, None]
    others = (shares + 1e-12) * ~chosen
    return _with(
        margins,
        levels.to_frame(),
        wanted * chosen + (1 - wanted) * others / others.sum(axis=1, keepdims=True),
    )


def residents_of(
    spec: Specification,
    population: Population,
    normal: Normal = None,
    shares: Mapping[str, object] | None = None,
    modelled: Sequence[str] = (),
) -> tuple[Population, Supply]:
    """Independent margins, with the survey's overall rates for what the population lacks."""
    if spec.groups:
        raise OptionError(
            "This Monte Carlo has no place effects, so it takes a fit without group terms."
        )
    population = subpopulation.restricted(
        population.respelt(spec.settable), spec.sample, spec.settable
    )
    waves = Waves.of(spec.sample.data, None)
    time = waves.column if waves and waves.column in spec.variables else None
    normals = normal if isinstance(normal, Mapping) else dict.fromkeys(listed(normal or []))
    known = {*population.variables, *population.areas.columns}
    lacking = choose(
        spec,
        population,
        [
            name
            for name in (*normals, *(shares or ()), *listed(modelled))
            if name in spec.variables and name not in known
        ],
        time,
    )
    margins = Margins.of(population, spec.variables)
    matching.check_variables(spec.variables, margins.areas, margins.inhabited())
    for one in (Modelled.of(name, spec) for name in lacking):
        margins = _with(
            margins,
            one.axis,
            np.bincount(one.codes, spec.sample.weights) / spec.sample.weights.sum(),
        )
    if waves and time:
        column = spec.sample.data[time]
        last = column[frames.as_answers(column) == waves.levels[-1]]
        margins = _with(margins, last[:1].to_frame().reset_index(drop=True), np.ones(1))
    for name, moments in normals.items():
        margins = _as_normal(margins, spec, name, moments)
    for target in read_targets(shares, None, spec, population):
        margins = _at_share(margins, target)
    return population, margins.crossed(None)


def monte_carlo(
    fit: Fit,
    population: Population,
    *,
    outcome: str | None = None,
    residents: int = 1000,
    replicates: int = 1000,
    cut: float | None = 0.5,
    normal: Normal = None,
    shares: Mapping[str, object] | None = None,
    modelled: Sequence[str] = (),
    seed: int = seeds.DEFAULT_SEED,
) -> MonteCarlo:
    """Simulate residents, as the county paper does. For intervals that cover, use `simulate`.

    Parameters
    ----------
    cut
        A resident counts if their probability is above this. None averages the probabilities.
    normal
        Numbers to draw from a normal distribution: names, for each area's own mean and SD; or a
        dict such as ``{"age": (45, 17)}``.
    shares
        Rates such as ``{"informed": 0.43}``. Other predictors that the population lacks keep the
        survey's.
    modelled
        As for `simulate`.

    Examples
    --------
    >>> import survey_stats as ss
    >>> example = ss.examples.preparedness()
    >>> counties = ss.Population.from_margins(example.margins, area="fips").where(state="Florida")
    >>> fit = ss.logit("prepared ~ informed + income", example.survey)
    >>> list(monte_carlo(fit, counties, shares={"informed": 0.48}).tidy().columns[:4])
    ['fips', 'estimate', 'spread_low', 'spread_high']
    """
    for option, count in (("residents", residents), ("replicates", replicates)):
        limits.check_count(option, count, least=1)
    if cut is not None and not (isinstance(cut, Real) and 0 < cut < 1):
        raise OptionError(f"cut is a probability, such as 0.5, or None; got {cut!r}.")
    check_arguments(fit, population)
    quantity = fit.spec.quantity(outcome)
    population, supply = residents_of(
        fit.spec, population, normal=normal, shares=shares, modelled=modelled
    )
    found = {}
    limits.STORED.check(
        replicates * max(len(population), residents * (cut is None)), "This Monte Carlo"
    )
    predictor = fit._predictor(quantity, fit.uncertainty.typical()[:200], seed)
    for a, code in enumerate(population.names.index):
        if a == 0 or supply.areas.shape[1]:
            people = supply.cells.assign(**supply.areas.iloc[a])
            condition = predictor.condition(people)
            p, met = (
                predictor.values(people).mean(axis=0),
                1 if condition is None else condition.mean(axis=0),
            )
        weights, rng = (
            supply.weights(slice(a, a + 1))[0] * met,
            seeds.stream(seed, "residents", answer_key(code)),
        )
        weights /= weights.sum()
        if cut is None:
            found[code] = rng.choice(p, (replicates, residents), p=weights).mean(axis=1)
        else:  # Residents are independent, so their count is binomial.
            found[code] = (
                rng.binomial(residents, min(weights @ (p > cut), 1), replicates) / residents
            )
    rule = (
        "their probabilities averaged"
        if cut is None
        else f"counted if their probability is above {cut:g}"
    )
    caveats = population.caveats_with(fit)
    table = pd.DataFrame(found).rename_axis(columns=population.area)
    return MonteCarlo(
        population,
        quantity.label,
        caveats,
        f"{replicates:,} sets of {residents:,} residents, {rule}.",
        table,
    )
