"""A classification problem: its rows, its classes, and ways to split the rows."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from survey_stats.classifiers.screening import Screen
from survey_stats.core import frames, limits, seeds
from survey_stats.core.arrays import Floats, Ints, Mask
from survey_stats.core.errors import DataError, FormulaError, listing
from survey_stats.core.nonanswers import non_answers
from survey_stats.core.settings import settings
from survey_stats.data.scales import Scale
from survey_stats.designs.sample import Sample
from survey_stats.designs.survey import SurveyDesign
from survey_stats.formula import values
from survey_stats.formula.expression import Evaluator
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.outcome import evaluate_outcome, read_event
from survey_stats.formula.terms import Formula

FEWEST_IN_A_CLASS = 5
_FEWEST_ROWS = 30


def _answers(formula: Formula, data: pd.DataFrame) -> values.Value:
    return evaluate_outcome(formula, Evaluator.on(data, formula.outcome_columns))


@dataclass(frozen=True)
class Classes:
    """An outcome's classes. For yes/no they are "No" and "Yes"."""

    name: str
    label: str
    levels: tuple[str, ...]
    points: Floats | None
    """The classes' scores, if they have an order."""

    @classmethod
    def learn(cls, formula: Formula, sample: Sample) -> "Classes":
        value = _answers(formula, sample.data)
        answers = values.answers(value).remove_unused_categories()
        if len(answers.categories) <= 2:
            outcome = read_event(formula, sample.data)[0]
            return cls(outcome.name, outcome.label, ("No", "Yes"), np.arange(2.0))
        levels, columns = tuple(answers.categories), formula.outcome_columns
        limits.CLASSES.check(
            len(levels), f"The outcome {formula.outcome.text!r}", "Cut it into bands."
        )
        doubtful = non_answers(answers, on_scale=answers.ordered)
        if doubtful and formula.outcome.kind == "name":
            raise DataError(
                f"The outcome has {listing(doubtful)}, which would be a class. Declare that "
                "missing "
                f"or, if it is meant to be one, write factor({formula.outcome.text})."
            )
        points = np.arange(len(levels), dtype=float) if answers.ordered else None
        if isinstance(value, np.ndarray):
            points = np.array(levels, dtype=float)
        name = columns[0] if len(columns) == 1 else formula.outcome.text
        return cls(name, sample.provenance.label(name), levels, points)

    def codes(self, formula: Formula, data: pd.DataFrame) -> Ints:
        value = _answers(formula, data)
        if len(self.levels) == 2 and (coded := values.zero_one(value)) is not None:
            return coded.astype(np.intp)
        answers = values.answers(value).remove_unused_categories()
        places = np.array(values.positions(self.levels, answers.categories), dtype=np.intp)
        if (places < 0).any() or answers.isna().any():
            raise DataError(
                f"The outcome has {listing(answers.categories[places < 0])}, but the classes that "
                f"were trained on are {listing(self.levels)}. Recode one side to match."
            )
        return places[answers.codes]


@dataclass(frozen=True)
class Cases:
    """Rows with known classes. A unit is a cluster, or else a row."""

    data: pd.DataFrame
    y: Ints
    weights: Floats
    units: Ints

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Mask | Ints) -> "Cases":
        return Cases(self.data.iloc[rows], self.y[rows], self.weights[rows], self.units[rows])

    def folds(self, count: int, rng: np.random.Generator) -> Ints:
        """Each row's fold, with the classes spread evenly and each cluster whole."""
        fold, units = np.empty(len(self), np.intp), len(np.unique(self.units))
        if units == len(self):
            fold[np.lexsort((rng.random(len(self)), self.y))] = np.arange(len(self)) % count
        elif units <= count:
            fold[:] = self.units
        else:
            splitter = StratifiedGroupKFold(
                count, shuffle=True, random_state=int(rng.integers(2**31))
            )
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                for k, (_, rows) in enumerate(splitter.split(fold, self.y, self.units)):
                    fold[rows] = k
        return np.unique(fold, return_inverse=True)[1]

    def training(self, share: float, rng: np.random.Generator) -> Mask:
        """About this share of each class or, with clusters, of the rows in whole clusters."""
        _, unit = np.unique(self.units, return_inverse=True)
        place = pd.Series(rng.random(unit.max() + 1)[unit])
        if unit.max() + 1 == len(self):
            by_class = place.groupby(self.y)
            return np.asarray((by_class.rank() - 0.5) / by_class.transform("size") < share)
        middle = (place.rank() - 0.5) / len(self)
        return np.asarray(((middle < share) | (place == place.min())) & (place < place.max()))

    def resampled(self, rng: np.random.Generator, count: int = 1) -> Floats:
        """The weights under Rubin's Bayesian bootstrap of the units, which never loses a level."""
        return self.weights * rng.standard_exponential((count, self.units.max() + 1))[:, self.units]


