"""The kernel for modelled predictors and scenarios, in single precision.

For each area and draw it builds the share of people in each state, a state being one combination of
the modelled predictors within one cell. The states form a grid whose last axes are the cells'.
"""

import math
from typing import NamedTuple

import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.compiled import kernel
from survey_stats.models.normal import vector_cdf, vector_exp

_compiled = kernel(fastmath={"reassoc", "contract"})
_0, _1, _SMALL, _NEARLY_1, _TINY = (np.float32(x) for x in (0, 1, 2e-7, 1 - 5e-7, 1e-30))


class Chain(NamedTuple):
    """The modelled predictors, each given those before it.

    A predictor of n levels has n − 1 links: its first level or not, if not its second or not, and
    so on. A link's odds against are the product of three parts, each held as draws by links by
    something.
    """

    sizes: Ints
    cell: Floats
    earlier: Floats
    area: Floats


LOGISTIC, NORMAL, TABULATED = range(3)


class InverseLink(NamedTuple):
    """One of the two that are compiled, or any other by linear interpolation in a table."""

    kind: int
    first: float
    step: float
    values: Floats
    """At the indices first, first + step, and so on."""


class Tilts(NamedTuple):
    """Shares to be reached. Those of scenario 0 apply to the baseline, and so to every scenario."""

    layout: Ints
    """For each: its scenario, its axis's size and stride, the level, and 1 if it is a shift."""
    targets: Floats
    """Tilts by areas."""


@_compiled
def _populate(weights: Floats, chain: Chain, d: int, a: int, work: Floats) -> None:
    """Fill the first row of ``work`` with the states' shares."""
    cells, combinations, link, row = len(weights), 1, 0, len(chain.sizes) % 2
    first = work[row]
    for c in range(cells):
        first[c] = weights[c]
    for size in chain.sizes:
        for earlier in range(combinations):
            source = work[row, earlier * cells : (earlier + 1) * cells]
            start = (earlier * size + size - 1) * cells
            left = work[1 - row, start : start + cells]
            for c in range(cells):
                left[c] = source[c]
            for level in range(size - 1):
                start, k = (earlier * size + level) * cells, link + level
                own, odds = work[1 - row, start : start + cells], chain.cell[d, k]
                scale = chain.earlier[d, k, earlier] * chain.area[d, k, a]
                for c in range(cells):
                    own[c] = left[c] / (_1 + odds[c] * scale)
                    left[c] -= own[c]
        combinations, link, row = combinations * size, link + size - 1, 1 - row


@_compiled
def _odds_factor(totals: Floats, chances: Floats, share: float, target: float) -> float:
    """What to multiply the odds by for the share to reach the target, by Newton's method."""
    if target <= 0 or target >= 1:
        return 1e20 if target >= 1 else 0.0
    share = min(max(share, 1e-7), 1 - 1e-7)
    goal = math.log(target / (1 - target))
    shift = goal - math.log(share / (1 - share))
    for _ in range(60):
        factor, reached, slope = np.float32(math.exp(shift)), _0, _0
        for i in range(len(totals)):
            q = chances[i] * factor / (chances[i] * factor + (_1 - chances[i]))
            reached += totals[i] * q
            slope += totals[i] * q * (_1 - q)
        share = min(max(float(reached), 1e-9), 1 - 1e-9)
        step = (goal - math.log(share / (1 - share))) * share * (1 - share) / (slope + 1e-12)
        shift = min(max(shift + min(max(float(step), -3.0), 3.0), -40.0), 40.0)
        if abs(step) < 2e-3:
            break
    return math.exp(shift)


@_compiled
def _run(values: Floats, place: int, length: int) -> Floats:
    """A slice, because loops that count from zero are the ones that get vectorised."""
    return values[place * length : (place + 1) * length]


