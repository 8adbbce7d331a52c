"""A normal approximation to a multilevel posterior, used only to choose the sampler's axes.

Sampling coefficients and group effects as they stand mixes badly: the intercept trades off
against the effects, and the effects' scale depends on their standard deviation. The sampler
instead moves in units of this approximation. That is an exact change of variables, so a poor
approximation costs time and never accuracy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import linalg, sparse

from survey_stats.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Indices:
    """A model's linear indices, one to a row. Group terms go from fewest levels to most."""

    x: sparse.csr_array
    groups: tuple[sparse.csr_array, ...]
    """For each group term, which of its effects each index takes."""
    derivatives: Callable[[Floats], tuple[Floats, Any]]
    """The log likelihood's slopes in the indices, and minus its Hessian as a sparse matrix."""

    @property
    def sizes(self) -> list[int]:
        return [term.shape[1] for term in self.groups]


@dataclass(frozen=True)
class GroupAxes:
    """Given what precedes them, a term's effects are about N(v (pull − coupling · before), v).

    Here v = 1 / (information + 1 / sd²), and ``before`` is the coefficients and coarser effects.
    """

    information: Floats
    pull: Floats
    coupling: Floats


@dataclass(frozen=True)
class Axes:
    """Coefficients are about centre + basis · (z × √(noise + spread · sd²)) for normal z."""

    centre: Floats
    basis: Floats
    noise: Floats
    spread: Floats
    sd: Floats
    groups: tuple[GroupAxes, ...]

    def unwhitened(self, whiten: Floats) -> "Axes":
        """The same axes for columns x, having been chosen for the columns x @ whiten."""
        p, groups = len(whiten), []
        for group in self.groups:
            raw = linalg.solve_triangular(whiten, group.coupling[:, :p].T, trans="T").T
            # Rounding fills in what were exact zeros, and the kernel skips only exact ones.
            raw[np.abs(raw) < 1e-10 * np.abs(raw).max(axis=0)] = 0
            groups.append(replace(group, coupling=np.hstack([raw, group.coupling[:, p:]])))
        return replace(
            self, centre=whiten @ self.centre, basis=whiten @ self.basis, groups=tuple(groups)
        )


def _shortfall(precision: Floats, j: int, least: float) -> float:
    """How much one parameter's precision, with the others free, falls short of its prior's.

    Only athrho's can, since the likelihood is concave in everything else.
    """
    rest = np.delete(np.arange(len(precision)), j)
    explained = precision[j, rest] @ np.linalg.solve(
        precision[np.ix_(rest, rest)], precision[rest, j]
    )
    return max(least - float(precision[j, j] - explained), 0)


def _coarser_axes(precision: Floats, mode: Floats, starts: Ints, sd: Floats) -> list[GroupAxes]:
    """Each term's axes once the finer terms are integrated out, from the finest back.

    Crossed terms leave a block that is not diagonal. Its row sums stand in for it, because they
    are exact for the move that matters: all the effects making up for a shift in the intercept.
    """
    groups: list[GroupAxes] = []
    for start, group_sd in zip(starts[::-1], sd[::-1], strict=True):
        block, coupling = precision[start:, start:], precision[start:, :start]
        information = block.sum(axis=1).clip(0)
        pull = (information + group_sd**-2) * mode[start : len(precision)] + coupling @ mode[:start]
        groups.insert(0, GroupAxes(information, pull, coupling))
        gain = linalg.solve(block + np.eye(len(block)) / group_sd**2, coupling, assume_a="pos")
        precision = precision[:start, :start] - coupling.T @ gain
    return groups


def choose_axes(indices: Indices, prior_precision: Floats, prior_pull: Floats) -> Axes:
    """Alternate Newton steps on the effects with fixed-point steps on their variances.

    The largest group term has a diagonal block and is integrated out first, so the cost is
    cubic only in the number of coefficients and coarser effects.
    """
    (count, p), sizes = indices.x.shape, indices.sizes
    edges = np.cumsum([p, *sizes])
    top = sparse.hstack([indices.x, *indices.groups[:-1]], "csr")
    finest = indices.groups[-1] if sizes else sparse.csr_array((count, 0))
    mode, sd, split = np.zeros(edges[-1]), np.full(len(sizes), 0.5), top.shape[1]
    least = 1 / np.linalg.inv(prior_precision)[-1, -1]
    for _ in range(40):
        index = top @ mode[:split] + finest @ mode[split:]
        slope, weight = indices.derivatives(index)
        working, weighted = slope + weight @ index, weight @ top
        last = GroupAxes(
            finest.T @ weight.diagonal(), finest.T @ working, (finest.T @ weighted).toarray()
        )
        variance = 1 / (last.information + (sd[-1] ** -2 if sizes else 0))
        gain = last.coupling * variance[:, None]
        precision = (top.T @ weighted).toarray() - last.coupling.T @ gain
        pull = top.T @ working - gain.T @ last.pull
        precision[:p, :p] += prior_precision
        pull[:p] += prior_pull
        shrinkage = np.concatenate([np.zeros(p), np.repeat(sd[:-1] ** -2, sizes[:-1])])
        joint = precision + np.diag(shrinkage)
        missing = _shortfall(joint, p - 1, least)
        joint[p - 1, p - 1] += missing
        pull[p - 1] += missing * mode[p - 1]
        covariance = linalg.cho_solve(linalg.cho_factor(joint), np.eye(split))
        target = covariance @ pull
        step = np.concatenate([target, variance * last.pull - gain @ target]) - mode
        move = np.abs(top @ step[:split] + finest @ step[split:]).max()
        mode += step * min(1, 1 / max(move, 1e-12))
        across = -gain @ covariance
        variances = np.concatenate([np.diag(covariance), variance - np.sum(across * gain, axis=1)])
        used_sd, sd = sd, sd.copy()
        for k, (start, stop) in enumerate(pairwise(edges)):
            # One imagined effect of 0.5 keeps the estimate off zero when the groups look alike.
            informed = sizes[k] - variances[start:stop].sum() / used_sd[k] ** 2
            sd[k] = np.sqrt((np.sum(mode[start:stop] ** 2) + 0.25) / (max(informed, 0) + 1))
        if move < 1e-3 and np.allclose(sd, used_sd, rtol=1e-2):
            break

    groups = [*_coarser_axes(precision, mode, edges[:-2], used_sd[:-1]), last] if sizes else []

    # How much of the coefficients' variance each term's sd² brings, along axes that untangle it.
    with_effects = np.vstack([covariance[:, :p], across[:, :p]])
    root = linalg.cholesky(covariance[:p, :p], lower=True)
    loadings = [
        linalg.solve_triangular(root, with_effects[start:stop].T, lower=True) / group_sd
        for start, stop, group_sd in zip(edges, edges[1:], used_sd, strict=False)
    ]
    _, rotation = linalg.eigh(sum((part @ part.T for part in loadings), np.zeros((p, p))))
    shares = np.array([np.sum((rotation.T @ part) ** 2, axis=1) for part in loadings])
    shares = shares.reshape(len(sizes), p).T
    noise = np.maximum(1 - shares.sum(axis=1), 1e-6)
    return Axes(mode[:p], root @ rotation, noise, shares / used_sd**2, used_sd, tuple(groups))
