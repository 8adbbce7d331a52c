"""What is described: the respondents, in each imputation if there are several, and their answers.

The imputations' rows are read end to end, so that a level or a group means the same in all of them.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from survey_stats.core import frames, limits
from survey_stats.core.answers import listed, yes_no
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import DataError, OptionError
from survey_stats.core.settings import settings
from survey_stats.designs.imputations import Imputations
from survey_stats.designs.sample import Sample
from survey_stats.designs.survey import Data, SurveyDesign, as_design
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.pooling import by_rubins_rules
from survey_stats.formula import screening, values
from survey_stats.formula.expression import Evaluator, columns_in
from survey_stats.formula.syntax import parse
from survey_stats.formula.values import Value
from survey_stats.inference.respondents import (
    MOST_LEVELS,
    as_numbers,
    chosen_names,
    column_value,
    design_notes,
    respondents,
)
from survey_stats.models.specification import Specification
from survey_stats.models.term_labels import in_words

Describable: TypeAlias = Data | Imputations | Fit
Names: TypeAlias = str | Sequence[str]

MOST_NUMBERS_AS_LEVELS = 12
_SIGNS = re.compile(r"[(`<>=+*/!&|^%]| - ")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A column or an expression, in the rows of all the imputations."""

    name: str
    label: str
    value: Value
    is_imputed: Mask


@dataclass(frozen=True, kw_only=True)
class DescribedSamples:
    """The sample of each imputation; just one for data that are not imputed."""

    source: Any
    """The fit or the design, or else the first imputation's design."""
    samples: tuple[Sample, ...]

    @classmethod
    def of(cls, source: Describable, design: Mapping[str, Any]) -> Self:
        if isinstance(source, Imputations):
            each = (respondents(one, design) for one in source.designs)
            samples = tuple(sample.with_imputed(source.imputed) for sample in each)
            return cls(source=as_design(source.designs[0], design), samples=samples)
        if isinstance(source, Fit | Specification):
            spec = source.spec if isinstance(source, Fit) else source
            return cls(source=source, samples=tuple(respondents(x, design) for x in spec.each))
        declared = as_design(source, design)
        return cls(source=declared, samples=(respondents(declared, {}),))

    @property
    def first(self) -> Sample:
        return self.samples[0]

    @property
    def is_pooled(self) -> bool:
        return len(self.samples) > 1

    @property
    def is_plain(self) -> bool:
        """Whether the textbook tests apply: there is no design, and nothing is imputed."""
        return self.first.sampling.is_classical and not self.is_pooled

    @cached_property
    def whole_weights(self) -> Floats:
        """Those of the whole sample, also outside any subpopulation. A fit has only its own."""
        design = self.source
        if not (isinstance(design, SurveyDesign) and design.sampling.subpopulation):
            return self.first.weights
        sampling = replace(design.sampling, subpop=None, kept=())
        return replace(design, sampling=sampling, conditions=()).sample([]).weights

    def names(self, variables: Names | None) -> list[str]:
        return chosen_names(self.source, self.first, variables)

    def stacked(self, names: Iterable[str]) -> pd.DataFrame:
        """A frame that has these columns."""
        if not self.is_pooled:
            return self.first.data
        columns = {
            name: pd.concat([frames.column(x.data, name) for x in self.samples], ignore_index=True)
            for name in names
        }
        return self.first.provenance.attach(pd.DataFrame(columns))

    def split(self, stacked: np.ndarray) -> list[np.ndarray]:
        """Each imputation's own rows."""
        if not self.is_pooled:
            return [stacked]
        return np.split(stacked, np.cumsum([len(x.weights) for x in self.samples])[:-1])

    def counts(self, codes: Ints, size: int) -> Floats:
        """How many rows have each code from zero up, on average over the imputations."""
        is_known = codes >= 0
        known = codes if is_known.all() else codes[is_known]
        return np.bincount(known, minlength=size) / len(self.samples)

    def are_rare(self, codes: Ints, size: int, is_imputed: Mask) -> Mask:
        """Whether too few respondents themselves gave each answer."""
        given = codes[~is_imputed] if is_imputed.any() else codes
        return self.counts(given, size) < settings.min_cell

    def is_imputed(self, names: Sequence[str]) -> Mask:
        """Whether any of these columns was filled in."""
        return np.concatenate([sample.is_imputed(names) for sample in self.samples])

    def read(self, name: str, *, as_levels: bool = False) -> Reading:
        """Numbers that are wanted ``as_levels`` may hold codes for no answer."""
        provenance = self.first.provenance
        is_text = isinstance(name, str)
        if not is_text or frames.spelling(name, self.first.data.columns) or not _SIGNS.search(name):
            data = self.stacked([name])
            if as_levels:
                value = values.from_column(frames.column(data, name))
            else:
                value = column_value(self.source, data, name)
            label = provenance.label(frames.spelling(name, data.columns) or name)
            return Reading(name=name, label=label, value=value, is_imputed=self.is_imputed([name]))
        node = parse(name)
        columns = columns_in([node])
        evaluator = Evaluator.on(self.stacked(columns), columns)
        screening.screen(node, evaluator)
        value = evaluator(node)
        if not columns or not (values.is_text(value) or np.ndim(value) == 1):
            raise node.error("This must give one value for each respondent.")
        label = in_words(node, provenance.labels)
        return Reading(name=name, label=label, value=value, is_imputed=self.is_imputed(columns))

    def notes(self, *, errors: bool = True) -> list[str]:
        notes = design_notes(self.first, errors=errors)
        if self.is_pooled:
            notes.append(by_rubins_rules(len(self.samples)))
        return notes


