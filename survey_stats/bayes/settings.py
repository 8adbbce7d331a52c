"""The sampler's settings."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from survey_stats.core import limits, seeds
from survey_stats.core.errors import OptionError, suggestion


@dataclass(frozen=True)
class Settings:
    """Where sampling starts. It goes further by itself if the checks fail."""

    seed: int = seeds.DEFAULT_SEED
    draws: int = 1000
    tune: int = 400
    chains: int = 4
    target_accept: float = 0.85
    progress: bool | None = None
    """None shows the bar in a terminal or a notebook, and not in a log."""
    allow_unconverged: bool = False
    """Keep the first attempt even if it fails its checks. Every output then says so."""

    def __post_init__(self) -> None:
        for option, least in {"seed": 0, "draws": 10, "tune": 10, "chains": 2}.items():
            limits.check_count(option, getattr(self, option), least)
        limits.DRAWS.check(self.chains * max(self.draws, self.tune), "This sampler")
        if not 0 < self.target_accept < 1:
            raise OptionError(f"target_accept lies between 0 and 1; got {self.target_accept}.")

    @classmethod
    def of(cls, options: dict[str, Any], others: Sequence[str] = ()) -> "Settings":
        """``others`` are the model's own options, which a misspelt name may have meant."""
        known = [field.name for field in fields(cls)]
        for name in options:
            if name in ("strata", "vce", "subpop", "penalty", "lonely_psu"):
                raise OptionError(
                    f"{name}= belongs to ss.logit and ss.probit. A Bayesian fit takes weights= and "
                    "cluster=, and strata as group terms, as in y ~ x + (1 | stratum)."
                )
            if name not in known:
                raise OptionError(
                    f"{name}= is not an option. {suggestion(name, [*known, *others])}"
                )
        return cls(**options)