@dataclass(frozen=True)
class ClassificationProblem:
    """All that a training run needs. It holds only the columns that the formula uses."""

    model_matrix: ModelMatrix
    classes: Classes
    cases: Cases
    scales: Mapping[str, Scale]
    """The predictors that are means of items, if items are screened."""
    screen: Screen | None
    seed: int

    @classmethod
    def of(
        cls, text: str, design: SurveyDesign, screen: Any, seed: int
    ) -> tuple["ClassificationProblem", Sample]:
        [formula] = design.read_formulas([text])
        if formula.groups or not formula.terms:
            raise FormulaError(
                "A classifier needs predictors, and takes no (1 | group). To keep groups whole "
                "within folds, use cluster=."
            )
        sample = design.sample([formula])
        return cls.on(formula, sample, screen, seed), sample

    @classmethod
    def on(
        cls, formula: Formula, sample: Sample, screen: Any, seed: int
    ) -> "ClassificationProblem":
        chosen = Screen.of(screen)
        known = Scale.of(sample.data) if chosen else {}
        scales = {name: known[name] for name in formula.predictor_columns if name in known}
        for name, scale in scales.items():
            scale.check(name, sample.data)
        classes = Classes.learn(formula, sample)
        problem = cls(ModelMatrix.learn(formula, sample.data), classes, None, scales, chosen, seed)  # type: ignore[arg-type]
        problem = replace(problem, cases=problem.cases_in(sample))
        problem._check(sample)
        problem.matrix  # noqa: B018  A term that is undefined is reported now.
        return problem

    def _check(self, sample: Sample) -> None:
        self.stream("seed")
        counts = np.bincount(self.cases.y)
        if len(self.cases) < _FEWEST_ROWS:
            raise DataError(
                f"Cross-validation needs {_FEWEST_ROWS} rows; there are {len(self.cases)}."
            )
        if rare := [
            x for x, n in zip(self.classes.levels, counts, strict=True) if n < FEWEST_IN_A_CLASS
        ]:
            raise DataError(
                f"Fewer than {FEWEST_IN_A_CLASS} rows have the outcome {listing(rare)}, too few to "
                "train on and to score. Merge it with another level."
            )
        if len(counts) > 2 and counts.min() < settings.min_cell:
            raise DataError(
                f"Fewer than {settings.min_cell} rows have the outcome "
                f"{self.classes.levels[counts.argmin()]!r}, and every table of classes would show "
                "them. Merge it with another level, or lower min_cell."
            )
        if (units := len(np.unique(sample.units.of_row))) < 3:
            raise DataError(
                f"Cross-validation needs three clusters; {sample.sampling.cluster!r} has {units}."
            )
        for name, variable in self.model_matrix.variables.items():
            if len(variable.levels) > len(self.cases) / 2:
                raise DataError(
                    f"{name!r} has {len(variable.levels):,} levels, like an ID. Take it out of the "
                    "formula."
                )

    def cases_in(self, sample: Sample) -> Cases:
        """A sample's rows, with their classes as this problem has them."""
        items = [item for scale in self.scales.values() for item in scale.items]
        names = dict.fromkeys([*self.model_matrix.variables, *items])
        data = pd.DataFrame({name: frames.column(sample.data, name) for name in names})
        for name, variable in self.model_matrix.variables.items():
            data[name] = variable.conform(data[name])
        y = self.classes.codes(self.model_matrix.formula, sample.data)
        return Cases(data.reset_index(drop=True), y, sample.unit_weights, sample.units.of_row)

    @cached_property
    def matrix(self) -> Floats:
        return self.model_matrix.build(self.cases.data)

    @cached_property
    def design_effect(self) -> float:
        return float(np.mean(self.cases.weights**2))

    @property
    def inputs(self) -> list[object]:
        """All of the problem that a score depends on."""
        cases, model_matrix = self.cases, self.model_matrix
        rules = repr(
            [
                model_matrix.formula.text,
                model_matrix.variables,
                self.screen,
                self.scales,
                self.classes.points,
            ]
        )
        return [rules, cases.data.to_csv(), cases.y, cases.weights, cases.units, self.seed]

    def stream(self, *purpose: object) -> np.random.Generator:
        return seeds.stream(self.seed, "classifier", *map(str, purpose))