def in_yes_and_no(answers: pd.Categorical) -> pd.Categorical:
    """With those words for 1 and 0, or for True and False."""
    if (coded := yes_no(answers.categories)) and sorted(coded) == [0, 1]:
        return answers.rename_categories(["Yes" if x else "No" for x in coded])
    return answers


def _levels_of(reading: Reading) -> pd.Categorical:
    answers = frames.without_unused(values.answers(reading.value))
    levels = answers.categories
    is_number = isinstance(reading.value, np.ndarray)
    if is_number and len(levels) > MOST_NUMBERS_AS_LEVELS and np.nanmax(reading.value % 1) > 0:
        raise DataError(
            f"{reading.name!r} is a quantity with {len(levels):,} values, and groups are needed. "
            "Make bands, as in cut(age, c(17, 44, 64, Inf))."
        )
    return in_yes_and_no(answers)


@dataclass(frozen=True, kw_only=True)
class DescribedVariable:
    """Numbers, or answers. A yes/no variable has two answers, of which only yes is shown."""

    name: str
    label: str
    is_known: Mask
    is_imputed: Mask
    numbers: Floats | None = None
    codes: Ints | None = None
    """Each row's answer, or −1."""
    levels: tuple[str, ...] = ("",)
    """What is shown; blank for numbers and for yes/no."""
    shown: Floats
    """Levels by answers: the answers that each level takes in."""

    @property
    def is_share(self) -> bool:
        return self.numbers is None

    @property
    def has_levels(self) -> bool:
        return any(self.levels)

    @property
    def bounds(self) -> tuple[float, float]:
        """Of its mean."""
        if self.numbers is None:
            return 0, 1
        return (-np.inf if (self.numbers < 0).any() else 0), np.inf

    @classmethod
    def read(cls, people: DescribedSamples, name: str, *, as_levels: bool = False) -> Self:
        reading = people.read(name, as_levels=as_levels)
        common: dict[str, Any] = {
            "name": name,
            "label": reading.label,
            "is_imputed": reading.is_imputed,
        }
        is_factor = as_levels or isinstance(reading.value, values.Factor)
        x = None if is_factor else as_numbers(reading.value)
        if x is None:
            answers = _levels_of(reading)
            codes = answers.codes.astype(np.intp)
            levels, shown = _shown_levels(people, reading, answers)
            return cls(is_known=codes >= 0, codes=codes, levels=levels, shown=shown, **common)
        is_known = ~np.isnan(x)
        if np.isinf(x).any():
            raise DataError(f"Column {name!r} is infinite in {np.isinf(x).sum():,} rows.")
        if values.zero_one(x) is None:
            return cls(is_known=is_known, numbers=x, shown=np.ones((1, 1)), **common)
        codes = np.where(is_known, x, -1).astype(np.intp)
        return cls(is_known=is_known, codes=codes, shown=np.array([[0.0, 1.0]]), **common)

    def amounts(self, purpose: str) -> Floats:
        """Its numbers, or 0 and 1 for no and yes."""
        if self.numbers is not None:
            return self.numbers
        if self.has_levels or self.codes is None:
            raise DataError(
                f"{purpose} needs numbers, but {self.name!r} holds answers in words. If their "
                f"codes are amounts, write as.numeric({self.name})."
            )
        return np.where(self.is_known, self.codes, np.nan)


