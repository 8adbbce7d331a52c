"""The contract of a model family: all that is particular to one kind of regression.

docs/architecture.md walks through writing one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from survey_stats.core.answers import answer_text
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import check_choice
from survey_stats.core.split_matrix import Matrix
from survey_stats.designs.sample import Sample
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.outcome import Outcome
from survey_stats.formula.terms import Formula
from survey_stats.models import units
from survey_stats.models.estimand import Estimand, Request, Wanted
from survey_stats.models.identification import Inequalities
from survey_stats.models.links import Link
from survey_stats.models.offsets import OffsetOptions
from survey_stats.models.quantities import IndexQuantity, Indices, Mean, SymbolicIndices
from survey_stats.multilevel.priors import Prior

PymcDistribution = Callable[..., Any]
"""It is called with a variable's name, and with ``observed``, ``shape`` and ``dims``."""


class Derivatives(NamedTuple):
    """Of each row's log likelihood, in each linear index and then each ancillary parameter."""

    slopes: Sequence[Floats]
    curvature: Sequence[Sequence[Floats | None]]
    """Minus the second derivatives, as a square of arrays, with None where they are zero.

    Their expectations will do if the two add up to the same at the maximum. Quadrature over
    groups' effects needs them exactly, so with group terms that holds only if it `is_normal`.
    """
    log_likelihood: Floats | None = None
    """Of each row, if it was worked out on the way."""


class Tails(NamedTuple):
    """The probabilities of an outcome below, equal to and above each row's own."""

    below: Floats
    equal: Floats
    above: Floats


class EquationRole(NamedTuple):
    """One of a model's linear indices."""

    formula: int
    """The place of its formula."""
    name: str
    label: str
    """What heads its panel in a table."""
    is_rare: bool = False
    """Whether it is about a level that too few respondents have for a report to show it."""


@dataclass(frozen=True, kw_only=True)
class Transformed:
    """An ancillary parameter as readers know it, such as rho for athrho."""

    name: str
    function: Callable[[Floats], Floats]
    """An increasing one."""
    derivative: Callable[[Floats], Floats]


@dataclass(frozen=True, kw_only=True)
class Ancillary:
    """A parameter that belongs to no equation, on a scale on which it can take any value."""

    name: str
    equation: str
    """Its ``equation`` in ``tidy()``."""
    label: str
    """Its row in a publication table, which shows it transformed."""
    prior: Prior
    start: float = 0.0
    transformed: Transformed | None = None
    is_dispersion: bool = False
    """A dispersion is not among ``params``, and AIC and BIC do not count it, as in Stata."""


@dataclass(frozen=True)
class NoOptions:
    pass


