"""An exposure or offset, which ``at=`` makes the same for everyone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from survey_stats.core.answers import answer_text
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, SurveyStatsError, listing
from survey_stats.models import units
from survey_stats.models.quantities import IndexQuantity, Quantity
from survey_stats.models.regression import Regression
from survey_stats.models.specification import Specification


def offset_variables(spec: Specification) -> list[str]:
    """The columns that enter a model only through its offsets."""
    if not isinstance(spec, Regression):
        return []
    predictors = {name for x in spec.equations for name in x.model_matrix.variables}
    return [name for name in spec.variables if name not in predictors]


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """The values that ``at=`` gives, if any, and the survey's answers on the same footing."""

    at: Mapping[str, object]
    observed: Floats
    """What the quantity is the mean of. Under ``at=``, a count is scaled to that exposure."""
    unit: units.Unit
    is_scaled: bool = True
    """False where the answers cannot be scaled, as a yes or a no cannot."""
    is_censored: bool = False
    """Whether a selection hides the answers of some respondents whom the quantity is about."""

    @property
    def is_comparable(self) -> bool:
        """Whether the respondents' own mean estimates the same thing as the model."""
        return self.is_scaled and not self.is_censored

    @classmethod
    def of(
        cls, spec: Specification, quantity: Quantity, at: Mapping[str, object] | None
    ) -> "Exposure":
        observed = spec.observed(quantity)
        is_about = spec.observed(quantity.condition) != 0 if quantity.condition else True
        is_censored = bool(np.any(np.isnan(observed) & is_about))
        as_answered = cls(at={}, observed=observed, unit=quantity.unit, is_censored=is_censored)
        if at is None or (isinstance(at, Mapping) and not at):
            return as_answered
        change = _change_in_offset(spec, at)
        is_single_index = isinstance(quantity, IndexQuantity) and quantity.is_single_index
        if quantity.unit.is_share or not is_single_index:
            return replace(as_answered, at=dict(at), is_scaled=False)
        with np.errstate(divide="ignore"):
            scaled = quantity.link.inverse(quantity.link.function(observed) + change)
        unit = units.amount(quantity.unit.noun, sd=float(np.nanstd(scaled)))
        return replace(as_answered, at=dict(at), observed=scaled, unit=unit)

    @property
    def words(self) -> str:
        """What follows the outcome's label, such as " at years = 1"."""
        stated = [f"{name} = {answer_text(value)}" for name, value in self.at.items()]
        return f" at {' and '.join(stated)}" if stated else ""

    def check_comparable(self) -> None:
        if self.is_censored:
            raise OptionError(
                "The estimates are corrected for selection, but the survey's own figures are of "
                "the selected respondents alone, so the two cannot be compared. Check the share "
                'among the selected instead, with an outcome= such as "left | answered".'
            )
        if not self.is_scaled:
            raise OptionError(
                f"The estimates are{self.words}, but respondents answered at their own, and a yes "
                "or a no cannot be scaled to another. So the two cannot be compared."
            )


def _change_in_offset(spec: Specification, at: Mapping[str, object]) -> Floats:
    """What these values add to each fitted row's index, or an error if they cannot be set."""
    if not isinstance(at, Mapping):
        raise OptionError(f'at= is like {{"years": 1}}; got {at!r}.')
    if others := [name for name in at if name not in offset_variables(spec)]:
        raise OptionError(
            f"at= sets a model's exposure or offset, which {listing(others)} is not. For a "
            "predictor, use shares= or scenarios=."
        )
    assert isinstance(spec, Regression)
    rows = spec.rows(None, at)
    try:
        offsets = [equation.offset_in(rows) for equation in spec.equations]
    except SurveyStatsError as problem:
        raise OptionError(f"at={dict(at)!r} gives no offset. {problem}") from None
    return np.asarray(offsets[0] - spec.offsets()[0])
