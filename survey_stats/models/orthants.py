"""Averages of probabilities that are built from linear indices, with their exact gradients.

An event is a sum of orthants, each F(±index) or Φ₂(±index, ±index, ±rho). A scenario changes few of
the design's columns, so only those are built again.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from survey_stats.core import parallel
from survey_stats.core.arrays import Floats, Ints
from survey_stats.models.equation import Equation
from survey_stats.models.links import Link
from survey_stats.models.people import People
from survey_stats.models.question import Scenario, Setting
from survey_stats.models.uncertainty import Asymptotic, Sampled


class Side(NamedTuple):
    """One equation in an orthant: +1 for yes and -1 for no, and the treatment that it sees."""

    equation: int
    sign: Floats | float = 1.0
    given: Setting = Setting()


Orthant = Sequence[Side]


class Form(NamedTuple):
    """An event's orthants and its condition's. The ratio is of sums, unless it is ``by_row``."""

    link: Link
    event: Sequence[Orthant]
    condition: Sequence[Orthant] = ()
    by_row: bool = False


class _Index(NamedTuple):
    values: Floats
    """Draws by rows."""
    first: int
    """Where its coefficients start among the parameters."""
    matrix: Floats
    columns: Ints
    changed: Floats
    """What the scenario puts in those columns of the matrix."""


class _Probability(NamedTuple):
    values: Floats
    slopes: list[tuple[_Index | None, Floats]]
    """Its derivative in each index; None stands for athrho."""


def _joint(h: _Index, k: _Index, signs: list[Floats], t: Floats, slopes: bool) -> _Probability:
    from survey_stats.models.bivariate import cdf  # A logit never loads Numba.

    a, b = (np.full(h.values.shape[1], sign) for sign in signs)
    if not slopes:
        return _Probability(np.exp(cdf.log_cdf(a * h.values, b * k.values, t, a * b)), [])
    rows = cdf.score(a * h.values[0], b * k.values[0], a * b, t[0], cdf.quadrature(t[0]))
    p = np.exp(rows[0])
    return _Probability(
        p[None], [(h, p * a * rows[1]), (k, p * b * rows[2]), (None, p * a * b * rows[3])]
    )


@dataclass
class _Block:
    """Some people under every draw of the parameters or, with a root, at the estimate."""

    equations: Sequence[Equation]
    parameters: Floats
    root: Floats | None
    people: People
    _bases: dict[tuple[int, Setting], tuple[Floats, Floats]] = field(default_factory=dict)

    def _own(self, i: int) -> tuple[int, Floats]:
        first = sum(equation.size for equation in self.equations[:i])
        return first, self.parameters[:, first:]

    def base(self, side: Side) -> tuple[Floats, Floats]:
        """The matrix and the index before any scenario."""
        if (key := (side.equation, side.given)) not in self._bases:
            equation, (_, own) = self.equations[side.equation], self._own(side.equation)
            shape = (len(self.people.weights), len(equation.model_matrix.columns))
            x = self.people.matrix(equation.model_matrix, side.given, np.arange(shape[1]))
            x = np.broadcast_to(x, shape)
            index = own[:, : shape[1]] @ x.T + self.people.group_effects(equation, own, side.given)
            self._bases[key] = x, index
        return self._bases[key]

    def index(self, side: Side, scenario: Scenario) -> _Index:
        equation, (first, own) = self.equations[side.equation], self._own(side.equation)
        setting, (x, index) = scenario[side.equation % len(scenario)], self.base(side)
        names, setting = setting.names, setting.fixing(dict(side.given.values))
        columns = np.flatnonzero(
            [bool(names & {*c.variables}) for c in equation.model_matrix.columns]
        )
        changed = x[:, :0]
        if len(columns):
            changed = self.people.matrix(equation.model_matrix, setting, columns)
            moved = np.dot(own[:, columns], (changed - x[:, columns]).T)
            index = np.add(moved, index, out=moved)
        if names & {*equation.model_matrix.formula.group_columns}:
            new, old = (self.people.group_effects(equation, own, s) for s in (setting, Setting()))
            index = index + (new - old)
        return _Index(index, first, x, columns, changed)

    def _orthant(self, link: Link, orthant: Orthant, scenario: Scenario) -> _Probability:
        indices = [self.index(side, scenario) for side in orthant]
        signs, slopes = [np.asarray(side.sign) for side in orthant], self.root is not None
        if len(orthant) == 2:
            return _joint(indices[0], indices[1], signs, self.parameters[:, -1], slopes)
        [index], [sign] = indices, signs
        signed = index.values if np.all(sign == 1) else sign * index.values
        p = link.cdf(signed)
        return _Probability(p, [(index, sign * p[0] * link.hazard(signed[0]))] if slopes else [])

    def probability(
        self, link: Link, orthants: Sequence[Orthant], scenario: Scenario
    ) -> _Probability:
        first, *others = (self._orthant(link, orthant, scenario) for orthant in orthants)
        for other in others:
            first = _Probability(first.values + other.values, first.slopes + other.slopes)
        return first

    def total(self, p: _Probability) -> Floats:
        """Each subgroup's weighted sum, realised as the uncertainty expects."""
        weights = self.people.weights
        if self.root is None:
            return p.values @ weights
        gradient = np.zeros((weights.shape[1], len(self.root)))
        for index, slope in p.slopes:
            weighted = weights.T * slope
            if index is None:
                gradient[:, -1] += weighted.sum(axis=1)
                continue
            own = weighted @ index.matrix
            if len(index.changed) < len(slope):
                weighted = weighted.sum(axis=1, keepdims=True)
            own[:, index.columns] = weighted @ index.changed
            gradient[:, index.first : index.first + own.shape[1]] += own
        return np.vstack([p.values @ weights, (gradient @ self.root).T])

    def sums(self, form: Form, scenario: Scenario) -> tuple[Floats, Floats]:
        """The numerator and the denominator of each subgroup's share."""
        p = self.probability(form.link, form.event, scenario)
        if form.condition:
            given = self.probability(form.link, form.condition, scenario)
            if not form.by_row:
                return self.total(p), self.total(given)
            ratio, divisor = p.values / given.values, given.values[0]
            slopes = [(index, slope / divisor) for index, slope in p.slopes]
            slopes += [(index, -slope * ratio[0] / divisor) for index, slope in given.slopes]
            p = _Probability(ratio, slopes)
        total = self.total(p)
        everyone = np.zeros_like(total)
        everyone[: len(self.parameters)] = self.people.weights.sum(axis=0)
        return total, everyone


def shares(
    equations: Sequence[Equation],
    uncertainty: Asymptotic | Sampled,
    form_of: Callable[[Scenario, pd.DataFrame], Form],
    scenarios: Sequence[Scenario],
    everyone: Iterable[People],
    subgroups: int,
) -> Floats:
    """The event's share: realisations by scenarios by subgroups."""
    root = uncertainty.root if isinstance(uncertainty, Asymptotic) else None
    sums = np.zeros((2, uncertainty.realisations, len(scenarios), subgroups))

    def add(people: People) -> None:
        block = _Block(equations, uncertainty.typical(), root, people)
        forms = [form_of(scenario, people.data) for scenario in scenarios]
        for side in (s for f in forms for orthant in (*f.event, *f.condition) for s in orthant):
            block.base(side)  # The threads only read these.

        def one(k: int) -> None:
            sums[:, :, k, people.subgroups] += block.sums(forms[k], scenarios[k])

        parallel.map_blocks(one, range(len(scenarios)))

    with parallel.single_threaded_blas():
        for people in everyone:
            add(people)
    return uncertainty.ratio(*sums)
