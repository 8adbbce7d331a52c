"""All of a model that is known before it is fitted: its rows, variables and quantities.

A request is checked against this alone, so a study's mistakes surface before anything is fitted.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from survey_stats.core import frames, seeds
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import OptionError, suggestion
from survey_stats.core.provenance import Provenance
from survey_stats.data.spellings import spelling_notes
from survey_stats.designs.sample import Sample
from survey_stats.designs.survey import rows_of
from survey_stats.formula import values
from survey_stats.formula.model_matrix import ModelMatrix, Variable
from survey_stats.formula.terms import GroupTerm
from survey_stats.formula.usage import Usage, usage
from survey_stats.models.estimand import Estimand, Request, Wanted
from survey_stats.models.quantities import Quantity
from survey_stats.models.setting import AS_OBSERVED, Setting
from survey_stats.multilevel.groups import Group
from survey_stats.multilevel.place_terms import PlaceTerms


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Specification(ABC):
    sample: Sample
    place_terms: PlaceTerms | None = None
    """The place model, if the model was given a population."""
    imputations: tuple[Self, ...] = ()
    """In a pooled fit, each imputation's own. The other fields are then the first one's."""

    is_smooth = True
    """Whether its quantities have slopes in the model matrix's columns."""

    @property
    @abstractmethod
    def model_matrices(self) -> Sequence[ModelMatrix]:
        """Every way in which raw columns become the model's inputs."""

    @property
    @abstractmethod
    def outcomes(self) -> list[str]:
        """Their names."""

    @property
    @abstractmethod
    def y(self) -> Floats:
        """The fitted rows' coded outcomes, outcomes by rows."""

    @abstractmethod
    def estimand(self, request: Request) -> Estimand: ...

    @property
    def each(self) -> Sequence[Self]:
        """Those of its imputations, or else itself alone."""
        return self.imputations or (self,)

    def stacked(self, name: str) -> pd.Series:
        """A column of the fitted rows, in `each` imputation in turn."""
        columns = [frames.column(one.sample.data, name) for one in self.each]
        return pd.concat(columns, ignore_index=True) if self.imputations else columns[0]

    @property
    def groups(self) -> tuple[Group, ...]:
        return ()

    @property
    def endogenous(self) -> Sequence[str]:
        """The predictors that are outcomes too. A prediction sums over their values."""
        return ()

    def without_groups(self, unwanted: Collection[GroupTerm]) -> Self:
        return self

    def quantity(self, outcome: Wanted = None) -> Quantity:
        """The one that ``outcome=`` names."""
        return self.estimand(Request(outcome=outcome)).quantity

    def each_level(self, outcome: Wanted) -> Sequence[str]:
        """The levels that ``outcome=`` stands for one by one; none if it names one quantity."""
        return ()

    @property
    def informing(self) -> Sample:
        """The fitted rows that every equation learns from."""
        return self.sample

    @property
    def predictable(self) -> Mask:
        """Which fitted rows have every predictor. Those that a selection leaves out may not."""
        return np.ones(self.nobs, dtype=bool)

    def observed(self, quantity: Quantity) -> Floats:
        """What a quantity is the mean of, in each fitted row; NaN outside its condition."""
        return quantity.observed(self.y)

    @property
    def nobs(self) -> int:
        return len(self.sample.data)

    @property
    def formulas(self) -> list[str]:
        return list(dict.fromkeys(matrix.formula.text for matrix in self.model_matrices))

    @property
    def inputs(self) -> Mapping[str, Variable]:
        """Every raw column on a right-hand side, apart from groups."""
        return {name: x for matrix in self.model_matrices for name, x in matrix.variables.items()}

    @property
    def variables(self) -> Mapping[str, Variable]:
        """Those of the `inputs` that a prediction needs."""
        return {name: x for name, x in self.inputs.items() if name not in self.endogenous}

    def usage(self, name: str, wide: bool = False) -> Usage:
        """How one of the `inputs` enters the model."""
        if (name, wide) not in self._usages:
            self._usages[name, wide] = usage(name, self.model_matrices, self.informing.data, wide)
        return self._usages[name, wide]

    @cached_property
    def _usages(self) -> dict[tuple[str, bool], Usage]:
        return {}

    @property
    def group_columns(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.groups for name in group.term.columns))

    @property
    def settable(self) -> list[str]:
        """The columns that ``at=`` can set."""
        return list(dict.fromkeys([*self.inputs, *self.group_columns]))

    @property
    def outcome_columns(self) -> list[str]:
        names = (name for matrix in self.model_matrices for name in matrix.formula.outcome_columns)
        return list(dict.fromkeys(names))

    @property
    def columns(self) -> list[str]:
        """Every column that the model or its design uses."""
        of_design = self.sample.sampling.all_columns(self.sample.data)
        return [*self.outcome_columns, *self.settable, *of_design]

    @property
    def other_columns(self) -> list[str]:
        """Any more that a saved fit needs."""
        return []

    @cached_property
    def record(self) -> Provenance:
        """The sample's record, with the spellings that the model takes for one answer."""
        data = self.sample.data
        merged = {name: spelling_notes(frames.column(data, name)) for name in self.columns}
        return self.sample.provenance.changing(merged)

    def data_notes(self) -> list[str]:
        """What was set aside, merged or retyped in the columns that the model uses."""
        return self.record.remarks(self.columns)

    @cached_property
    def _fingerprint(self) -> str:
        """Tells this survey and outcome from any other."""
        columns = (self.sample.data[name] for name in self.outcome_columns)
        answers = [pd.factorize(frames.as_answers(column))[0] for column in columns]
        levels = self.each_level(None)
        is_one = self.observed(self.quantity(levels[-1] if levels else None)) == 1
        return hashlib.sha256(np.array([*answers, is_one], np.int64).data).hexdigest()

    def own_seed(self, seed: int) -> int:
        """A seed whose random numbers no model of another survey or outcome shares."""
        return int(seeds.stream(seed, "survey", self._fingerprint).integers(2**62))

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
        return AS_OBSERVED.fixing(self._enclosing(at) | at)

    def coded(self, name: str, value: object) -> object:
        """A number's value in place of its label, and a level's label in place of its code."""
        if (variable := self.inputs.get(name)) is None:
            return value
        if variable.kind == "answers":
            return values.in_own_words(variable.labelled_levels, [value])[0]
        labels = self.sample.provenance.codes.get(name)
        if labels and isinstance(value, str):
            with suppress(values.Unsuitable):
                return values.code_for(value, labels)
        return value

    def _enclosing(self, at: Mapping[str, object]) -> dict[str, object]:
        """Whoever is put in a county is put in its state too."""
        names = set(self.group_columns)
        found = {}
        for inner, outer in product(names & at.keys(), names - at.keys()):
            pairs = self.sample.data[[inner, outer]].dropna().drop_duplicates()
            [place] = values.positions(pairs[inner], [at[inner]])
            if place >= 0 and pairs[inner].is_unique:
                found[outer] = pairs[outer].iloc[place]
        return found

    def rows(self, data: Any, at: Mapping[str, object] | None = None) -> pd.DataFrame:
        """Rows to predict for, by default the fitted ones, with the columns that it needs."""
        rows = rows_of(self.sample.data if data is None else data)
        terms = self.place_terms
        if terms and frames.spelling(terms.features.area, rows.columns):
            lacking = [name for name in terms.levels if not frames.spelling(name, rows.columns)]
            located = replace(terms, time=None).located(rows) if lacking else pd.DataFrame()
            rows = rows.assign(**{name: located[name].array for name in lacking})
        return frames.respelt(rows, self.settable).assign(**dict(self.setting(at or {}).values))
