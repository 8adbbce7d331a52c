"""The specification of a regression: a family and its equations."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import linalg

from survey_stats.core import frames, parallel
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import DataError, FormulaError
from survey_stats.core.settings import settings
from survey_stats.core.split_matrix import Matrix, SplitMatrix, side_by_side, sums_of_squares
from survey_stats.designs.sample import Sample
from survey_stats.designs.survey import SurveyDesign
from survey_stats.formula.model_matrix import INTERCEPT, ModelMatrix
from survey_stats.formula.outcome import selected_rows
from survey_stats.formula.terms import Formula, GroupTerm
from survey_stats.models import identification
from survey_stats.models.equation import Equation
from survey_stats.models.estimand import Estimand, Request, Wanted
from survey_stats.models.family import Family
from survey_stats.models.rarity import rare_coefficients
from survey_stats.models.specification import Specification
from survey_stats.multilevel.groups import Group
from survey_stats.multilevel.place_terms import PlaceTerms
from survey_stats.multilevel.slopes import SlopeGroup


class Parameter(NamedTuple):
    name: str
    equation: str
    term: str
    kind: str


def _in_full(matrices: Sequence[Matrix]) -> list[Floats]:
    arrays = {x_id: np.asarray(x) for x_id, x in {id(x): x for x in matrices}.items()}
    return [arrays[id(x)] for x in matrices]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Regression(Specification):
    """Its parameters are each equation's in turn, and then the family's ancillary ones."""

    family: Family
    equations: tuple[Equation, ...]
    texts: tuple[str, ...]
    """The formulas as a refit takes them, without any terms that the options add."""

    @property
    def model_matrices(self) -> Sequence[ModelMatrix]:
        offsets = [equation.offset for equation in self.equations if equation.offset]
        slopes = [group.model_matrix for group in self.groups if isinstance(group, SlopeGroup)]
        return [*self.family.model_matrices, *offsets, *slopes]

    @property
    def outcomes(self) -> list[str]:
        return [outcome.name for outcome in self.family.outcomes]

    @property
    def y(self) -> Floats:
        return self.family.y

    def estimand(self, request: Request) -> Estimand:
        return self.family.estimand(request)

    def each_level(self, outcome: Wanted) -> Sequence[str]:
        is_whole = outcome is None or (
            outcome in self.outcomes and outcome not in self.family.levels
        )
        return self.family.levels if is_whole else ()

    @cached_property
    def informing(self) -> Sample:
        rows = np.all([equation.rows for equation in self.equations], axis=0)
        return self.sample if rows.all() else self.sample.for_counting(rows)

    @cached_property
    def predictable(self) -> Mask:
        data = self.sample.data
        if self.informing is self.sample:
            return np.ones(len(data), dtype=bool)
        return ~np.any([frames.is_missing(data[name]) for name in self.inputs], axis=0)

    def sample_of(self, equation: Equation) -> Sample:
        """With only the rows that it learns from, for counting the respondents in its levels."""
        return self.sample if equation.rows.all() else self.sample.for_counting(equation.rows)

    def rare_terms(self, equation: Equation) -> set[str]:
        """Its `rare_coefficients`. They take a pass over the rows, and every table needs them."""
        key = (equation.name, settings.min_cell)
        if key not in self._rare_terms:
            found = rare_coefficients(equation.model_matrix, self.sample_of(equation))
            self._rare_terms[key] = found
        return self._rare_terms[key]

    @cached_property
    def _rare_terms(self) -> dict[tuple[str, int], set[str]]:
        return {}

    def rare_parameters(self) -> set[str]:
        """The names of those that would give a figure for a level that too few respondents have."""
        rare: set[str] = set()
        for k, equation in enumerate(self.equations):
            if self.family.equations[k].is_rare:
                rare.update(x.name for x in self.listed_parameters if x.equation == equation.name)
            rare.update(self.prefix(equation) + term for term in self.rare_terms(equation))
        return rare

    def matrices(self) -> list[Floats]:
        """The `compact_matrices` as plain arrays."""
        return _in_full(self.compact_matrices())

    def compact_matrices(self) -> list[Matrix]:
        """Each equation's columns in the fitted rows. Those of one formula share a matrix."""
        places = [role.formula for role in self.family.equations]
        one_of_each = dict(zip(places, self.equations, strict=True))
        built = {k: x.fitted_matrix(self.sample.data) for k, x in one_of_each.items()}
        return [built[k] for k in places]

    @property
    def groups(self) -> tuple[Group, ...]:
        groups = (group for equation in self.equations for group in equation.groups)
        return tuple(dict.fromkeys(groups))

    @property
    def endogenous(self) -> Sequence[str]:
        return self.family.endogenous

    @property
    def has_offsets(self) -> bool:
        return any(equation.offset for equation in self.equations)

    def offsets(self) -> list[Floats]:
        """Each equation's, in the fitted rows."""
        return [equation.offset_in(self.sample.data) for equation in self.equations]

    def prefix(self, equation: Equation) -> str:
        """What the names of an equation's parameters start with."""
        return f"{equation.name}:" if len(self.equations) > 1 else ""

    @cached_property
    def listed_parameters(self) -> list[Parameter]:
        """In order.

        The kinds are coefficient; a group term's sd, effect and shape (such as a correlation);
        ancillary and dispersion.
        """
        found = []
        for equation in self.equations:
            own = [(term, "coefficient") for term in equation.model_matrix.names]
            own += [(group.sd_name, "sd") for group in equation.groups]
            own += [parameter for group in equation.groups for parameter in group.parameters]
            prefix = self.prefix(equation)
            found += [Parameter(prefix + term, equation.name, term, kind) for term, kind in own]
        for one in self.family.ancillary:
            kind = "dispersion" if one.is_dispersion else "ancillary"
            found.append(Parameter(one.name, one.equation, one.name, kind))
        return found

    @cached_property
    def parameter_names(self) -> pd.Index:
        return pd.Index([x.name for x in self.listed_parameters])

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """The ``equation``, ``term`` and ``kind`` of the `listed_parameters`, by their names."""
        rows = [x[1:] for x in self.listed_parameters]
        return pd.DataFrame(rows, index=self.parameter_names, columns=Parameter._fields[1:])

    def of_kind(self, *kinds: str) -> Mask:
        """Which of the `parameters` are of these kinds."""
        return np.array([x.kind in kinds for x in self.listed_parameters], dtype=bool)

    @property
    def slopes(self) -> list[str]:
        """The names of the coefficients other than intercepts."""
        coefficients = (x for x in self.listed_parameters if x.kind == "coefficient")
        return [x.name for x in coefficients if x.term != INTERCEPT]

    @property
    def ancillary_names(self) -> list[str]:
        """With those of their transformations."""
        ancillary = self.family.ancillary
        return [x.name for x in ancillary] + [
            x.transformed.name for x in ancillary if x.transformed
        ]

    @cached_property
    def starts(self) -> list[int]:
        """Where each equation's parameters start, and then the ancillary ones."""
        return np.cumsum([0, *(equation.size for equation in self.equations)]).tolist()

    def of_equation(self, k: int, parameters: Floats) -> Floats:
        return parameters[..., self.starts[k] : self.starts[k + 1]]

    def ancillary_of(self, parameters: Floats) -> Floats:
        return parameters[..., self.starts[-1] :]

    def robust_because(self, reason: str | None) -> Self:
        """With robust errors, if there is a reason for them."""
        sampling = replace(self.sample.sampling, robust_because=reason)
        return replace(self, sample=replace(self.sample, sampling=sampling))

    def without_groups(self, unwanted: Collection[GroupTerm]) -> Self:
        smaller = tuple(equation.without_groups(unwanted)[0] for equation in self.equations)
        return replace(self, equations=smaller)

    def kept_without(self, unwanted: Collection[GroupTerm]) -> list[bool]:
        """Which of the `parameters` are left `without_groups`."""
        kept = [x for equation in self.equations for x in equation.without_groups(unwanted)[1]]
        return kept + [True] * len(self.family.ancillary)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A specification with its model matrices built, ready to be fitted."""

    spec: Regression
    compact_matrices: Sequence[Matrix]
    whitening: Sequence[Floats]
    """For each matrix x, a T for which the coefficients of x T are all of like size."""
    centres: Floats
    """What is taken from the columns first, if cutpoints stand in for their intercept."""

    @cached_property
    def matrices(self) -> list[Floats]:
        return _in_full(self.compact_matrices)

    @property
    def whiten(self) -> Floats:
        """From whitened coefficients, and the ancillary parameters, to their own units."""
        family = self.spec.family
        whiten = linalg.block_diag(*self.whitening, np.eye(len(family.ancillary)))
        if family.has_cutpoints:
            width = len(self.centres)
            whiten[width:, :width] = self.centres @ self.whitening[0]
        return np.asarray(whiten)

    def whitened(self) -> list[Floats]:
        """The `compact_whitened` as plain arrays."""
        return _in_full(self.compact_whitened())

    def compact_whitened(self) -> list[Matrix]:
        """Each equation's columns, in which the coefficients are those that `whiten` takes."""
        found: dict[int, Matrix] = {}
        for k, role in enumerate(self.spec.family.equations):
            if role.formula not in found:
                found[role.formula] = self._whitened(self.compact_matrices[k], self.whitening[k])
        return [found[role.formula] for role in self.spec.family.equations]

    def _whitened(self, x: Matrix, whitening: Floats) -> Matrix:
        if not isinstance(x, SplitMatrix):
            centred = x - self.centres if self.centres.any() else x
            return (whitening.T @ centred.T).T
        if self.centres.any():  # Taking them from an indexed column would fill it.
            x, whitening = _with_constant(x), np.vstack([-self.centres @ whitening, whitening])
        assert isinstance(x, SplitMatrix)
        return identification.well_scaled(x).mixed(whitening)


