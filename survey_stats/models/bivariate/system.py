"""Two equations, how one feeds the other, and the probabilities that they imply."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import FormulaError, OptionError
from survey_stats.formula.design import Design, Variable
from survey_stats.formula.terms import Formula
from survey_stats.models.bivariate import cdf
from survey_stats.models.bivariate.events import Event, Pattern, default_event, read_event
from survey_stats.models.contract import Predictor
from survey_stats.models.equation import Equation
from survey_stats.models.groups import Group
from survey_stats.models.parametric import ParametricFit

_WIDE_INTERVAL = 0.6


@dataclass(frozen=True)
class Treatment:
    """In a recursive model, the outcome that is also a predictor of the other."""

    equation: int
    column: str
    answers: tuple[object, object]
    """The column's value for no, and for yes."""
    excluded: tuple[str, ...]
    """The variables that are in its equation only."""


def _excluded(own: Design, other: Design, x: Floats, other_x: Floats) -> tuple[str, ...]:
    """The variables of one equation that the other lacks, and does not absorb.

    State effects absorb a state's policy. A few hundred rows usually show that nothing does.
    """

    def adds(columns: list[int], step: int) -> bool:
        known, new = (
            m[::step] / (np.linalg.norm(m[::step], axis=0) + 1e-300)
            for m in (other_x, x[:, columns])
        )
        known = np.column_stack([known, np.ones(len(known))])
        return bool(np.linalg.norm(new - known @ np.linalg.lstsq(known, new)[0]) > 1e-7)

    candidates = {
        name: [j for j, column in enumerate(own.columns) if name in column.variables]
        for name in own.variables
        if name not in other.variables
    }
    steps = (len(x) // 300 + 1, 1)
    return tuple(
        name for name, columns in candidates.items() if any(adds(columns, step) for step in steps)
    )


def _find_treatment(
    equations: Sequence[Equation], data: pd.DataFrame, matrices: Sequence[Floats], outcomes: Floats
) -> Treatment | None:
    formulas = [equation.design.formula for equation in equations]
    a, b = formulas
    for name in {*a.outcome_columns} & {*b.outcome_columns}:
        raise FormulaError(
            f"Both outcomes come from {name!r}. A bivariate probit needs two questions."
        )
    for name in {*a.outcome_columns, *b.outcome_columns} & {*a.group_columns, *b.group_columns}:
        raise FormulaError(
            f"{name!r} is an outcome, so it cannot be a group. Make it a plain term."
        )
    feeding = [
        (i, name)
        for i in (0, 1)
        for name in formulas[i].outcome_columns
        if name in formulas[1 - i].predictor_columns
    ]
    if not feeding:
        return None
    if len({i for i, _ in feeding}) > 1:
        raise FormulaError(
            f"{feeding[0][1]!r} and {feeding[-1][1]!r} are each in the other's equation. The four "
            "probabilities of such a model do not add to one. Keep one direction only."
        )
    i, name = feeding[0]
    levels = frames.as_answers(pd.Series(data[name].unique())).remove_unused_categories().categories
    if len(formulas[i].outcome_columns) > 1 or len(levels) > 2:
        raise FormulaError(
            f"{name!r} is in one equation's outcome and among the other's predictors, but is more "
            "than that yes/no outcome. Make the outcome a column with ss.recode, and use it in "
            "both."
        )
    no, yes = (data[name].iloc[int(row)] for row in (outcomes[i].argmin(), outcomes[i].argmax()))
    return Treatment(
        i,
        name,
        (no, yes),
        _excluded(equations[i].design, equations[1 - i].design, matrices[i], matrices[1 - i]),
    )


def learn_system(
    formulas: Sequence[Formula], data: pd.DataFrame
) -> tuple[tuple[Equation, ...], Treatment | None, list[Floats], Floats]:
    """The equations, the treatment if there is one, the design matrices and the outcomes."""
    equations, matrices, outcomes = zip(
        *(Equation.learn(formula, data) for formula in formulas), strict=True
    )
    y = np.array(outcomes)
    treatment = _find_treatment(equations, data, matrices, y) if len(formulas) > 1 else None
    return equations, treatment, list(matrices), y


def shared_groups(equations: Sequence[Equation], event: Event) -> tuple[Group, ...]:
    """The group terms that every outcome in an event has."""
    first, *others = (equations[i].groups for i in event.wanted)
    return tuple(group for group in first if all(group in groups for groups in others))


@dataclass(frozen=True)
class SystemPredictor(Predictor):
    """P(a, b) = Φ₂(±index of a, ±index of b at that value of a, ±rho)."""

    equations: tuple[Equation, ...]
    treatment: Treatment | None
    parameters: Floats
    seed: int
    event: Event
    intervened: bool = False
    """Whether the treatment is set from outside, and so tells nothing of the other's error."""

    def index(self, i: int, data: pd.DataFrame, pattern: Pattern) -> Floats:
        """One equation's index, with the treatment at its value in the pattern, if it has one."""
        cause = self.treatment
        if cause and cause.equation != i and cause.equation in pattern:
            data = data.assign(**{cause.column: cause.answers[pattern[cause.equation]]})
        own = self.parameters[:, self.equations[0].size * i :]
        return self.equations[i].index(data, own, self.seed)

    def _log_probability(self, data: pd.DataFrame, pattern: Pattern) -> Floats:
        cause = self.treatment
        if cause and cause.equation not in pattern and not self.intervened:
            cells = (
                self._log_probability(data, {**pattern, cause.equation: v}) for v in (False, True)
            )
            with np.errstate(invalid="ignore"):
                return np.asarray(np.logaddexp(*cells))
        signs = {i: 2.0 * value - 1 for i, value in pattern.items()}
        signed = [sign * self.index(i, data, pattern) for i, sign in signs.items()]
        if len(signed) == 1:
            return np.asarray(special.log_ndtr(signed[0]))
        return cdf.log_cdf(signed[0], signed[1], self.parameters[:, -1], signs[0] * signs[1])

    def probability(self, data: pd.DataFrame) -> Floats:
        log_p = self._log_probability(data, {**self.event.wanted, **self.event.given})
        if self.event.given:
            log_p -= self._log_probability(data, self.event.given)
        return np.exp(np.minimum(log_p, 0))

    def condition(self, data: pd.DataFrame) -> Floats | None:
        return np.exp(self._log_probability(data, self.event.given)) if self.event.given else None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SystemFit(ParametricFit):
    """What bivariate probits share, however they were estimated. athrho is the last parameter."""

    treatment: Treatment | None

    @property
    def outcomes(self) -> list[str]:
        return [equation.outcome.name for equation in self.equations]

    @property
    def rho(self) -> float:
        """The correlation between the two equations' errors."""
        return float(np.tanh(self.uncertainty.typical()[:, -1]).mean())

    @property
    def variables(self) -> Mapping[str, Variable]:
        """The treatment is not among them: predictions sum over both of its values."""
        cause = self.treatment.column if self.treatment else None
        return {name: variable for name, variable in super().variables.items() if name != cause}

    @property
    def settable(self) -> list[str]:
        return [*super().settable, *([self.treatment.column] if self.treatment else [])]

    def _event(self, outcome: str | None) -> Event:
        if outcome is not None:
            return read_event(outcome, self.outcomes)
        return default_event(self.treatment.equation if self.treatment else None)

    def event(self, outcome: str | None = None) -> str:
        record = self.sample.provenance
        return self._event(outcome).text([record.label(name) for name in self.outcomes])

    def place_groups(self, outcome: str | None = None) -> tuple[Group, ...]:
        return shared_groups(self.equations, self._event(outcome))

    def predictor(
        self, parameters: Floats, seed: int, outcome: str | None = None, fixed: Collection[str] = ()
    ) -> SystemPredictor:
        event, cause = self._event(outcome), self.treatment
        intervened = cause is not None and cause.column in fixed
        if cause and intervened and cause.equation in {*event.wanted, *event.given}:
            raise OptionError(
                f"at= sets {cause.column!r} for everyone, so only "
                f"{self.outcomes[1 - cause.equation]!r} "
                "is left to predict. To condition on it instead, leave it out of at=."
            )
        return SystemPredictor(self.equations, self.treatment, parameters, seed, event, intervened)

    def indices(self, data: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each equation's linear index at the estimate, with the treatment as the data have it."""
        people = self._people(data, None)
        predictor = self.predictor(self.mean_parameters(), 0)
        columns = {name: predictor.index(i, people, {})[0] for i, name in enumerate(self.outcomes)}
        return pd.DataFrame(columns, people.index)

    @abstractmethod
    def rho_interval(self, level: float = 0.95) -> tuple[float, float]: ...

    def rho_warnings(self, level: float = 0.95) -> list[str]:
        """What the uncertainty in rho says against the estimates."""
        low, high = self.rho_interval(level)
        weak = f"rho is weakly determined: its interval runs from {low:.2f} to {high:.2f}."
        return [weak] if high - low > _WIDE_INTERVAL else []

    def identification_warnings(self) -> list[str]:
        if self.treatment is None or self.treatment.excluded:
            return []
        cause, effect = self.outcomes[:: 1 - 2 * self.treatment.equation]
        return [
            f"No exclusion restriction: whatever predicts {cause} is also in the equation for "
            f"{effect}, so identification of its effect rests on the normality of the errors alone."
        ]

    @property
    def _kind(self) -> str:
        return f"{'recursive' if self.treatment else 'seemingly unrelated'} bivariate probit"
