"""The Bayesian form of every family: ``ss.bayes.logit``, ``ss.bayes.biprobit`` and the rest."""

from typing import Any

from survey_stats.families import registry

__all__ = list(registry.FAMILIES)


def __getattr__(name: str) -> Any:
    if name in registry.FAMILIES:
        return registry.function(f"bayes.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