@dataclass(frozen=True, kw_only=True, eq=False)
class Family(ABC):
    """One kind of model, as it stands for the rows being fitted.

    A subclass's docstring becomes that of its function, with Parameters and Returns added.
    In every method, ``y`` has an array for each outcome, and ``index`` has one for each equation
    and then each ancillary parameter. They broadcast, and their last axis is the rows.
    """

    name: ClassVar[str]
    """Of its function, and its ``kind`` in study files and saved fits."""
    title: ClassVar[str]
    """As in the middle of a sentence."""
    formulas: ClassVar[dict[str, str]] = {"formula": "An R-style formula."}
    """The names of its function's first arguments, and their descriptions."""
    Options: ClassVar[type[Any]] = NoOptions
    """A frozen dataclass, whose fields are made by ``core.options.option``."""
    ratio: ClassVar[str | None] = None
    """What an exponentiated coefficient is called, if it means anything."""
    is_categorical: ClassVar[bool] = False
    """Whether its `bins` are the outcomes' own values."""
    is_continuous: ClassVar[bool] = False
    """Whether its likelihood is a density, which cannot be ranked against a probability."""
    is_concave: ClassVar[bool] = True
    """Whether the curvature exists, and is positive semi-definite, everywhere."""
    has_one_index: ClassVar[bool] = True
    """Whether it always has one equation. It then takes group terms in its fit by likelihood."""
    is_normal: ClassVar[bool] = False
    """Whether its log likelihood is quadratic in the index, so that Laplace's method is exact."""
    takes_offsets: ClassVar[bool] = True
    has_cutpoints: ClassVar[bool] = False
    """Whether its `ancillary` parameters are increasing cutpoints, in place of an intercept."""
    unselected: ClassVar[float] = np.nan
    """An outcome's code in the rows that its formula's selection leaves out."""
    likelihood_only: ClassVar[tuple[str, ...]] = ()
    """The options that its Bayesian form does not take."""
    separation_remedy: ClassVar[str] = "the Bayesian fit (ss.bayes)"

    options: Any
    outcomes: tuple[Outcome, ...]
    model_matrices: tuple[ModelMatrix, ...]
    y: Floats
    """The fitted rows' outcomes, as `read_outcome` codes them."""

    # What every family declares.

    @property
    @abstractmethod
    def link(self) -> Link: ...

    @staticmethod
    @abstractmethod
    def read_outcome(formula: Formula, data: pd.DataFrame) -> tuple[Outcome, Floats]:
        """The left-hand side, and its value in each row; or an error that says what it must be."""

    @abstractmethod
    def log_likelihood(self, y: Floats, index: Sequence[Floats]) -> Floats:
        """Of each row, with all its constants."""

    @abstractmethod
    def derivatives(self, y: Floats, index: Sequence[Floats]) -> Derivatives: ...

    def slopes(self, y: Floats, index: Sequence[Floats]) -> Sequence[Floats]:
        """The first `derivatives` alone, which is all that replicate weights need."""
        return self.derivatives(y, index).slopes

    @abstractmethod
    def draw(self, indices: Indices, rng: np.random.Generator) -> Floats:
        """New outcomes, for predictive checks: outcomes by draws by rows."""

    # Its parameters.

    @cached_property
    def equations(self) -> Sequence[EquationRole]:
        """By default one for each formula."""
        return [
            EquationRole(k, outcome.name, self.quantity(outcome.name).label)
            for k, outcome in enumerate(self.outcomes)
        ]

    @property
    def ancillary(self) -> Sequence[Ancillary]:
        return ()

    @property
    def centre(self) -> float:
        """A typical index, where the search starts and the intercept's prior is centred."""
        return 0.0 if self.is_categorical else float(self.link.function(self.y.mean()))

    def rising_towards(self) -> Floats | None:
        """For each equation and row, the sign of the infinite index that would fit it best.

        It is 0 where a finite one does. With these, separation is an error that names its terms.
        """
        return None

    def separation(self, matrices: Sequence[Matrix]) -> Iterator[Inequalities]:
        """Each way in which estimates can be infinite, given each equation's columns."""
        if (towards := self.rising_towards()) is None:
            return
        for k, signs in enumerate(towards):
            rows = self.y[k] != self.unselected
            names, outcome = self.model_matrices[k].names, self.outcomes[k].name
            yield Inequalities.of_index(matrices[k][rows], signs[rows], names, outcome)

    @property
    def typical_mean(self) -> float:
        """That at which averaging over clusters' effects is exact."""
        return float(self.y[0].mean())

    def ancillary_across_clusters(
        self, ancillary: Floats, sd: Sequence[Floats], attenuation: Sequence[Floats]
    ) -> Floats:
        """Their draws once each equation's cluster effects, of this sd, are integrated out.

        That multiplies the equation's index by its attenuation.
        """
        return ancillary

    def residual_variance(self, ancillary: Floats) -> Floats | float | None:
        """Of an outcome on the scale of the index, under each draw, for intraclass correlations."""
        return self.link.variance

    # Its quantities.

    @property
    def unit(self) -> units.Unit:
        if self.outcomes[0].is_event:
            return units.PROBABILITY
        return units.amount("mean", sd=float(self.y.std()))

    def quantity(self, outcome: Wanted) -> IndexQuantity:
        """The one that ``outcome=`` names."""
        [own] = self.outcomes
        if outcome is not None:
            check_choice("outcome", str(outcome), [own.name])
        return Mean(label=own.label, unit=self.unit, link=self.link)

    @property
    def levels(self) -> Sequence[str]:
        """If its quantities are the probabilities of an outcome's levels, those levels."""
        return ()

    @property
    def default_outcome(self) -> str | None:
        """What names its default quantity in other models of the same outcomes, if None may not."""
        return None

    def estimand(self, request: Request) -> Estimand:
        variables = [name for matrix in self.model_matrices for name in matrix.variables]
        return Estimand(
            quantity=self.quantity(request.outcome), variables=list(dict.fromkeys(variables))
        )

    @property
    def endogenous(self) -> Sequence[str]:
        """The predictors that are outcomes too. A prediction sums over their values."""
        return ()

    # Its diagnostics. Where one of these gives None, that kind of residual is refused.

    @property
    def observable(self) -> Mapping[str, IndexQuantity]:
        """By name, the quantities whose fitted values can be set beside the rows' own answers."""
        names = self.levels or [outcome.name for outcome in self.outcomes]
        return {name: self.quantity(name) for name in names}

    def variance_function(self, mean: Floats) -> Floats | None:
        """The variance of what is observed of such a quantity, apart from any dispersion."""
        return mean * (1 - mean) if self.is_categorical else None

    def deviances(self, y: Floats, index: Sequence[Floats]) -> Floats | None:
        """Twice each row's log likelihood short of a perfect fit's, apart from any dispersion."""
        return -2 * self.log_likelihood(y, index) if self.is_categorical else None

    def tails(self, y: Floats, indices: Indices) -> Tails | None:
        """For one outcome whose values have an order, under indices of one draw."""
        return None

    # How it is learnt and fitted.

    @classmethod
    def with_options(cls, texts: Sequence[str], options: Any) -> list[str]:
        """The formulas, with any terms that the options stand for."""
        if isinstance(options, OffsetOptions):
            return [options.added_to(text) for text in texts]
        return list(texts)

    @classmethod
    def arranged(cls, formulas: Sequence[Formula]) -> list[Formula]:
        """The formulas with their cutpoints or selection, or an error if they do not suit it."""
        return list(formulas)

    @classmethod
    def learn(cls, sample: Sample, matrices: Sequence[Matrix], **fields: Any) -> Self:
        """A family with fields of its own works them out here, from the rows and their columns."""
        return cls(**fields)

    def why_robust(self, index: Sequence[Floats]) -> str | None:
        """Why classical errors would miss, if at this fit they would. They are then robust."""
        return None

    def likelihood_fit(self) -> type | None:
        """A subclass of ``LikelihoodFit``, if it has its own search or more to report."""
        return None

    def posterior_fit(self) -> type | None:
        """A subclass of ``PosteriorFit``, if it has more to report."""
        return None

    def sampler_rows(self) -> type | None:
        """A subclass of ``SamplerRows``, if it has a compiled likelihood for the sampler."""
        return None

    def pymc_distribution(self, indices: SymbolicIndices) -> PymcDistribution | None:
        """Its outcomes' distribution in ``to_pymc()``, as ``partial(pm.Poisson, mu=...)``.

        With None, one is made from `log_likelihood`, `derivatives` and `draw`. Several outcomes
        are rows by outcomes. Import PyMC inside the method, as it is slow to load.
        """
        return None

    # How it is shown.

    @property
    def description(self) -> str:
        """The title, with whatever else is particular to this model."""
        return self.title

    @property
    def coefficient_name(self) -> str:
        """What heads a column of its coefficients."""
        return f"{self.title.removesuffix(' regression').removesuffix(' model')} coefficient"

    @property
    def ratio_name(self) -> str | None:
        """The `ratio`, which a family may name by its outcome."""
        return self.ratio

    @property
    def display_order(self) -> Sequence[int]:
        """Of the equations in a publication table."""
        return range(len(self.equations))

    def checks(self, index: Sequence[Floats], coefficients: int) -> list[tuple[str, str]]:
        """Its own rows of ``fit.checks()``."""
        return []

    @cached_property
    def _cuts(self) -> Floats:
        cuts = np.unique(np.quantile(self.y, [0.1, 0.25, 0.5, 0.75, 0.9], method="lower"))
        return cuts[cuts < self.y.max()] if cuts[0] < self.y.max() else self.y.min(axis=1)

    def bins(self, names: Sequence[str]) -> list[str]:
        """The ranges of outcomes whose shares a predictive check compares, given their names."""
        cuts = [answer_text(float(f"{cut:.4g}")) for cut in self._cuts]
        between = [f"over {low}, to {high}" for low, high in pairwise(cuts)]
        return [f"{names[0]}: {x}" for x in (f"up to {cuts[0]}", *between, f"over {cuts[-1]}")]

    def bin_of(self, y: Floats) -> Ints:
        """Which of the `bins` each row's outcomes are in."""
        return np.searchsorted(self._cuts, y[0])
