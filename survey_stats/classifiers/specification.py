"""A classifier before it is trained: its rows, its classes, and their probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survey_stats.classifiers.problem import Classes, ClassificationProblem
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, suggestion
from survey_stats.formula import values
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.models.estimand import Estimand, Request
from survey_stats.models.quantities import Quantity
from survey_stats.models.specification import Specification


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassProbability(Quantity):
    classes: Classes
    code: int
    """The class's position among the ``classes``."""

    @classmethod
    def of(cls, classes: Classes, code: int) -> "ClassProbability":
        if len(classes.levels) > 2:
            label = f"{classes.label}: {classes.levels[code]}"
        else:
            label = classes.label if code else f"not {classes.label}"
        return cls(label=label, classes=classes, code=code)

    def observed(self, y: Floats) -> Floats:
        return np.asarray(y[0] == self.code, dtype=float)

    @property
    def rivals(self) -> Sequence[Quantity]:
        count = len(self.classes.levels)
        if count == 2:
            return ()
        return [self.of(self.classes, k) for k in range(count) if k != self.code]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ClassifierSpecification(Specification):
    problem: ClassificationProblem

    is_smooth = False

    @property
    def model_matrices(self) -> Sequence[ModelMatrix]:
        return [self.problem.model_matrix]

    @property
    def outcomes(self) -> list[str]:
        return [self.problem.classes.name]

    @property
    def y(self) -> Floats:
        return self.problem.cases.y[None].astype(float)

    @property
    def other_columns(self) -> list[str]:
        """The items of screened scales are among them."""
        return list(self.problem.cases.data)

    def estimand(self, request: Request) -> Estimand:
        """``outcome=`` names a class; by default the last."""
        classes = self.problem.classes
        outcome = request.outcome
        code = len(classes.levels) - 1
        if outcome not in (None, classes.name):
            [code] = values.positions(classes.levels, [outcome])
        if code < 0:
            raise OptionError(
                f"outcome={outcome!r} is not one of the classes. "
                f"{suggestion(outcome, classes.levels)}"
            )
        return Estimand(quantity=ClassProbability.of(classes, code), variables=list(self.inputs))
