"""The three ways in which effects and predictions can read a recursive model's treatment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from survey_stats.core.errors import OptionError
from survey_stats.families.bivariate.probabilities import EventProbability
from survey_stats.families.bivariate.treatment import Treatment
from survey_stats.models.estimand import TOTAL, Difference, Estimand
from survey_stats.models.quantities import Quantity
from survey_stats.models.setting import Setting


@dataclass(frozen=True, kw_only=True)
class _Recursive(Estimand):
    quantity: EventProbability
    treatment: Treatment
    final_outcome: str

    def effect_notes(self, variables: Collection[str], decomposed: bool) -> list[str]:
        if self.treatment.column not in variables:
            return []
        return [f"The effect of “{self.treatment.label}” is its treatment effect."]


@dataclass(frozen=True, kw_only=True)
class ThroughTreatment(_Recursive):
    """The model's own reading: sum over both values of the treatment, unless it is set."""

    predictors: Sequence[Collection[str]]
    """Of each equation."""
    is_set: bool
    """Whether ``at=`` sets the treatment."""

    def under(self, changed: Collection[str]) -> Quantity:
        column = self.treatment.column
        if column not in changed:
            return self.quantity
        if self.treatment.equation in self.quantity.event.equations:
            raise OptionError(
                f"Setting {column!r} for everyone leaves only {self.final_outcome!r} to predict. "
                "To condition on it instead, leave it out of at= and variables=."
            )
        # Set from outside, the treatment tells nothing of the other equation's error.
        return replace(self.quantity, summed=None)

    def parts(self) -> Sequence[str]:
        if self.quantity.event.equations == {self.treatment.equation}:
            raise OptionError(
                f"Effects on {self.treatment.column!r} are all direct. Leave decompose out."
            )
        return ("direct", "indirect", TOTAL)

    def difference(self, variable: str, low: Setting, high: Setting, part: str) -> Difference:
        """The direct part changes the variable in the outcome's equation, and the indirect part in
        the treatment's. Each is the mean of going first and second, so they add up to the total.
        """
        total = super().difference(variable, low, high, part)
        if part == TOTAL:
            return total
        moved = self.treatment.equation if part == "indirect" else self.treatment.outcome_equation
        if variable not in self.predictors[moved]:
            return []
        if variable not in self.predictors[1 - moved]:
            return total
        ahead = (high, low) if moved == 0 else (low, high)
        behind = (low, high) if moved == 0 else (high, low)
        return [(x / 2, scenario) for x, scenario in [*total, (1, ahead), (-1, behind)]]

    def effect_notes(self, variables: Collection[str], decomposed: bool) -> list[str]:
        notes = super().effect_notes(variables, decomposed)
        label = self.treatment.label
        if decomposed:
            notes.append(f"Indirect effects pass through “{label}”; direct effects do not.")
        elif not self.is_set:
            notes.append(f"Effects are total: they include what passes through “{label}”.")
        return notes


@dataclass(frozen=True, kw_only=True)
class AmongTreated(_Recursive):
    """With the treatment in ``by=``: condition on each person's own answer to it."""

    def check_effect_of(self, variable: str) -> None:
        column = self.treatment.column
        if variable != column:
            raise OptionError(
                f"by={column!r} gives the effect of {column!r} on the treated and the untreated. "
                f"For that of {variable!r}, which may change who is treated, use "
                f"outcome='{self.final_outcome} | {column}'."
            )

    def notes(self) -> list[str]:
        label = self.treatment.label
        return [f"Each person's probability is conditional on their own answer to “{label}”."]


@dataclass(frozen=True, kw_only=True)
class AsStata(Estimand):
    """Stata's ``margins`` takes the treatment for a mere predictor."""

    treatment: Treatment

    def notes(self) -> list[str]:
        return [f"As in Stata, “{self.treatment.label}” is taken for a mere predictor."]
