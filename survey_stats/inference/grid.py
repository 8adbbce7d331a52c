"""``at=`` and ``by=``: the values that everyone is given, and the subgroups that are averaged."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.answers import listed
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import FormulaError, OptionError, listing
from survey_stats.core.settings import settings
from survey_stats.formula import values
from survey_stats.models.contract import Fit
from survey_stats.models.question import Question, Reading, Scenario, Setting
from survey_stats.models.rarity import level_counter

At = Mapping[str, Any] | str | None
By = str | Sequence[str] | None
_TAKEN = {"variable", "contrast", "part", "estimate", "std_error", "statistic", "p_value", "note"}
_TAKEN |= {"conf_low", "conf_high"}


def as_fitted(fit: Fit, name: str, given: object) -> list[object]:
    """The values in the fitted column's own terms, so that "yes" is "Yes" and "40" is 40."""
    wanted = listed(given)
    for value in wanted:
        fit.setting({name: value})
    wanted = [fit.coded(name, value) for value in wanted]
    if not wanted:
        raise OptionError(f"No values are given for {name!r}.")
    known = {
        name: v for model_matrix in fit.model_matrices for name, v in model_matrix.variables.items()
    }
    if name not in known:
        column = frames.as_answers(fit.sample.data[name])
        try:
            return [column.categories[values.existing(column.categories, x)] for x in wanted]
        except values.Unsuitable as problem:
            raise OptionError(f"In {name!r}: {problem}") from None
    if known[name].kind == "number" and "mean" in [x for x in wanted if isinstance(x, str)]:
        mean = np.average(frames.as_floats(fit.sample.data[name]), weights=fit.sample.weights)
        wanted = [mean if x == "mean" else x for x in wanted]
    conformed = known[name].conform(pd.Series(wanted, dtype=object, name=name))
    if known[name].kind in ("answers", "logical"):
        return list(dict.fromkeys(conformed.tolist()))
    if not np.isfinite(conformed).all():
        raise OptionError(f"The values for {name!r} must be finite; got {listing(wanted)}.")
    return list(dict.fromkeys(int(x) if x % 1 == 0 else x for x in conformed.tolist()))


def _subgroups(fit: Fit, by: list[str]) -> tuple[Ints, pd.DataFrame]:
    """Each row's subgroup, or -1, and the subgroups' values in their columns' order."""
    if not by:
        return np.zeros(fit.nobs, dtype=np.intp), pd.DataFrame(index=[0])
    columns = [frames.column(fit.sample.data, name) for name in by]
    answers = [frames.as_answers(column) for column in columns]
    codes = np.column_stack([found.codes for found in answers])
    known, subgroup = np.flatnonzero((codes >= 0).all(axis=1)), np.full(fit.nobs, -1)
    if not len(known):
        raise OptionError(f"{listing(by)} is missing in every row that was fitted.")
    _, first, inverse = np.unique(codes[known], axis=0, return_index=True, return_inverse=True)
    limits.SUBGROUPS.check(len(first), f"by={listing(by)}", "Cut numbers into bands first.")
    subgroup[known], rows = inverse.ravel(), known[first]
    keys = {
        name: column.iloc[rows].tolist()
        if frames.is_numeric(column) or frames.is_logical(column)
        else found[rows].tolist()
        for name, column, found in zip(by, columns, answers, strict=True)
    }
    return subgroup, pd.DataFrame(keys)


