"""Any family as a PyMC distribution, from its own log likelihood, derivatives and draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import grad_undefined
from pytensor.graph import Apply, Op

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError
from survey_stats.models.family import Family, PymcDistribution
from survey_stats.models.quantities import FIRST, Index, SymbolicIndices


class _LogLikelihood(Op):
    """Each row's log likelihood, and its slopes in the indices and the ancillary parameters.

    The outcomes, the indices and the slopes all have the rows first.
    """

    def __init__(self, family: Family) -> None:
        self.family = family

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(x).astype("float64") for x in inputs]
        return Apply(self, tensors, [pt.dvector(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: list[Floats], outputs: list[list[Any]]) -> None:
        y, linear, ancillary = inputs
        index = [*linear.T, *ancillary[:, None]]
        with np.errstate(all="ignore"):  # A divergent step is the sampler's to judge.
            outputs[0][0] = self.family.log_likelihood(y.T, index)
            slopes = self.family.derivatives(y.T, index).slopes
        outputs[1][0] = np.column_stack(np.broadcast_arrays(*slopes))

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        slopes, count = cotangents[0][:, None] * outputs[1], len(self.family.equations)
        in_ancillary = slopes[:, count:].sum(axis=0)
        return [grad_undefined(self, 0, inputs[0]), slopes[:, :count], in_ancillary]

    if not hasattr(Op, "pullback"):  # PyTensor 2's name for it
        L_op = pullback


@dataclass(frozen=True, kw_only=True)
class _KnownIndices:
    """Those of one draw, as a family's ``draw`` takes them."""

    linear: Floats
    """Rows by equations."""
    ancillary: Floats
    data: pd.DataFrame

    def __call__(self, index: Index = FIRST) -> Floats:
        if index.given.names:
            raise OptionError(
                "This family changes its predictors as it draws, so it needs a pymc_distribution "
                "of its own."
            )
        return self.linear[None, :, index.equation]


def from_likelihood(family: Family, indices: SymbolicIndices) -> PymcDistribution:
    """It calls back into Python, so JAX's samplers cannot use it."""
    outcomes = len(family.outcomes)

    def logp(y: Any, linear: Any, ancillary: Any, _: Any) -> Any:
        by_outcome = y if outcomes > 1 else y[:, None]
        return _LogLikelihood(family)(by_outcome, linear, ancillary.flatten())[0]

    def random(
        linear: Floats,
        ancillary: Floats,
        _: Floats,
        rng: np.random.Generator,
        size: Sequence[int] | None,
    ) -> Floats:
        rows = pd.DataFrame(index=range(len(linear)))
        known = _KnownIndices(linear=linear, ancillary=ancillary.reshape(1, -1), data=rows)
        y = family.draw(known, rng)[:, 0]
        return y.T if outcomes > 1 else y[0]

    def variable(name: str, **keywords: Any) -> Any:
        return pm.CustomDist(
            name,
            pt.stack([indices(Index(k)) for k in range(len(family.equations))], axis=-1),
            indices.ancillary,
            np.zeros(outcomes),  # PyMC takes the length of a row's outcomes from a parameter.
            logp=logp,
            random=random,
            signature="(e),(a),(k)->(k)" if outcomes > 1 else "(e),(a),(k)->()",
            class_name=type(family).__name__,
            **keywords,
        )

    return variable