@_compiled
def _tilt(
    source: Floats, mass: Floats, layout: Ints, amount: float, work: Floats
) -> tuple[float, float]:
    """Fill ``mass`` from ``source``, with one level's log-odds, given all else, shifted to a share.

    Returns the share before and after.
    """
    _, size, stride, level, is_shift = layout[0], layout[1], layout[2], layout[3], layout[4]
    count, share = len(mass) // size, _0
    for outer in range(count // stride):
        totals, chances = _run(work[0], outer, stride), _run(work[1], outer, stride)
        own = _run(source, outer * size + level, stride)
        rest = _run(source, outer * size + (level + 1) % size, stride)
        for k in range(2, size):
            other, summed = _run(source, outer * size + (level + k) % size, stride), rest
            rest = _run(work[2], outer, stride)
            for i in range(stride):
                rest[i] = summed[i] + other[i]
        for i in range(stride):
            part, total = own[i], own[i] + rest[i]
            share += part
            totals[i], chances[i] = total, _SMALL + _NEARLY_1 * part / (total + _TINY)
    target = min(max(amount + share * is_shift, 0.0), 1.0)
    factor = np.float32(_odds_factor(work[0, :count], work[1, :count], share, target))
    equal = _1 / np.float32(size - 1)
    for outer in range(count // stride):
        totals, chances = _run(work[0], outer, stride), _run(work[1], outer, stride)
        own = _run(mass, outer * size + level, stride)
        left = (
            _run(mass, outer * size + 1 - level, stride) if size == 2 else _run(work[3], 0, stride)
        )
        for i in range(stride):
            total, chance = totals[i], chances[i]
            part = total * chance * factor / (chance * factor + (_1 - chance))
            own[i], left[i] = part, max(total - part, _0)
        # Several other levels keep their proportions or, if they were empty, share equally.
        rest = _run(work[2], outer, stride)
        for k in range(1, size if size > 2 else 0):
            place = outer * size + (level + k) % size
            before, after = _run(source, place, stride), _run(mass, place, stride)
            for i in range(stride):
                after[i] = left[i] * (before[i] / rest[i] if rest[i] > _TINY else equal)
    return float(share), float(target)


@_compiled
def _dot(a: Floats, b: Floats) -> float:
    total = _0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total  # type: ignore[return-value]


@_compiled
def _means(cell: Floats, area: Floats, subgroup: Ints, link: InverseLink, out: Floats) -> None:
    """From the parts of the index or, for a logit, of the odds against.

    The area's part has one entry, or one for each subgroup.
    """
    if len(area) == 1:
        out[:] = area[0]
    else:
        for s in range(len(out)):
            out[s] = area[subgroup[s]]
    if link.kind == TABULATED:
        for s in range(len(out)):
            position = (np.float64(cell[s]) + np.float64(out[s]) - link.first) / link.step
            k = min(max(int(position), 0), len(link.values) - 2)
            out[s] = link.values[k] + (position - k) * (link.values[k + 1] - link.values[k])
    elif link.kind == NORMAL:
        for s in range(len(out)):
            index = np.float64(cell[s] + out[s])
            out[s] = vector_cdf(index, vector_exp(-index * index / 2))
    else:
        for s in range(len(out)):
            out[s] = _1 / (_1 + cell[s] * out[s])


@_compiled
def sums(
    weights: Floats,
    cell: Floats,
    area: Floats,
    link: InverseLink,
    condition: Floats,
    groups: Floats,
    subgroup: Ints,
    chain: Chain,
    tilts: Tilts,
    scenarios: int,
) -> tuple[Floats, Floats]:
    """The events and the people, scenarios by groups by areas by draws; and each tilt's shares.

    ``condition`` is draws by states, or has no rows. The first group, everyone, is not in
    ``groups``, which says the same of each state as ``subgroup``.
    """
    (draws, states), count = cell.shape, len(weights)
    found, shares = (
        np.ones((2, scenarios, 1 + len(groups), count, draws)),
        np.zeros((2, len(tilts.layout), count)),
    )
    work, p = np.empty((8, states), np.float32), np.empty(states, np.float32)
    for d in range(draws):
        for a in range(count):
            _populate(weights[a], chain, d, a, work)
            _means(cell[d], area[d, a], subgroup, link, p)
            baseline = work[0]
            for scenario in range(scenarios):
                mass, turn = baseline, 0
                for t in range(len(tilts.layout)):
                    if tilts.layout[t, 0] == scenario:
                        # Two rows take turns, and the baseline's is kept for later scenarios.
                        source, mass = mass, work[2 * min(scenario, 1) + 1 - turn]
                        turn = 1 - turn
                        before, after = _tilt(
                            source, mass, tilts.layout[t], tilts.targets[t, a], work[4:]
                        )
                        shares[0, t, a] += before / draws
                        shares[1, t, a] += after / draws
                if scenario == 0:
                    baseline = mass
                if len(condition):
                    met, given = work[4], condition[d]
                    for s in range(states):
                        met[s] = mass[s] * given[s]
                    mass = met
                    found[1, scenario, 0, a, d] = mass.sum()
                found[0, scenario, 0, a, d] = _dot(mass, p)
                for g in range(len(groups)):
                    members, inside = work[5], groups[g]
                    for s in range(states):
                        members[s] = mass[s] * inside[s]
                    found[0, scenario, g + 1, a, d] = _dot(members, p)
                    found[1, scenario, g + 1, a, d] = _dot(mass, inside)
    return found, shares
