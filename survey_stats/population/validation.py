"""Leaving whole areas out of the survey, and seeing how well they are estimated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from survey_stats.core import limits, parallel, seeds
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import DataError, OptionError, SurveyStatsError, check_level, listing
from survey_stats.core.provenance import noted
from survey_stats.display.cells import fixed, level_text, percent
from survey_stats.display.table import Publishable, Row, Table
from survey_stats.models.binary import logit
from survey_stats.models.contract import Fit
from survey_stats.population.monte_carlo import monte_carlo
from survey_stats.population.places import Places
from survey_stats.population.population import Population
from survey_stats.population.simulation import Plan, survey_figures

if TYPE_CHECKING:
    from survey_stats.display.plots import Plot

METHODS = {
    "model": "This model",
    "national": "The national mean",
    "paper": "Demographics and national rates",
}


def held_out_position(draws: Floats, observed: Floats, size: Floats) -> Floats:
    """Where each observed share lies in the distribution of a sample of its size, from 0 to 1.

    The draws are areas by draws. A tie counts as half.
    """
    n = np.maximum(size.round(), 1)[:, None]
    count = (observed[:, None] * n).round()
    return np.asarray(
        np.mean(stats.binom.cdf(count, n, draws) - stats.binom.pmf(count, n, draws) / 2, axis=1)
    )


def _paper(fit: Fit, population: Population, outcome: str | None, seed: int) -> Floats:
    """The county paper's method on a logit of the same variables. Its probabilities are not cut."""
    names = [
        name
        for name in fit.variables
        if name in population.variables or name not in population.areas
    ]
    data = fit.sample.data[names].assign(_event=fit.happened(outcome), _weight=fit.sample.weights)
    terms = " + ".join(
        f"as.numeric(`{name}`)" if fit.variables[name].span else f"`{name}`" for name in names
    )
    plain = logit(f"`_event` ~ {terms or 1}", data, weights="_weight", penalty="firth")
    return (
        monte_carlo(
            plain,
            population,
            cut=None,
            replicates=200,
            seed=seed,
            modelled=[x for x in names if x not in population.variables],
        )
        .replicates.to_numpy()
        .T
    )