def _shown_levels(
    people: DescribedSamples, reading: Reading, answers: pd.Categorical
) -> tuple[tuple[str, ...], Floats]:
    """Rare answers, as to "Other, please specify", could show who gave them, so are merged."""
    size = len(answers.categories)
    codes = answers.codes.astype(np.intp)
    nobs = people.counts(codes, size).sum()
    if nobs < settings.min_cell:
        return ("",), np.ones((1, max(size, 1)))
    if size > min(MOST_LEVELS, nobs / 2):
        if isinstance(reading.value, pd.Categorical):
            screening.screen_text(reading.name, answers)
        raise DataError(
            f"Column {reading.name!r} has {size:,} different answers, like an ID or free text, and "
            "a table of them would show respondents. Name others, or put its answers into groups."
        )
    is_rare = people.are_rare(codes, size, reading.is_imputed)
    levels = tuple(answers.categories[~is_rare])
    shown = np.eye(size)[~is_rare]
    if is_rare.any():
        levels += (f"Answers that fewer than {settings.min_cell} gave",)
        shown = np.vstack([shown, is_rare])
    return levels, shown


@dataclass(frozen=True, kw_only=True)
class Groups:
    """The combinations of some variables' answers that enough respondents have."""

    keys: pd.DataFrame
    """A row for each group, and a column for each variable."""
    labels: tuple[str, ...]
    """Of the variables."""
    codes: Ints
    """Each row's group; −1 if that is unknown or rare."""
    is_known: Mask
    withheld: int = 0
    """How many groups are too small to show."""

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def names(self) -> list[str]:
        return [", ".join(row) for row in self.keys.to_numpy()]

    @property
    def label(self) -> str:
        return " and ".join(self.labels)

    @classmethod
    def read(cls, people: DescribedSamples, by: Names | None) -> Self:
        """Without ``by``, everyone is one group."""
        rows = sum(len(sample.weights) for sample in people.samples)
        codes = np.zeros(rows, dtype=np.intp)
        is_known = np.ones(rows, dtype=bool)
        names = [] if by is None else listed(by)
        if not names:
            keys = pd.DataFrame(index=range(1))
            return cls(keys=keys, labels=(), codes=codes, is_known=is_known)
        if len(set(names)) < len(names):
            raise OptionError("by= names some variable twice.")

        readings = [people.read(name, as_levels=True) for name in names]
        levels: dict[str, np.ndarray] = {}
        for reading in readings:
            answers = _levels_of(reading)
            size = len(answers.categories)
            is_known &= answers.codes >= 0
            if not levels:
                codes, found = answers.codes.astype(np.intp), np.arange(size)
            else:
                combined = codes * size + answers.codes
                codes[is_known], found = pd.factorize(combined[is_known], sort=True)
            earlier, own = np.divmod(found, max(size, 1))
            levels = {name: x[earlier] for name, x in levels.items()}
            levels[reading.name] = answers.categories.to_numpy()[own]
        codes[~is_known] = -1

        is_imputed = np.logical_or.reduce([reading.is_imputed for reading in readings])
        is_shown = ~people.are_rare(codes, len(found), is_imputed)
        if not is_shown.any():
            raise DataError(
                f"No group of by={by!r} has {settings.min_cell} respondents. Make fewer groups."
            )
        limits.DESCRIBED.check(int(is_shown.sum()), f"by={by!r}", "Make fewer groups.")
        renumbered = np.append(np.where(is_shown, np.cumsum(is_shown) - 1, -1), -1)
        return cls(
            keys=pd.DataFrame({name: list(map(str, x[is_shown])) for name, x in levels.items()}),
            labels=tuple(reading.label for reading in readings),
            codes=codes if is_shown.all() else renumbered[codes],
            is_known=is_known,
            withheld=int(np.sum(~is_shown)),
        )

    def notes(self, people: DescribedSamples) -> list[str]:
        notes = []
        if unknown := round(np.sum(~self.is_known) / len(people.samples)):
            notes.append(f"Left out: {unknown:,} for whom “{self.label}” is missing.")
        if self.withheld:
            notes.append(
                f"Groups of fewer than {settings.min_cell} respondents are not shown "
                f"({self.withheld:,})."
            )
        return notes