def _with_place_groups(equation: Equation, terms: PlaceTerms, data: pd.DataFrame) -> Equation:
    """With the place model's own form of each group term that it has."""
    own = {frozenset(group.term.columns): group for group in terms.groups(data)}
    for group in equation.groups:
        if group.term.slopes and frozenset(group.term.columns) in own:
            raise FormulaError(
                f"The place model has its own term for {group.term.name}, which takes no slopes. "
                "Take them out of the formula, or leave out population=."
            )
    groups = (own.get(frozenset(group.term.columns), group) for group in equation.groups)
    return replace(equation, groups=tuple(groups))


def read_formulas(
    kind: type[Family], options: Any, texts: Sequence[str], design: SurveyDesign
) -> list[Formula]:
    """A model's formulas, with all that its family and its options add to them."""
    whole = kind.with_options(texts, options)
    return kind.arranged(design.read_formulas(whole, offsets=kind.takes_offsets))


def _with_constant(x: Matrix) -> Matrix:
    return side_by_side([np.ones((len(x), 1), order="F"), x])


def _whitening(equation: Equation, x: Matrix) -> Floats:
    names = equation.model_matrix.names
    if not equation.rows.all():
        x = x[equation.rows]
    if not equation.formula.has_cutpoints:
        return identification.whitening(x, names)
    return identification.whitening(_with_constant(x), ["the cutpoints", *names])[1:, 1:]