def _fold(
    fit: Fit,
    population: Population,
    area: Ints,
    options: Mapping[str, Any],
    draws: int,
    seed: int,
    left: Ints,
) -> dict[str, Floats]:
    """Each method's draws for some areas, from the survey without them."""
    chosen = np.zeros_like(population.chosen)
    chosen[np.flatnonzero(population.chosen)[left]] = True
    some, outcome = replace(population, chosen=chosen), options.get("outcome")
    try:
        refit = fit.refit(fit.sample.data[~np.isin(area, left)])
        shares = Plan.of(refit, some, **options).run(draws, seed).shares_in()
        y = refit.happened(outcome)
        mean = np.average(np.nan_to_num(y), weights=refit.sample.weights * ~np.isnan(y))
        return {
            "model": shares,
            "national": np.full((len(left), 1), mean),
            "paper": _paper(refit, some, outcome, seed),
        }
    except SurveyStatsError as problem:
        raise type(problem)(f"Without {listing(some.names, 3)}: {problem}") from None


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Publishable):
    """The result of `validate`."""

    event: str
    level: float
    caveats: tuple[str, ...]
    note: str
    _areas: pd.DataFrame
    model: str | None = None
    """Its name, where it is not the one that gave a report's estimates."""

    def areas(self) -> pd.DataFrame:
        """One row per ``method`` and left-out area."""
        return noted(self._areas, self.caveats)

    @property
    def _noise(self) -> pd.Series:
        """The sampling variance of each observed share."""
        table = self._areas
        return table["observed"] * (1 - table["observed"]) / (table["size"] - 1).clip(lower=1)

    def tidy(self) -> pd.DataFrame:
        """A row per ``method``: ``mae``, ``rmse``, ``rmse_net`` of noise, and ``coverage``."""
        table = self._areas
        error = table["estimate"] - table["observed"]
        parts = {
            "mae": error.abs(),
            "rmse": error**2,
            "rmse_net": error**2 - self._noise,
            "bias": error,
        }
        parts |= {"coverage": table["covered"], "width": table["conf_high"] - table["conf_low"]}
        means = pd.DataFrame(parts).groupby(table["method"], sort=False).mean()
        means[["rmse", "rmse_net"]] = np.sqrt(means[["rmse", "rmse_net"]].clip(lower=0))
        means = means.assign(areas=len(table) // len(means)).reset_index()
        return noted(means, self.caveats)

    def summary(self) -> Table:
        rows = [
            Row(
                (
                    (row.method == "model" and self.model) or METHODS[row.method],
                    fixed(100 * row.mae, 1),
                    fixed(100 * row.rmse_net, 1),
                    percent(row.coverage),
                )
            )
            for row in self.tidy().itertuples()
        ]
        rows.append(
            Row(
                (
                    "Noise in the areas' own figures",
                    fixed(100 * np.sqrt(2 / np.pi * self._noise).mean(), 1),
                ),
                "footer",
            )
        )
        header = (
            "",
            "Mean absolute error",
            "RMS error beyond the noise",
            f"{level_text(self.level)} intervals that cover",
        )
        notes = (
            self.note,
            "Errors are in points. Coverage allows for each left-out sample's own noise.",
            "The last method is that of Jiang and others (2023), with the spread of 1,000 "
            "simulated residents.",
        )
        return Table(
            f"Validation on left-out areas: {self.event}", header, tuple(rows), self.caveats, notes
        )

    def plot(self) -> "Plot":
        """Each left-out area's estimate against its own respondents' share."""
        from survey_stats.population import figures

        return figures.validation(
            self._areas.query("method == 'model'"), self.event, self.level, self.caveats
        )


def left_out_areas(
    fit: Fit, population: Population, least: int, folds: int | str, **options: Any
) -> tuple[Ints, pd.DataFrame, list[Ints]]:
    """Each row's area, the figures of those that are left out, and their folds."""
    limits.check_count("least", least, least=limits.FEWEST_SHOWN)
    if folds != "each":
        limits.check_count("folds", folds, least=2)
    if stray := options.keys() - {"outcome", "area_sd", "places", "rake", "modelled", "shares"}:
        raise OptionError(f"{listing(sorted(stray))} is not an option of validate.")
    places = Plan.of(fit, population, **options).places
    if places.own is None and population.area in fit.sample.data:
        places = Places.of(fit, population, options.get("outcome"), population.area, None)
    area, figures = places.area_of_row(), survey_figures(fit, options.get("outcome"), places)
    if area is None or figures is None:
        raise DataError(f"Validation needs the survey's own column {population.area!r}.")
    if len(large := figures[figures["respondents"] >= least]) < 2:
        raise DataError(
            f"{len(large)} of these areas have {least} respondents or more. Validation needs two; "
            "lower least=."
        )
    # Neighbours in the population's order, as within a state, go to different folds.
    count = len(large) if folds == "each" else min(int(folds), len(large))
    return area, large, [large.index.to_numpy()[k::count] for k in range(count)]


def validate(
    fit: Fit,
    population: Population,
    *,
    least: int = 30,
    folds: int | str = 10,
    draws: int = 1000,
    level: float = 0.95,
    seed: int = seeds.DEFAULT_SEED,
    progress: bool | None = None,
    **options: Any,
) -> Validation:
    """Estimate well-sampled areas without their respondents, and compare with what those said.

    Everything is made again without them: tuning, the raking seed, modelled predictors and the
    second stage.

    Parameters
    ----------
    least
        The fewest respondents that an area needs to be left out and scored.
    folds
        How many groups those areas are left out in; "each" leaves them out one at a time.
    **options
        Those of `simulate`, apart from ``scenarios`` and ``by``.

    Examples
    --------
    >>> import survey_stats as ss
    >>> example = ss.examples.preparedness()
    >>> fit = ss.logit("prepared ~ informed", ss.fips(example.survey, areas=example.margins))
    >>> counties = ss.Population.from_margins(example.margins, area="fips")
    >>> validate(fit, counties, folds=2).tidy()["method"].tolist()
    ['model', 'national', 'paper']
    """
    check_level(level)
    area, large, groups = left_out_areas(fit, population, least, folds, **options)
    results = list(
        parallel.map_fits(
            partial(_fold, fit, population, area, options, draws, seed),
            groups,
            "Validating",
            progress,
        )
    )
    own, names, parts = large.loc[np.concatenate(groups)], population.names, []
    for method in METHODS:
        shares = np.vstack([result[method] for result in results])
        low, high = np.quantile(shares, [(1 - level) / 2, (1 + level) / 2], axis=1)
        position = held_out_position(shares, own["share"].to_numpy(), own["size"].to_numpy())
        table = pd.DataFrame(
            {
                "method": method,
                population.area: names.index[own.index],
                "name": names.iloc[own.index].to_numpy(),
            },
            own.index,
        )
        table = table.join(own.rename(columns={"share": "observed"})).assign(
            estimate=shares.mean(axis=1)
        )
        if method != "national":
            table = table.assign(
                conf_low=low, conf_high=high, covered=1.0 * (abs(position - 0.5) <= level / 2)
            )
        parts.append(table.sort_index())
    caveats = population.caveats_with(fit)
    note = (
        f"The {len(own):,} areas with {least} or more respondents were left out in {len(groups)} "
        "groups, and everything was fitted again without them."
    )
    return Validation(
        fit.event(options.get("outcome")), level, caveats, note, pd.concat(parts, ignore_index=True)
    )
