"""Two probit equations with correlated errors, one of which may feed the other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError
from survey_stats.core.provenance import Provenance
from survey_stats.core.split_matrix import Matrix
from survey_stats.designs.sample import Sample
from survey_stats.families.bivariate.estimands import AmongTreated, AsStata, ThroughTreatment
from survey_stats.families.bivariate.events import Event, read_event
from survey_stats.families.bivariate.probabilities import EventProbability, GivenOwnTreatment
from survey_stats.families.bivariate.treatment import Treatment, find_treatment
from survey_stats.families.yes_no import YesNoOutcomes
from survey_stats.formula.model_matrix import ModelMatrix
from survey_stats.formula.outcome import Outcome
from survey_stats.models.estimand import Estimand, Request, Wanted
from survey_stats.models.family import Ancillary, Derivatives, PymcDistribution, Transformed
from survey_stats.models.links import PROBIT
from survey_stats.models.quantities import Index, Indices, SymbolicIndices
from survey_stats.multilevel.priors import LKJ, Prior


def _sech_squared(athrho: Floats) -> Floats:
    return 1 - np.tanh(athrho) ** 2


ATHRHO = Ancillary(
    name="athrho",
    equation="correlation",
    label="Correlation of the errors (rho)",
    prior=Prior(LKJ, 0, 2),
    transformed=Transformed(name="rho", function=np.tanh, derivative=_sech_squared),
)
_BOTH = Event({0: True, 1: True}, {})


def event_labels(
    outcomes: Sequence[Outcome], model_matrices: Sequence[ModelMatrix], record: Provenance
) -> tuple[str, ...]:
    return tuple(
        record.label(outcome.name) if matrix.formula.outcome.kind == "name" else outcome.label
        for outcome, matrix in zip(outcomes, model_matrices, strict=True)
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class System(YesNoOutcomes):
    """P(a, b) = Φ₂(±index of a, ±index of b at that value of a, ±rho)."""

    link = PROBIT
    ancillary = (ATHRHO,)
    is_concave = False
    has_one_index = False
    takes_offsets = False
    coefficient_name = "probit coefficient"

    treatment: Treatment | None
    labels: tuple[str, ...]
    """Of the outcomes, as an event names them."""

    @classmethod
    def learn(cls, sample: Sample, matrices: Sequence[Matrix], **fields: Any) -> Self:
        record, model_matrices = sample.provenance, fields["model_matrices"]
        columns = [np.asarray(x) for x in matrices]
        treatment = find_treatment(
            model_matrices, columns, y=fields["y"], data=sample.data, labels=record.labels
        )
        labels = event_labels(fields["outcomes"], model_matrices, record)
        return cls(treatment=treatment, labels=labels, **fields)

    def log_likelihood(self, y: Floats, index: Sequence[Floats]) -> Floats:
        from survey_stats.families.bivariate import cdf  # Numba is slow to load.

        first, second = 2 * y - 1
        h, k = np.atleast_2d(np.where(first, first * index[0], cdf.UNBOUNDED), second * index[1])
        found = cdf.log_cdf(h, k, np.ravel(index[2]), first * second)
        return found.reshape(np.shape(index[0]))

    def derivatives(self, y: Floats, index: Sequence[Floats]) -> Derivatives:
        from survey_stats.families.bivariate.likelihood import row_derivatives

        indices = np.array([np.ravel(index[0]), np.ravel(index[1])])
        _, *slopes, hh, hk, kk, ht, kt, tt = row_derivatives(indices, 2 * y - 1, index[2].flat[0])
        return Derivatives(slopes, [[hh, hk, ht], [hk, kk, kt], [ht, kt, tt]])

    def draw(self, indices: Indices, rng: np.random.Generator) -> Floats:
        first, second = self.display_order
        athrho = indices.ancillary
        error, independent = rng.standard_normal((2, len(athrho), len(indices.data)))
        y = np.empty((2, *error.shape))
        y[first] = indices(Index(first)) + error > 0
        if self.treatment:
            treated, untreated = (Index(second, self.treatment.setting(x)) for x in (True, False))
            index = np.where(y[first], indices(treated), indices(untreated))
        else:
            index = indices(Index(second))
        y[second] = index + np.tanh(athrho) * error + independent / np.cosh(athrho) > 0
        return y

    def pymc_distribution(self, indices: SymbolicIndices) -> PymcDistribution:
        from survey_stats.families.bivariate.generative import distribution

        return distribution(indices, treatment=self.treatment, unselected=self.unselected)

    def ancillary_across_clusters(
        self, ancillary: Floats, sd: Sequence[Floats], attenuation: Sequence[Floats]
    ) -> Floats:
        return np.arctanh(np.tanh(ancillary) * np.prod(attenuation, axis=0))

    @property
    def endogenous(self) -> Sequence[str]:
        return [self.treatment.column] if self.treatment else []

    @property
    def excluded(self) -> Sequence[str] | None:
        """The variables that tell rho from a coefficient; None if it needs none."""
        return self.treatment.excluded if self.treatment else None

    def checks(self, index: Sequence[Floats], coefficients: int) -> list[tuple[str, str]]:
        counts = np.bincount(self.bin_of(self.y), minlength=4)[::-1]
        shown = ", ".join(f"{n:,}" for n in counts)
        return [("Rows that are no/no, no/yes, yes/no and yes/yes", shown)]

    @property
    def description(self) -> str:
        return f"{'recursive' if self.treatment else 'seemingly unrelated'} {self.title}"

    @property
    def display_order(self) -> Sequence[int]:
        """A treatment comes first."""
        treatment = self.treatment
        return (treatment.equation, treatment.outcome_equation) if treatment else (0, 1)

    def _probability(self, event: Event) -> EventProbability:
        label = event.text(self.labels)
        return EventProbability(label=label, event=event, names=self.labels, summed=self.treatment)

    def quantity(self, outcome: Wanted) -> EventProbability:
        """By default a recursive model's final outcome; otherwise both together, as in Stata."""
        if outcome is not None:
            return self._probability(read_event(outcome, [x.name for x in self.outcomes]))
        if self.treatment:
            return self._probability(Event({self.treatment.outcome_equation: True}, {}))
        return self._probability(_BOTH)

    @property
    def default_outcome(self) -> str | None:
        return self.outcomes[self.treatment.outcome_equation].name if self.treatment else None

    def _variables(self, equations: set[int]) -> list[str]:
        """Those of some equations, in the order written, with a treatment first."""
        matrices = (self.model_matrices[k] for k in self.display_order if k in equations)
        names = dict.fromkeys(name for matrix in matrices for name in matrix.variables)
        return sorted(names, key=lambda name: name not in self.endogenous)

    def estimand(self, request: Request) -> Estimand:
        treatment = self.treatment
        quantity = self.quantity(request.outcome)
        if request.as_stata:
            quantity = self._probability(_BOTH) if request.outcome is None else quantity
            quantity = replace(quantity, summed=None, by_row=True)
        equations = quantity.event.equations
        if treatment is None:
            return Estimand(quantity=quantity, variables=self._variables(equations))
        if request.as_stata:
            variables = self._variables(equations)
            return AsStata(quantity=quantity, variables=variables, treatment=treatment)

        final_outcome = self.outcomes[treatment.outcome_equation].name
        if treatment.column in request.by:
            if treatment.equation in equations:
                raise OptionError(
                    f"by= already holds {treatment.column!r} at each person's answer, so leave it "
                    "out of outcome=."
                )
            return AmongTreated(
                quantity=GivenOwnTreatment(**vars(quantity), treatment=treatment),
                variables=[treatment.column],
                treatment=treatment,
                final_outcome=final_outcome,
            )

        is_set = treatment.column in request.at
        variables = self._variables(equations if is_set else equations | {treatment.equation})
        if treatment.equation in equations:
            variables = [name for name in variables if name != treatment.column]
        return ThroughTreatment(
            quantity=quantity,
            variables=variables,
            treatment=treatment,
            final_outcome=final_outcome,
            predictors=[matrix.variables for matrix in self.model_matrices],
            is_set=is_set,
        )
