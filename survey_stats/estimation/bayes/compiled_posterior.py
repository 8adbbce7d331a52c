"""The log posterior of any family whose likelihood is compiled.

The family's kernel is called by its address, so all the rest is compiled once for every family.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.experimental import structref

from survey_stats.core.arrays import Floats
from survey_stats.core.compiled import kernel
from survey_stats.estimation.bayes.density import complete, expand
from survey_stats.estimation.bayes.posterior_arrays import Posterior
from survey_stats.estimation.bayes.sampler_rows import Density, SamplerRows

likelihood_kernel = kernel(fastmath={"contract"}, by_address=True)
"""For a function of the indices, the outcomes, the weights and some constants.

It returns the weighted log likelihood, and replaces the indices by its slopes in them.
"""

_VECTOR = numba.float64[::1]
_LIKELIHOOD = numba.types.FunctionType(
    numba.float64(_VECTOR, numba.float64[:, ::1], _VECTOR, _VECTOR)
)


class LikelihoodCall(NamedTuple):
    """A `likelihood_kernel`, and the outcomes and constants that it is given."""

    kernel: Any
    y: Floats
    constants: tuple[float, ...] = ()


@structref.register
class _BundleType(numba.types.StructRef):
    pass


class _Bundle(structref.StructRefProxy):
    """All the arrays behind one pointer. Numba converts each array that it is passed, on every
    call and while it holds the GIL, which makes the chains wait for each other.
    """


structref.define_proxy(_Bundle, _BundleType, ["log_likelihood", "posterior", "rows"])


@kernel()
def _bundled(log_likelihood: Any, posterior: Posterior, rows: Any) -> _Bundle:
    return _Bundle(log_likelihood, posterior, rows)


@kernel(fastmath={"contract"})
def _at_point(bundle: Any, only_values: bool, point: Floats) -> tuple[float, Floats]:
    """The log posterior and its gradient, or else zero and the point's `Expanded.values`.

    A second kernel for those values would double the time spent on compiling `expand`.
    """
    log_likelihood, posterior = bundle.log_likelihood, bundle.posterior
    y, weights, constants = bundle.rows
    found = expand(posterior, point)
    if only_values:
        return 0.0, found.values
    return complete(posterior, point, found, log_likelihood(found.indices, y, weights, constants))


@dataclass(frozen=True, kw_only=True)
class CompiledRows(SamplerRows):
    def likelihood(self) -> LikelihoodCall:
        raise NotImplementedError

    def log_posterior(self, posterior: Posterior) -> Density:
        own = self.likelihood()
        own.kernel.compile(_LIKELIHOOD.signature)
        rows = tuple(np.array(x, float, order="C") for x in (own.y, self.weights, own.constants))
        bundling = _bundled.compile((_LIKELIHOOD, numba.typeof(posterior), numba.typeof(rows)))
        bundle = bundling(own.kernel, posterior, rows)
        # Called so, Numba checks no types. A point must be a contiguous vector of doubles.
        at_point = partial(
            _at_point.compile((numba.typeof(bundle), numba.boolean, _VECTOR)), bundle
        )
        return Density(partial(at_point, False), values=lambda point: at_point(True, point)[1])
