"""The sampler's change of variables, and the prior, for a level's correlated effects.

A level's effects u have the prior N(0, S S′), whose precision is Λ, and their data add the
information J. With J + Λ = R R′ and V = R⁻¹, they are u = V′ (V r + z), where r is the data's pull.
For one effect, that is the rule that `Axes` gives.
"""

import math
from typing import NamedTuple

import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.compiled import kernel
from survey_stats.estimation.bayes.axes import Axes
from survey_stats.multilevel.model import Multilevel
from survey_stats.multilevel.slope_term import SlopeTerm

_compiled = kernel()


class Slopes(NamedTuple):
    """The terms that have slopes. A level's effects are consecutive in the axes' order."""

    term_of: Ints
    """For each effect, which of these terms it is in, or -1."""
    completes: Ints
    """For the last effect of each level, how many the level has; otherwise zero."""
    information: Floats
    """For each effect, its row of J."""
    places: Ints
    """For each term, a triangle of places among the hyperparameters, with -1 for none.

    The standard deviations are on the diagonal, and the partial correlations below it.
    """

    @classmethod
    def of(cls, model: Multilevel, axes: Axes) -> "Slopes":
        p, widest = model.coefficients, axes.level_information.shape[1]
        term_of, completes = np.full(len(axes.pull), -1), np.zeros(len(axes.pull), np.intp)
        places: list[Ints] = []
        first = 0
        for term, start, end in zip(
            model.terms, model.starts - p, model.starts[1:] - p, strict=False
        ):
            if isinstance(term, SlopeTerm):
                term_of[start:end] = len(places)
                completes[end - term.size // term.width : end] = term.width
                own = np.full((widest, widest), -1)
                entries = [*((a, a) for a in range(term.width)), *term.pairs]
                for k, (a, b) in enumerate(entries):
                    own[b, a] = first + k
                places.append(own)
            first += len(term.hyperparameters)
        effects = axes.order[p:] - p
        return cls(
            term_of=term_of[effects],
            completes=completes[effects],
            information=axes.level_information,
            places=np.array(places, np.intp).reshape(len(places), widest, widest),
        )


class Covariances(NamedTuple):
    """Each term's S, S⁻¹ and Λ. A narrower term's are padded with the identity."""

    root: Floats
    inverse_root: Floats
    precision: Floats


@_compiled
def _invert(lower: Floats, width: int) -> None:
    """Replace a lower triangle by its inverse."""
    for a in range(width):
        for b in range(a):
            total = 0.0
            for c in range(b, a):
                total += lower[a, c] * lower[c, b]
            lower[a, b] = -total / lower[a, a]
        lower[a, a] = 1 / lower[a, a]


@_compiled
def covariances(hyper: Floats, places: Ints) -> Covariances:
    root, precision = np.zeros(places.shape), np.zeros(places.shape)
    inverse_root, width = np.zeros(places.shape), places.shape[1]
    for t in range(len(places)):
        for a in range(width):
            left = math.exp(hyper[places[t, a, a]]) if places[t, a, a] >= 0 else 1.0
            for b in range(a):
                if places[t, a, b] >= 0:
                    root[t, a, b] = inverse_root[t, a, b] = left * math.tanh(hyper[places[t, a, b]])
                    left /= math.cosh(hyper[places[t, a, b]])
            root[t, a, a] = inverse_root[t, a, a] = left
        _invert(inverse_root[t], width)
        for a in range(width):
            for b in range(width):
                for c in range(width):
                    precision[t, a, b] += inverse_root[t, c, a] * inverse_root[t, c, b]
    return Covariances(root, inverse_root, precision)


@_compiled
def _inverse_factor(information: Floats, precision: Floats, v: Floats) -> None:
    """Write V into the lower triangle of ``v``."""
    width = len(information)
    for a in range(width):
        for b in range(a + 1):
            rest = information[a, b] + precision[a, b]
            for c in range(b):
                rest -= v[a, c] * v[b, c]
            v[a, b] = math.sqrt(rest) if a == b else rest / v[b, b]
    _invert(v, width)


@_compiled
def expand_level(u: Floats, z: Floats, information: Floats, precision: Floats, v: Floats) -> None:
    """``u`` comes in as the pull r, and leaves as the effects. ``v`` is room to work in."""
    _inverse_factor(information, precision, v)
    for a in range(len(u) - 1, -1, -1):
        total = z[a]
        for b in range(a + 1):
            total += v[a, b] * u[b]
        u[a] = total
    for a in range(len(u)):
        total = 0.0
        for b in range(a, len(u)):
            total += v[b, a] * u[b]
        u[a] = total


@_compiled
def complete_level(
    u: Floats,
    z: Floats,
    information: Floats,
    precision: Floats,
    inverse_root: Floats,
    adjoint: Floats,
    in_z: Floats,
    in_precision: Floats,
    room: Floats,
) -> float:
    """The level's log prior and log |Jacobian|, −u′ Λ u / 2 − log |S| + log |V|.

    ``adjoint`` comes in as the gradient in u, and leaves as that in r. The gradient in Λ is added
    to ``in_precision``, apart from that of log |S|. With g the gradient in z and w = V r, it is
    −u u′ / 2 − V′ (g w′ + I / 2 + the lower triangle of z g′, with half its diagonal) V.
    """
    width, v, inner, w = len(u), room[0], room[1], room[2, 0]
    _inverse_factor(information, precision, v)
    value = 0.0
    for a in range(width):
        value += math.log(v[a, a] * inverse_root[a, a])
        for b in range(width):
            value -= u[a] * precision[a, b] * u[b] / 2
            adjoint[a] -= precision[a, b] * u[b]
    for a in range(width):
        in_z[a], w[a] = 0.0, -z[a]
        for b in range(a + 1):
            in_z[a] += v[a, b] * adjoint[b]
            for c in range(width):
                w[a] += v[a, b] * (information[b, c] + precision[b, c]) * u[c]
    for a in range(width):
        adjoint[a] = 0.0
        for b in range(a, width):
            adjoint[a] += v[b, a] * in_z[b]
        for b in range(width):
            inner[a, b] = 0.0
            for c in range(b, width):
                entry = in_z[a] * w[c]
                if c <= a:
                    entry += (z[a] * in_z[a] + 1) / 2 if c == a else z[a] * in_z[c]
                inner[a, b] += entry * v[c, b]
    for a in range(width):
        for b in range(width):
            in_precision[a, b] -= u[a] * u[b] / 2
            for c in range(a, width):
                in_precision[a, b] -= v[c, a] * inner[c, b]
    return value


@_compiled
def add_hyper_gradient(
    hyper: Floats,
    places: Ints,
    found: Covariances,
    in_precision: Floats,
    levels: Floats,
    gradient: Floats,
) -> None:
    """Carry each term's gradient G in Λ back. In S it is −Λ (G + G′) S⁻¹′, and −levels / diag S."""
    width = places.shape[1]
    product = np.empty(width)
    for t in range(len(places)):
        root, g = found.root[t], in_precision[t]
        for a in range(width):
            if places[t, a, a] < 0:
                continue
            for d in range(width):
                product[d] = 0.0
                for c in range(width):
                    product[d] -= found.precision[t, a, c] * (g[c, d] + g[d, c])
            # Each entry of a row of S is a multiple of what the earlier entries leave.
            in_log_left, left = -levels[t], root[a, a]
            for b in range(a, -1, -1):
                in_entry = 0.0
                for d in range(b + 1):
                    in_entry += product[d] * found.inverse_root[t, b, d]
                if b < a and places[t, a, b] >= 0:
                    cosh, tanh = (
                        math.cosh(hyper[places[t, a, b]]),
                        math.tanh(hyper[places[t, a, b]]),
                    )
                    gradient[places[t, a, b]] += in_entry * left / cosh - tanh * in_log_left
                    left *= cosh
                in_log_left += in_entry * root[a, b]
            gradient[places[t, a, a]] += in_log_left
