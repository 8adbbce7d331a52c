"""A probit with selection, by maximum likelihood."""

from dataclasses import dataclass

from survey_stats.estimation.regression_fit import Heading
from survey_stats.families.bivariate.fit import BiprobitFit
from survey_stats.families.selection.results import SelectionResults


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SelectionFit(SelectionResults, BiprobitFit):
    def _heading(self, level: float) -> Heading:
        title, facts, notes = super()._heading(level)
        return Heading(title, [*self._selection_facts(), *facts], notes)