@dataclass(frozen=True)
class Grid:
    """Every combination of the ``at`` values, within every ``by`` subgroup."""

    fit: Fit
    outcome: str | None
    at: Mapping[str, list[object]]
    subgroup: Ints
    by: pd.DataFrame
    at_means: bool
    reading: Reading
    words: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Names for values that stand for whole bands."""

    @classmethod
    def of(
        cls, fit: Fit, outcome: str | None, at: At, by: By, at_means: bool, as_stata: bool
    ) -> "Grid":
        if not isinstance(fit, Fit):
            raise OptionError(f"Expected a fit from this package; got {type(fit).__name__}.")
        if isinstance(at, str) and at in ("mean", "means"):
            at, at_means = None, True
        if not isinstance(at, Mapping | None):
            raise OptionError(f'at= is "means", or a dict such as {{"age": [30, 60]}}; got {at!r}.')
        chosen = {name: as_fitted(fit, name, given) for name, given in (at or {}).items()}
        limits.SCENARIOS.check(math.prod(map(len, chosen.values())), "at=")
        if isinstance(by, pd.Series | np.ndarray) or not all(
            isinstance(x, str) for x in listed(by or [])
        ):
            raise OptionError('by= takes the names of columns, as in by="sex", not their values.')
        names = list(dict.fromkeys(listed(by or [])))
        subgroup, keys = _subgroups(fit, names)
        for name in _TAKEN.intersection([*chosen, *names]):
            raise OptionError(f"{name!r} is also a column of the result. Rename it in the data.")
        for name in chosen.keys() & set(names):
            raise OptionError(f"{name!r} is in at=, which sets it for everyone, and also in by=.")
        fit.event(outcome)
        reading: Reading = "stata" if as_stata else "model"
        if fit.treatment and fit.treatment.column in names and not as_stata:
            if fit.involves_treatment(outcome):
                raise OptionError(
                    f"by= already holds {fit.treatment.column!r} at each person's answer, so "
                    "leave it out of outcome=."
                )
            reading = "observed"
        if as_stata and outcome is None and len(fit.model_matrices) > 1:
            outcome = " & ".join(fit.outcomes)
        return cls(fit, outcome, chosen, subgroup, keys, at_means, reading)

    @cached_property
    def settings(self) -> list[Setting]:
        return [
            self.fit.setting(dict(zip(self.at, x, strict=True))) for x in product(*self.at.values())
        ]

    @property
    def keys(self) -> pd.DataFrame:
        """One row per setting and subgroup; subgroups change fastest."""
        return pd.DataFrame(list(product(*self.at.values())), columns=list(self.at)).join(
            self.by, how="cross"
        )

    @property
    def respondents(self) -> Ints:
        """How many respondents stand behind each row of the keys."""
        return np.tile(np.bincount(self.subgroup[self.subgroup >= 0]), len(self.settings))

    @cached_property
    def _counts(self) -> dict[str, Callable[[object], int]]:
        return {}

    def holders(self, name: str, value: object) -> int:
        """How many respondents are in the level that this value is in; all, if it has no levels."""
        if name not in self._counts:
            self._counts[name] = level_counter(name, self.fit.model_matrices, self.fit.sample.data)
        return self._counts[name](value)

    def is_rare(self, name: str, value: object) -> bool:
        return self.holders(name, value) < settings.min_cell

    @property
    def fewest(self) -> Ints:
        """For each row of the keys, the respondents in its rarest level of ``at``."""
        counts = [[self.holders(name, x) for x in own] for name, own in self.at.items()]
        least = [min(own, default=self.fit.nobs) for own in product(*counts)]
        return np.repeat(least, len(self.by))

    def ask(self, scenarios: Sequence[Scenario]) -> Floats:
        limits.SCENARIOS.check(len(scenarios), "This request", "Name fewer variables or values.")
        size = 4 * self.fit.uncertainty.realisations * len(scenarios) * len(self.by)
        limits.STORED.check(size, "This request", "Name fewer variables, values or subgroups.")
        question = Question(scenarios, self.outcome, self.subgroup, self.at_means, self.reading)
        try:
            return self.fit.averages(question)
        except FormulaError as problem:
            place = str(problem).partition("\n")[2]
            raise OptionError(
                "The values asked for take this term outside what the model can compute. Choose "
                f"others, or a smaller change.\n{place}"
            ) from None

    def notes(self) -> list[str]:
        """Whom the figures are about."""
        fit, notes = self.fit, []
        weighted = "weighted " * bool(fit.sample.sampling.weights)
        if self.at_means:
            typical = ", and no effect of any group that is not set" * bool(fit.groups)
            levels = (
                f"with each level at its share{typical}"
                if fit.smooth
                else "averaged over the respondents' own levels"
            )
            notes.append(f"At the {weighted}means, {levels}.")
        else:
            notes.append(f"{weighted}average over the respondents.".capitalize())
        if enclosing := sorted(self.settings[0].names - self.at.keys()):
            notes.append(f"Each place comes with its own {' and '.join(enclosing)}.")
        if unknown := int(np.sum(self.subgroup < 0)):
            notes.append(f"{unknown:,} rows whose subgroup is unknown are left out.")
        if fit.treatment and self.reading != "model":
            cause = fit.sample.provenance.label(fit.treatment.column)
            notes.append(
                f"As in Stata, “{cause}” is taken for a mere predictor."
                if self.reading == "stata"
                else f"Each person's probability is conditional on their own answer to “{cause}”."
            )
        return notes