def _centres(x: Matrix) -> Floats:
    """The means of the columns that lie far from zero. A rare level's column stays sparse."""
    mean = x.sum(axis=0) / len(x)
    return np.where(2 * mean**2 > sums_of_squares(x) / len(x), mean, 0)


def specify(
    kind: type[Family],
    options: Any,
    *,
    texts: Sequence[str],
    formulas: Sequence[Formula],
    sample: Sample,
    place_terms: PlaceTerms | None = None,
) -> Prepared:
    """Learn a model from its rows. Raises any error that does not need its estimates."""
    data = sample.data
    equations = []
    y = np.full((len(formulas), len(data)), kind.unselected)
    for k, formula in enumerate(formulas):
        rows = selected_rows(formula, data)
        if not rows.any():
            raise DataError(f"No row is selected, so {formula.outcome.text} is never observed.")
        outcome, y[k, rows] = kind.read_outcome(formula, data if rows.all() else data[rows])
        equation = Equation.learn(formula, outcome, data, rows)
        equation.offset_in(data)  # An offset that is undefined is reported now.
        equations.append(
            _with_place_groups(equation, place_terms, data) if place_terms else equation
        )
    y.flags.writeable = False
    matrices = parallel.map_blocks(lambda equation: equation.fitted_matrix(data), equations)
    family = kind.learn(
        sample,
        matrices,
        options=options,
        outcomes=tuple(equation.outcome for equation in equations),
        model_matrices=tuple(equation.model_matrix for equation in equations),
        y=y,
    )
    roles = family.equations
    spec = Regression(
        sample=sample,
        place_terms=place_terms,
        family=family,
        equations=tuple(replace(equations[role.formula], name=role.name) for role in roles),
        texts=tuple(texts),
    )
    return prepared_for(spec, [matrices[role.formula] for role in roles])


def prepared_for(spec: Regression, matrices: Sequence[Matrix]) -> Prepared:
    family = spec.family
    formulas = [role.formula for role in family.equations]

    def whitening(formula: int) -> Floats:
        k = formulas.index(formula)
        return _whitening(spec.equations[k], matrices[k]) * family.link.scale

    of_formula = parallel.map_blocks(whitening, range(len(family.outcomes)))
    return Prepared(
        spec=spec,
        compact_matrices=matrices,
        whitening=[of_formula[formula] for formula in formulas],
        centres=_centres(matrices[0]) if family.has_cutpoints else np.zeros(0),
    )
