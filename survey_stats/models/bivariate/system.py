"""Two equations, how one feeds the other, and the probabilities that they imply."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
from scipy import special

from survey_stats.core import frames
from survey_stats.core.arrays import Floats, Mask
from survey_stats.core.errors import FormulaError, OptionError
from survey_stats.formula import values
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.terms import Formula
from survey_stats.models.bivariate import cdf
from survey_stats.models.bivariate.events import Event, Pattern, default_event, read_event
from survey_stats.models.contract import Predictor, Steps
from survey_stats.models.equation import Equation
from survey_stats.models.links import PROBIT
from survey_stats.models.orthants import Form, Orthant, Side
from survey_stats.models.parametric import ParametricFit
from survey_stats.models.question import Question, Scenario, Setting, Treatment

_WIDE_INTERVAL = 0.6


def _excluded(own: ModelMatrix, other: ModelMatrix, x: Floats, other_x: Floats) -> tuple[str, ...]:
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
    formulas = [equation.model_matrix.formula for equation in equations]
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
        _excluded(
            equations[i].model_matrix, equations[1 - i].model_matrix, matrices[i], matrices[1 - i]
        ),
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


def _orthants(pattern: Pattern, summed: Treatment | None) -> list[Orthant]:
    """The orthants that make up a pattern. A treatment that it leaves open takes both values."""
    if summed and summed.equation not in pattern:
        both = ({**pattern, summed.equation: value} for value in (False, True))
        return [orthant for whole in both for orthant in _orthants(whole, summed)]
    given = {summed.column: summed.answers[pattern[summed.equation]]} if summed else {}
    return [
        [
            Side(
                i,
                2.0 * value - 1,
                Setting().fixing(given if summed and summed.equation != i else {}),
            )
            for i, value in pattern.items()
        ]
    ]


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

    def _log_orthant(self, data: pd.DataFrame, orthant: Orthant) -> Floats:
        signed = [
            side.sign * self.index(side.equation, data.assign(**dict(side.given.values)), {})
            for side in orthant
        ]
        if len(signed) == 1:
            return np.asarray(special.log_ndtr(signed[0]))
        sign = orthant[0].sign * orthant[1].sign
        return cdf.log_cdf(signed[0], signed[1], self.parameters[:, -1], sign)

    def _log_probability(self, data: pd.DataFrame, pattern: Pattern) -> Floats:
        summed = None if self.intervened else self.treatment
        parts = (self._log_orthant(data, orthant) for orthant in _orthants(pattern, summed))
        with np.errstate(invalid="ignore"):
            return np.asarray(reduce(np.logaddexp, parts))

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

    @property
    def rho(self) -> float:
        """The correlation between the two equations' errors."""
        return float(np.tanh(self.uncertainty.typical()[:, -1]).mean())

    def _event(self, outcome: str | Event | None) -> Event:
        if isinstance(outcome, Event):
            return outcome
        if outcome is not None:
            return read_event(outcome, self.outcomes)
        return default_event(self.treatment.equation if self.treatment else None)

    def event(self, outcome: str | None = None) -> str:
        label = self.sample.provenance.label
        names = [
            label(e.outcome.name)
            if e.model_matrix.formula.outcome.kind == "name"
            else e.outcome.label
            for e in self.equations
        ]
        return self._event(outcome).text(names)

    def steps(self, outcome: str | None) -> Steps:
        event, first = self._event(outcome), self.treatment.equation if self.treatment else 0
        answers = dict(zip((first, 1 - first), np.indices((2, 2)) == 1, strict=True))

        def cells(pattern: Pattern) -> Mask:
            met = (answers[i] == value for i, value in pattern.items())
            return reduce(np.logical_and, met, np.ones((2, 2), dtype=bool))

        no, yes = (Event({1 - first: True}, {first: value}) for value in (False, True))
        return Steps(
            first=Event({first: True}, {}),
            second=(no, yes),
            wanted=cells({**event.wanted, **event.given}),
            given=cells(event.given),
        )

    def happened(self, outcome: str | None = None) -> Floats:
        event = self._event(outcome)
        wanted, given = (
            np.all(
                [np.ones(self.nobs), *(self.observed[i] == x for i, x in pattern.items())], axis=0
            )
            for pattern in (event.wanted, event.given)
        )
        return np.where(given, wanted, np.nan)

    def designs_behind(self, outcome: str | None, recursion: bool) -> list[ModelMatrix]:
        event, cause = self._event(outcome), self.treatment
        used = {*event.wanted, *event.given, *([cause.equation] if cause and recursion else [])}
        return [
            self.model_matrices[i]
            for i in sorted(used, key=lambda i: not cause or i != cause.equation)
        ]

    def condition_of(self, outcome: str | None) -> str | None:
        return str(outcome).partition("|")[2].strip() if self._event(outcome).given else None

    def involves_treatment(self, outcome: str | None) -> bool:
        event, cause = self._event(outcome), self.treatment
        return cause is not None and cause.equation in {*event.wanted, *event.given}

    def _intervened(self, outcome: str | None, fixed: Collection[str]) -> bool:
        cause = self.treatment
        if cause is None or cause.column not in fixed:
            return False
        if self.involves_treatment(outcome):
            raise OptionError(
                f"Setting {cause.column!r} for everyone leaves only "
                f"{self.outcomes[1 - cause.equation]!r} to predict. To condition on it instead, "
                "leave it out of at= and variables=."
            )
        return True

    def predictor(
        self, parameters: Floats, seed: int, outcome: str | None = None, fixed: Collection[str] = ()
    ) -> SystemPredictor:
        event, intervened = self._event(outcome), self._intervened(outcome, fixed)
        return SystemPredictor(self.equations, self.treatment, parameters, seed, event, intervened)

    def form(self, question: Question, scenario: Scenario, people: pd.DataFrame) -> Form:
        event, cause = self._event(question.outcome), self.treatment
        if cause and question.reading == "observed":
            answers = frames.as_answers(people[cause.column])
            [yes] = values.positions(answers.categories, cause.answers[1:])
            own = Side(cause.equation, np.where(answers.codes == yes, 1.0, -1.0))
            [[side]] = _orthants(event.wanted, None)
            return Form(PROBIT, [[own, side]], [[own]], by_row=True)
        as_stata = question.reading == "stata"
        summed = (
            None if as_stata or self._intervened(question.outcome, scenario[0].names) else cause
        )
        return Form(
            PROBIT,
            _orthants({**event.wanted, **event.given}, summed),
            _orthants(event.given, summed) if event.given else (),
            by_row=as_stata,
        )

    def treatment_effect(self, on_treated: bool = False) -> Floats:
        """The realised average effect. On the treated, it conditions on their being treated."""
        if (cause := self.treatment) is None:
            raise OptionError(
                "Neither outcome is in the other's equation, so there is no treatment."
            )
        question = Question([(Setting().fixing({cause.column: x}),) for x in cause.answers])
        if on_treated:
            treated = self.observed[cause.equation].astype(np.intp) - 1
            question = replace(question, subgroup=treated, reading="observed")
        return np.diff(self.averages(question), axis=1)[:, 0]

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
