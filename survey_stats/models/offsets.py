"""``exposure=`` and ``offset=``, for any family whose index is the log of a rate."""

from dataclasses import dataclass

from survey_stats.core.options import option
from survey_stats.formula.syntax import quoted


@dataclass(frozen=True)
class OffsetOptions:
    exposure: str | None = option(
        None, "The column of time, or size, at risk. Its log enters with a coefficient of one."
    )
    offset: str | None = option(None, "A column that enters with a coefficient of one.")

    def added_to(self, formula: str) -> str:
        if self.exposure:
            formula = f"{formula} + offset(log({quoted(self.exposure)}))"
        if self.offset:
            formula = f"{formula} + offset({quoted(self.offset)})"
        return formula
