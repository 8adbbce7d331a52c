"""A family together with a way of estimating it, and the public function made from the two."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from survey_stats.core import options, parallel
from survey_stats.core.archive import Tree
from survey_stats.designs.imputations import Imputations
from survey_stats.estimation import likelihood_fit, on_imputations
from survey_stats.estimation.bayes import sampler_options
from survey_stats.estimation.fit import Fit
from survey_stats.estimation.regression_fit import RegressionFit
from survey_stats.models.family import Family
from survey_stats.models.regression import Prepared, Regression

_DATA = (
    "A frame, a survey design, or imputations, whose fits are pooled. Rows missing a value that "
    "the model needs are left out."
)
_RETURNS = "Fit\n    It prints as a table, and goes into `effects`, `table` and `simulate`."


@dataclass(frozen=True)
class Kind(ABC):
    family: type[Family]

    is_bayesian: ClassVar[bool]
    module: ClassVar[str]
    """Where users find its function."""

    @property
    @abstractmethod
    def records(self) -> list[type]:
        """Of all its options."""

    def specify(self, texts: Sequence[str], data: Any, given: Mapping[str, Any]) -> Regression:
        """What `fit` would estimate, or any error that it would raise before it starts to.

        Imputations are checked by their first.
        """
        one = data.designs[0] if isinstance(data, Imputations) else data
        return self._specify(texts, one, given)

    def fit(self, texts: Sequence[str], data: Any, given: Mapping[str, Any]) -> RegressionFit:
        if not isinstance(data, Imputations):
            return self._fit(texts, data, given)
        estimate = partial(self._fit, texts)
        return on_imputations.fit_pooled(estimate, data, given, is_bayesian=self.is_bayesian)

    @abstractmethod
    def _specify(self, texts: Sequence[str], data: Any, given: Mapping[str, Any]) -> Regression: ...

    @abstractmethod
    def _fit(self, texts: Sequence[str], data: Any, given: Mapping[str, Any]) -> RegressionFit: ...

    @abstractmethod
    def restored(self, prepared: Prepared, saved: Tree, given: Mapping[str, Any]) -> RegressionFit:
        """A fit from its saved estimates."""

    @property
    @abstractmethod
    def _docstring(self) -> str: ...

    @property
    def option_names(self) -> list[str]:
        return [name for record in self.records for name in options.descriptions(record)]

    def function(self) -> Callable[..., Any]:
        positional = {**self.family.formulas, "data": _DATA}
        parameters = [
            *(inspect.Parameter(x, inspect.Parameter.POSITIONAL_OR_KEYWORD) for x in positional),
            inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD),
        ]
        signature = inspect.Signature(parameters, return_annotation=Fit)

        def function(*arguments: Any, **keywords: Any) -> Fit:
            given = signature.bind(*arguments, **keywords).arguments
            texts = [given[name] for name in self.family.formulas]
            return self.fit(texts, given["data"], given.get("options", {}))

        description, heading, examples = self._docstring.partition("Examples\n")
        function.__doc__ = (
            f"{description.strip()}\n\n"
            f"Parameters\n----------\n{options.documented(positional)}\n**options\n\n"
            f"Returns\n-------\n{_RETURNS}\n\n{heading}{examples}"
        )
        function.__name__ = function.__qualname__ = self.family.name
        function.__module__ = self.module
        vars(function)["__signature__"] = signature
        return options.taking(*self.records, only=self.option_names)(function)


class ByLikelihood(Kind):
    """The multilevel fit is imported only for a formula that has group terms."""

    is_bayesian = False
    module = "survey_stats"

    @property
    def records(self) -> list[type]:
        return likelihood_fit.records(self.family)

    def _specify(self, texts: Sequence[str], data: Any, given: Mapping[str, Any]) -> Regression:
        prepared = likelihood_fit.prepare(self.family, texts, data, given)
        if prepared.spec.groups:
            from survey_stats.estimation.mixed import fit as multilevel

            multilevel.prepare(prepared, given)
        return prepared.spec

    def _fit(self, texts: Sequence[str], data: Any, given: Mapping[str, Any]) -> RegressionFit:
        with parallel.own_threads():
            prepared = likelihood_fit.prepare(self.family, texts, data, given)
        if prepared.spec.groups:
            from survey_stats.estimation.mixed import fit as multilevel

            return multilevel.estimated(multilevel.prepare(prepared, given))
        with parallel.threads_for(sum(map(len, prepared.whitening))):
            return likelihood_fit.fit_class(prepared.spec.family)._estimated(prepared)

    def restored(self, prepared: Prepared, saved: Tree, given: Mapping[str, Any]) -> RegressionFit:
        if prepared.spec.groups:
            from survey_stats.estimation.mixed import fit as multilevel

            return multilevel.restored(prepared, saved, given)
        return likelihood_fit.fit_class(prepared.spec.family)._restored(prepared, saved)

    @property
    def _docstring(self) -> str:
        return inspect.cleandoc(self.family.__doc__ or "")


class Bayesian(Kind):
    """Numba and ArviZ take seconds to load, so each is imported only when it is needed."""

    is_bayesian = True
    module = "survey_stats.bayes"

    @property
    def records(self) -> list[type]:
        return sampler_options.records(self.family)

    @property
    def option_names(self) -> list[str]:
        return [name for name in super().option_names if name not in self.family.likelihood_only]

    def _specify(self, texts: Sequence[str], data: Any, given: Mapping[str, Any]) -> Regression:
        from survey_stats.estimation.bayes.preparing import prepare

        return prepare(self.family, texts, data, given).spec

    def _fit(self, texts: Sequence[str], data: Any, given: Mapping[str, Any]) -> RegressionFit:
        from survey_stats.estimation.bayes.preparing import prepare

        model = prepare(self.family, texts, data, given)

        from survey_stats.estimation.bayes.posterior_fit import sampled

        return sampled(model, given)

    def restored(self, prepared: Prepared, saved: Tree, given: Mapping[str, Any]) -> RegressionFit:
        from survey_stats.estimation.bayes.posterior_fit import fit_class

        return fit_class(prepared.spec.family)._restored(prepared, saved, given)

    @property
    def _docstring(self) -> str:
        name = self.family.name
        arguments = ", ".join(self.family.formulas)
        return (
            f"Sample the posterior of a {self.family.title}, which `survey_stats.{name}` "
            "describes.\n\n"
            "A formula may have ``(1 | group)`` terms. If the posterior still fails its checks "
            "after\nlonger and more careful sampling, that is a ``ConvergenceError``.\n\n"
            "Examples\n--------\n"
            f">>> posterior = ss.bayes.{name}({arguments}, survey, seed=1)  # doctest: +SKIP\n"
            ">>> posterior.checks()  # doctest: +SKIP\n"
        )
