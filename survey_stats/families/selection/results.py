"""What a probit with selection reports, however it was estimated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.estimation import averaging
from survey_stats.estimation.uncertainty import FIGURES, Asymptotic, Sampled
from survey_stats.families.bivariate.diagnostics import WEAK_F, RhoDiagnostics
from survey_stats.families.bivariate.results import SystemFit
from survey_stats.families.selection.equations import OUTCOME, SELECTION
from survey_stats.models.estimand import Question, Request
from survey_stats.models.naming import coefficients
from survey_stats.models.setting import AS_OBSERVED


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SelectionResults(SystemFit):
    def _share_question(self, event: str | None) -> Question:
        estimand = self.spec.estimand(Request(outcome=event))
        return Question(estimand=estimand, scenarios=[(AS_OBSERVED,)])

    def _at_stake(self, under: Asymptotic | Sampled) -> Floats:
        return averaging.averages(self.spec, under, self._share_question(None))[:, 0]

    def _selection_facts(self) -> list[str]:
        selected = int(self.spec.equations[OUTCOME].rows.sum())
        facts = [f"Selected: {selected:,}. Not selected: {self.nobs - selected:,}."]
        if lacking := np.count_nonzero(~self.spec.predictable):
            facts.append(f"Averages leave out {lacking:,} unselected rows that lack a predictor.")
        return facts

    def _identification_warnings(self) -> list[str]:
        if self._system.excluded:
            return []
        return [
            "No exclusion restriction: whatever predicts the selection is also in the outcome's "
            "equation, so the correction rests on the normality of the errors alone."
        ]

    def _strength(self) -> float | None:
        """The excluded variables' Wald statistic in the selection equation, for each term."""
        excluded = set(self._system.excluded or ())
        names = [
            name
            for equation, column, name in coefficients(self.spec)
            if equation == self.spec.equations[SELECTION].name and excluded & {*column.variables}
        ]
        covariance = self.cov_params().loc[names, names].to_numpy()
        if not names or np.isnan(covariance).any():
            return None
        slopes = self.params[names].to_numpy()
        return float(slopes @ np.linalg.lstsq(covariance, slopes)[0] / len(names))

    def _diagnosis(self, level: float) -> RhoDiagnostics:
        outcome, selection = (f"`{name}`" for name in self.spec.outcomes)
        events = {
            "Everyone, corrected for selection": None,
            "The selected": f"{outcome} | {selection}",
            "The unselected": f"{outcome} | ~{selection}",
        }
        if not self.spec.predictable[self.spec.y[SELECTION] == 0].any():
            del events["The unselected"]
        questions = map(self._share_question, events.values())
        shares = [self._derived(question, fixed_predictors=False) for question in questions]
        figures = pd.concat([x.summarise(level)[FIGURES] for x in shares], ignore_index=True)
        warnings = [*self._selection_facts()[1:], *self._identification_warnings()]
        strength = self._strength()
        if strength is not None and strength < WEAK_F:
            warnings.append(
                f"The excluded variables are weak: their F in the selection is {strength:.1f}, "
                f"under {WEAK_F}. The correction then rests mostly on normality."
            )
        return RhoDiagnostics(
            title=f"Share with “{self.spec.quantity().label}”",
            heading="Share",
            method_note="The share among the unselected is not observed: it follows from rho.",
            interval_name=shares[0].interval_name,
            level=level,
            excluded=tuple(self._system.excluded or ()),
            first_stage_f=strength,
            rho_interval=self.rho_interval(level),
            warnings=(*warnings, *self._rho_warnings(level)),
            sensitivity=self._sensitivity(level),
            caveats=self.caveats,
            _figures=pd.concat([pd.DataFrame({"method": list(events)}), figures], axis=1),
        )
