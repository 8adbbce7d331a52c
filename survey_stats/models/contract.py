"""The one question every model answers.

For these people, what is the probability of the event, under each draw of the uncertainty?
Averages and county simulation ask only this, and never which model they hold.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames, limits, seeds
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import OptionError, suggestion
from survey_stats.core.provenance import Provenance, noted
from survey_stats.data.spellings import spelling_notes
from survey_stats.display.table import Displayed, Table
from survey_stats.formula import values
from survey_stats.formula.model_matrix import ModelMatrix, Variable
from survey_stats.formula.terms import GroupTerm
from survey_stats.models.groups import Group
from survey_stats.models.links import LOGIT, Link
from survey_stats.models.place_terms import PlaceTerms
from survey_stats.models.question import Question, Setting, Treatment
from survey_stats.models.sample import Sample
from survey_stats.models.uncertainty import Asymptotic, Bootstrap, Sampled

BLOCK = 4_000_000
"""How many numbers, draws times rows, are computed at once."""


def blocks(rows: int, draws: int) -> Iterator[slice]:
    size = max(BLOCK // draws, 1)
    return (slice(start, start + size) for start in range(0, rows, size))


@dataclass(frozen=True)
class Additive:
    """An index that is the cell's part plus the area's, each draws by rows."""

    cell_index: Callable[[pd.DataFrame], Floats]
    area_shift: Callable[[pd.DataFrame], Floats] | None


@dataclass(frozen=True)
class Steps:
    """Two outcomes as one after the other, so that their four cells add up in every area."""

    first: Any
    second: tuple[Any, Any]
    """The other outcome given that the first is no, and given that it is yes."""
    wanted: Mask
    given: Mask
    """The cells of an event and of its condition, by the first outcome and then the second."""


class Predictor(ABC):
    """A model with its uncertainty resolved into a fixed set of draws."""

    @property
    def link(self) -> Link:
        return LOGIT

    def linear(self, data: pd.DataFrame) -> Floats:
        """The event's probability on the scale of the link."""
        return np.asarray(special.logit(self.probability(data).clip(1e-300, 1 - 1e-16)))

    @abstractmethod
    def probability(self, data: pd.DataFrame) -> Floats:
        """The event's probability, draws by rows; NaN where a predictor is missing."""

    def condition(self, data: pd.DataFrame) -> Floats | None:
        """For an event that is conditional, the probability of its condition."""
        return None

    def additive(
        self, area_columns: Collection[str], constants: Collection[str]
    ) -> Additive | None:
        """The fast form, if no term mixes the areas' columns with others that vary."""
        return None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Fit(Displayed):
    """An immutable fitted model."""

    sample: Sample
    uncertainty: Asymptotic | Sampled | Bootstrap
    refitter: Callable[..., Any]
    treatment: Treatment | None = None
    smooth = True
    """Whether its probabilities have slopes in the design's columns."""

    @abstractmethod
    def event(self, outcome: str | None = None) -> str:
        """What the probabilities are about, in words."""

    @property
    @abstractmethod
    def model_matrices(self) -> tuple[ModelMatrix, ...]:
        """How raw columns become the model's inputs, for each equation."""

    @abstractmethod
    def averages(self, question: Question) -> Floats:
        """The event's share among the fitted rows: realisations by scenarios by subgroups."""

    @property
    def variables(self) -> Mapping[str, Variable]:
        """The raw columns that a prediction needs, apart from groups.

        A treatment is not among them: predictions sum over both of its values.
        """
        cause = self.treatment and self.treatment.column
        return {
            name: v for d in self.model_matrices for name, v in d.variables.items() if name != cause
        }

    @property
    @abstractmethod
    def outcomes(self) -> list[str]: ...

    @abstractmethod
    def error_notes(self, derived: bool = False) -> list[str]:
        """Where the uncertainty of its estimates, or of figures derived from them, comes from."""

    @abstractmethod
    def happened(self, outcome: str | None = None) -> Floats:
        """1 or 0 for each fitted row; NaN where the event's condition is not met."""

    def left_out(self, fold: Ints, outcome: str | None) -> Floats | None:
        """For a model that can overfit, each row's probability under a refit without its fold."""
        return None

    def steps(self, outcome: str | None) -> Steps | None:
        """For a model of two outcomes, how the event is made of them."""
        return None

    @property
    def place_terms(self) -> PlaceTerms | None:
        """The place model, for a fit that was given a population."""
        terms: PlaceTerms | None = getattr(self.refitter, "keywords", {}).get("population")
        return terms

    def without_groups(self, unwanted: Collection[GroupTerm]) -> Self:
        """The same fit, predicting as if these group terms' effects were zero."""
        return self

    def designs_behind(self, outcome: str | None, recursion: bool) -> list[ModelMatrix]:
        """The designs that can move an event, perhaps by way of the treatment."""
        return list(self.model_matrices)

    def condition_of(self, outcome: str | None) -> str | None:
        """For an event that is conditional, its condition as an outcome."""
        return None

    def rivals(self, outcome: str | None) -> list[str]:
        """For one class of many, the others."""
        return []

    def involves_treatment(self, outcome: str | None) -> bool:
        """Whether the event is about the treatment, which then cannot also be set."""
        return False

    @property
    @abstractmethod
    def groups(self) -> tuple[Group, ...]: ...

    @abstractmethod
    def predictor(
        self, parameters: Floats, seed: int, outcome: str | None = None, fixed: Collection[str] = ()
    ) -> Predictor:
        """The model under these draws of its parameters.

        The seed is for new groups' effects. ``fixed`` names the columns that an intervention sets.
        """

    @abstractmethod
    def tidy(self, level: float = 0.95) -> pd.DataFrame: ...

    @abstractmethod
    def summary(self, level: float = 0.95, odds_ratios: bool = False) -> Table: ...

    @abstractmethod
    def checks(self) -> Table:
        """The diagnostics that suit this way of estimating."""

    @property
    def settable(self) -> list[str]:
        """The columns that ``at=`` can set."""
        names = [name for model_matrix in self.model_matrices for name in model_matrix.variables]
        names += [name for group in self.groups for name in group.term.columns]
        return list(dict.fromkeys(names))

    @property
    def caveats(self) -> tuple[str, ...]:
        """What every output made from this fit must say."""
        return self.sample.provenance.caveats

    @cached_property
    def _record(self) -> Provenance:
        """The sample's record, with the spellings that the model takes for one answer."""
        data = self.sample.data
        merged = {name: spelling_notes(frames.column(data, name)) for name in self._columns}
        return self.sample.provenance.changing(merged)

    @property
    def _columns(self) -> list[str]:
        outcomes = [
            name
            for model_matrix in self.model_matrices
            for name in model_matrix.formula.outcome_columns
        ]
        return [*outcomes, *self.settable, *self.sample.sampling.all_columns(self.sample.data)]

    def data_notes(self) -> list[str]:
        """What was set aside, merged or retyped in the columns that the model uses."""
        return self._record.remarks(self._columns)

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table made from this fit, with a ``note`` column if there are caveats."""
        return noted(table, self.caveats)

    @property
    def nobs(self) -> int:
        return len(self.sample.data)

    @property
    def missing(self) -> dict[str, int]:
        """How many rows each column was missing in."""
        return dict(self.sample.missing)

    def refit(self, data: pd.DataFrame, **options: Any) -> Self:
        """The same model on other rows, or with other options such as ``weights=``."""
        refitted: Self = self.refitter(data=data, **options)
        return refitted

    def approximate_refit(self, data: pd.DataFrame) -> Self:
        """The same model on other rows, by a quicker method if its own is slow."""
        return self.refit(data)

    @cached_property
    def _fingerprint(self) -> str:
        """Tells this survey and outcome from any other."""
        columns = [
            name
            for model_matrix in self.model_matrices
            for name in model_matrix.formula.outcome_columns
        ]
        answers = [pd.factorize(frames.as_answers(self.sample.data[x]))[0] for x in columns]
        return hashlib.sha256(np.array([*answers, self.happened() == 1], np.int64).data).hexdigest()

    def own_seed(self, seed: int) -> int:
        """A seed whose random numbers no fit of another survey or outcome shares."""
        return int(seeds.stream(seed, "survey", self._fingerprint).integers(2**62))

    def save(
        self, path: str | PathLike[str], *, columns: Sequence[str] = (), overwrite: bool = False
    ) -> Path:
        """Write the fit for `survey_stats.load`.

        The file holds respondents' rows: the columns that the model uses, places, and any other
        ``columns`` that are named. Only an earlier saved fit is replaced, unless ``overwrite``.
        """
        from survey_stats.store import fits

        return fits.save(self, Path(path), columns, overwrite)

    def setting(self, at: Mapping[str, object]) -> Setting:
        """These values for everyone, or an error if the model cannot take them."""
        for name, value in at.items():
            if name not in self.settable:
                raise OptionError(
                    f"The model does not use {name!r}. {suggestion(name, self.settable)}"
                )
            if not pd.api.types.is_scalar(value) or pd.isna(value):
                raise OptionError(f"at= takes one value for {name!r}; got {value!r}.")
        at = {name: self.coded(name, value) for name, value in at.items()}
        return Setting().fixing(self._enclosing(at) | at)

    def coded(self, name: str, value: object) -> object:
        """A number's value in place of its label, and a level's label in place of its code."""
        variable = next(
            (d.variables[name] for d in self.model_matrices if name in d.variables), None
        )
        if variable and variable.kind == "answers":
            return values.in_own_words(variable.levels, [value])[0]
        if (
            variable
            and isinstance(value, str)
            and (labels := self.sample.provenance.codes.get(name))
        ):
            with suppress(values.Unsuitable):
                return values.code_for(value, labels)
        return value

    def _enclosing(self, at: Mapping[str, object]) -> dict[str, object]:
        """Whoever is put in a county is put in its state too."""
        names = dict.fromkeys(name for group in self.groups for name in group.term.columns)
        found = {}
        for inner, outer in product(names.keys() & at.keys(), names.keys() - at.keys()):
            pairs = self.sample.data[[inner, outer]].dropna().drop_duplicates()
            [place] = values.positions(pairs[inner], [at[inner]])
            if place >= 0 and pairs[inner].is_unique:
                found[outer] = pairs[outer].iloc[place]
        return found

    def _people(self, data: pd.DataFrame | None, at: Mapping[str, object] | None) -> pd.DataFrame:
        people = self.sample.data if data is None else data
        people = frames.as_frame(people)
        if (terms := self.place_terms) and frames.spelling(terms.features.area, people.columns):
            lacking = [x for x in terms.levels if not frames.spelling(x, people.columns)]
            located = replace(terms, time=None).located(people) if lacking else pd.DataFrame()
            people = people.assign(**{name: located[name].array for name in lacking})
        return frames.respelt(people, self.settable).assign(**dict(self.setting(at or {}).values))

    def predict(
        self,
        data: pd.DataFrame | None = None,
        *,
        outcome: str | None = None,
        at: Mapping[str, object] | None = None,
    ) -> pd.Series:
        """Each row's probability of the event: at the estimate, or the posterior mean.

        Without ``data``, the rows that were fitted. A row with a missing predictor gets NaN.
        ``outcome`` chooses the event of a bivariate fit, and ``at`` sets variables for everyone.
        """
        people, parameters = self._people(data, at), self.uncertainty.typical()
        predictor = self.predictor(parameters, seeds.DEFAULT_SEED, outcome, at or ())
        result = np.empty(len(people))
        for rows in blocks(len(people), len(parameters)):
            result[rows] = predictor.probability(people.iloc[rows]).mean(axis=0)
        return pd.Series(result, people.index, name=self.event(outcome))

    def probability_draws(
        self,
        data: pd.DataFrame | None = None,
        *,
        outcome: str | None = None,
        draws: int = 1000,
        seed: int = seeds.DEFAULT_SEED,
    ) -> Floats:
        """Each row's probability under each draw of the uncertainty, draws by rows."""
        people = self._people(data, None)
        limits.check_count("draws", draws, least=1)
        limits.STORED.check(draws * len(people), "This prediction", "Ask for fewer draws or rows.")
        seed = self.own_seed(seed)
        predictor = self.predictor(self.uncertainty.draws(draws, seed), seed, outcome)
        return predictor.probability(people)

    def average(
        self,
        at: Mapping[str, object] | None = None,
        *,
        outcome: str | None = None,
        level: float = 0.95,
    ) -> pd.Series:
        """The event's weighted share among the fitted rows, with its uncertainty.

        ``at`` first sets variables to one value for everyone, as Stata's ``margins, at()`` does.
        """
        shares = self.averages(Question([(self.setting(at or {}),)], outcome))
        row = self.uncertainty.summarise(shares[:, 0], level).iloc[0]
        return row[["estimate", "std_error", "conf_low", "conf_high"]].rename(self.event(outcome))
