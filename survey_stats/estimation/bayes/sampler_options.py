"""The options that every Bayesian fit takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from survey_stats.core import limits, seeds
from survey_stats.core.errors import OptionError
from survey_stats.core.options import option
from survey_stats.designs.sampling import Sampling
from survey_stats.models.family import Family
from survey_stats.multilevel.place_terms import PlaceOptions


@dataclass(frozen=True, kw_only=True)
class BayesOptions:
    """Those that define the posterior."""

    priors: Mapping[str, str] | None = option(
        None,
        'Overrides such as {"age": "normal(0, 0.05)", "sd(state)": "normal(0, 0.5)"}. A key is a '
        'coefficient, a term, "slopes", one sd(group) or sd(slope | group), "sd" for them all, or '
        "cor(group). With two equations, it may start with an outcome and a colon.",
    )
    population: Any = option(
        None,
        "An ss.Population. The whole place model is then sampled with the rest, and any of its "
        "group terms that the formula lacks are added.",
    )


@dataclass(frozen=True, kw_only=True)
class SamplerOptions:
    """Where sampling starts. It goes further by itself if the checks fail."""

    seed: int = option(seeds.DEFAULT_SEED, "The sampler's seed.")
    draws: int = option(1000, "How many to keep from each chain.")
    tune: int = option(400, "How many each chain first spends on tuning.")
    chains: int = option(4, "How many chains to run.")
    target_accept: float = option(0.85, "A higher one takes smaller steps.")
    progress: bool | None = option(
        None, "Whether to show the bar. By default it shows in a terminal or a notebook."
    )
    allow_unconverged: bool = option(
        False, "Keep the first attempt even if it fails its checks. Every output then says so."
    )

    def __post_init__(self) -> None:
        for name, least in {"seed": 0, "draws": 10, "tune": 10, "chains": 2}.items():
            limits.check_count(name, getattr(self, name), least)
        limits.DRAWS.check(self.chains * max(self.draws, self.tune), "This sampler")
        if not 0 < self.target_accept < 1:
            raise OptionError(f"target_accept lies between 0 and 1; got {self.target_accept}.")


def records(family: type[Family]) -> list[type]:
    """Of all the options of a family's Bayesian fit."""
    return [BayesOptions, Sampling, family.Options, SamplerOptions, PlaceOptions]
