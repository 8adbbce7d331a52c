"""The kernel for modelled predictors and scenarios, in single precision.

For each area and draw it builds the share of people in each cell, a cell being one combination of
the modelled predictors within one census cell. The cells form a grid whose last axes are the
census's. A census cell's weight may be negative, as a skeleton's are.
"""

import math
from typing import NamedTuple

import numpy as np

from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.compiled import inner_kernel, kernel
from survey_stats.models.normal import vector_cdf, vector_exp

_compiled = kernel(fastmath={"reassoc", "contract"})
_inner = inner_kernel(fastmath={"reassoc", "contract"})
# A plain Python number would turn the arithmetic into double precision.
_0 = np.float32(0)
_1 = np.float32(1)
_SMALL = np.float32(2e-7)
_NEARLY_1 = np.float32(1 - 5e-7)
_TINY = np.float32(1e-30)
_LAST_STEP = 0.03
"""In log-odds. Halley's method leaves an error of under a quarter of its cube."""


class ModelledOdds(NamedTuple):
    """The parts of `ModelledLogits` as odds against, whose product is a logit's."""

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


STRIDE = 2
"""Its column in a layout."""


class Tilts(NamedTuple):
    """Shares to be reached. Those of scenario 0 apply to the baseline, and so to every scenario."""

    layout: Ints
    """For each: its scenario, its axis's size and stride, the level, and 1 if it is a shift."""
    targets: Floats
    """Tilts by areas."""


class SubgroupRuns(NamedTuple):
    """Stretches of neighbouring cells that are in one subgroup."""

    starts: Ints
    """Of each, and then the number of cells."""
    subgroup: Ints
    subgroups: int
    """How many there are; 0 if the sums are wanted only for everyone."""


class _Room(NamedTuple):
    """What the kernel writes in: two results, and three arrays for work."""

    sums: Floats
    target_shares: Floats
    cells: Floats
    means: Floats
    by_subgroup: Floats


@_inner
def _cell_shares(weights: Floats, modelled: ModelledOdds, d: int, a: int, work: Floats) -> None:
    """Fill the first row of ``work`` with the cells' shares, in draw d and area a.

    Each modelled predictor splits the cells so far. Two rows take turns to hold them.
    """
    census = len(weights)
    combinations = 1
    logit = 0
    row = len(modelled.sizes) % 2
    first = work[row]
    for c in range(census):
        first[c] = weights[c]
    for size in modelled.sizes:
        for earlier in range(combinations):
            source = work[row, earlier * census : (earlier + 1) * census]
            start = (earlier * size + size - 1) * census
            left = work[1 - row, start : start + census]
            for c in range(census):
                left[c] = source[c]
            for level in range(size - 1):
                k = logit + level
                start = (earlier * size + level) * census
                own = work[1 - row, start : start + census]
                odds = modelled.cell[d, k]
                scale = modelled.earlier[d, k, earlier] * modelled.area[d, k, a]
                for c in range(census):
                    own[c] = left[c] / (_1 + odds[c] * scale)
                    left[c] -= own[c]
        combinations *= size
        logit += size - 1
        row = 1 - row


@_inner
def _newton_step(share: float, slope: float, target: float) -> float:
    """In the log-odds' shift, on the share's own log-odds, which are nearly straight in it."""
    share = min(max(share, 1e-9), 1 - 1e-9)
    shortfall = math.log(target * (1 - share) / (share * (1 - target)))
    return min(max(shortfall * share * (1 - share) / (slope + 1e-12), -3.0), 3.0)


@_inner
def _odds_factor(totals: Floats, chances: Floats, target: float, first_step: float) -> float:
    """What to multiply the odds by for the share to reach the target, by Halley's method."""
    shift = first_step
    for _ in range(60):
        factor = np.float32(math.exp(shift))
        reached = slope = curvature = _0
        for i in range(len(totals)):
            q = chances[i] * factor / (chances[i] * factor + (_1 - chances[i]))
            variance = totals[i] * q * (_1 - q)
            reached += totals[i] * q
            slope += variance
            curvature += variance * (_1 - q - q)
        step = _newton_step(float(reached), float(slope), target)
        if abs(step) < _LAST_STEP:
            # The second derivative of the share's log-odds, over their first.
            ratio = curvature / (slope + _TINY)
            ratio -= slope * (_1 - reached - reached) / (reached * (_1 - reached) + _TINY)
            return math.exp(shift + step / (1 + step * min(max(float(ratio), -2.0), 2.0) / 2))
        shift = min(max(shift + step, -40.0), 40.0)
    return math.exp(shift)


@_inner
def _tilt(
    source: Floats, mass: Floats, layout: Ints, amount: float, work: Floats
) -> tuple[float, float]:
    """Fill ``mass`` from ``source``, with one level's log-odds, given all else, shifted to a share.

    Returns the share before and after. It works on slices, because loops that count from zero are
    the ones that get vectorised.
    """
    _, size, stride, level, is_shift = layout
    count = len(mass) // size
    share = slope = _0
    for outer in range(count // stride):
        totals = work[0, outer * stride :][:stride]
        chances = work[1, outer * stride :][:stride]
        own = source[(outer * size + level) * stride :][:stride]
        rest = source[(outer * size + (level + 1) % size) * stride :][:stride]
        for k in range(2, size):
            other = source[(outer * size + (level + k) % size) * stride :][:stride]
            summed = rest
            rest = work[2, outer * stride :][:stride]
            for i in range(stride):
                rest[i] = summed[i] + other[i]
        for i in range(stride):
            part = own[i]
            total = part + rest[i]
            chance = _SMALL + _NEARLY_1 * part / (total + _TINY)
            share += part
            slope += part * (_1 - chance)
            totals[i] = total
            chances[i] = chance
    target = amount + share if is_shift else amount
    target = min(max(target, 0.0), 1.0)
    factor = np.float32(1e20 if target >= 1 else 0)
    if 0 < target < 1:
        step = _newton_step(float(share), float(slope), float(target))
        factor = np.float32(_odds_factor(work[0, :count], work[1, :count], float(target), step))
    equal = _1 / np.float32(size - 1)
    for outer in range(count // stride):
        totals = work[0, outer * stride :][:stride]
        chances = work[1, outer * stride :][:stride]
        own = mass[(outer * size + level) * stride :][:stride]
        if size == 2:
            left = mass[(outer * size + 1 - level) * stride :][:stride]
        else:
            left = work[3, :stride]
        for i in range(stride):
            chance = chances[i]
            scaled = totals[i] / (chance * factor + (_1 - chance))
            own[i] = scaled * (chance * factor)
            left[i] = scaled * (_1 - chance)
        if size == 2:
            continue
        # Several other levels keep their proportions or, if they were empty, share equally.
        rest = work[2, outer * stride :][:stride]
        for k in range(1, size):
            place = outer * size + (level + k) % size
            before = source[place * stride :][:stride]
            after = mass[place * stride :][:stride]
            for i in range(stride):
                after[i] = left[i] * (before[i] / rest[i] if abs(rest[i]) > _TINY else equal)
    return float(share), float(target)


@_inner
def _dot(a: Floats, b: Floats) -> float:
    total = _0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total  # type: ignore[return-value]


@_inner
def _subgroup_sums(mass: Floats, means: Floats, runs: SubgroupRuns, out: Floats) -> None:
    """Fill ``out`` with each subgroup's sum of the outcome, and then with its people."""
    out[:] = 0
    for r in range(len(runs.subgroup)):
        total = people = _0
        # An unsigned index needs no check for wrapping round, so the loop is vectorised.
        for c in range(np.uintp(runs.starts[r]), np.uintp(runs.starts[r + 1])):
            total += mass[c] * means[c]
            people += mass[c]
        out[0, runs.subgroup[r]] += total
        out[1, runs.subgroup[r]] += people


@_inner
def _means(cell: Floats, area: Floats, runs: SubgroupRuns, link: InverseLink, out: Floats) -> None:
    """From the parts of the index or, for a logit, of the odds against.

    The area's part has one entry, or one for each subgroup.
    """
    if len(area) == 1:
        out[:] = area[0]
    else:
        for r in range(len(runs.subgroup)):
            own = area[runs.subgroup[r]]
            for c in range(np.uintp(runs.starts[r]), np.uintp(runs.starts[r + 1])):
                out[c] = own
    if link.kind == TABULATED:
        for c in range(len(out)):
            position = (np.float64(cell[c]) + np.float64(out[c]) - link.first) / link.step
            k = min(max(int(position), 0), len(link.values) - 2)
            out[c] = link.values[k] + (position - k) * (link.values[k + 1] - link.values[k])
    elif link.kind == NORMAL:
        for c in range(len(out)):
            index = np.float64(cell[c] + out[c])
            out[c] = vector_cdf(index, vector_exp(-index * index / 2))
    else:
        for c in range(len(out)):
            out[c] = _1 / (_1 + cell[c] * out[c])


@_inner
def _tilted_for(scenario: int, row: int, tilts: Tilts, a: int, room: _Room) -> int:
    """From the row of the room's cells that has the shares, to the one that has them tilted."""
    turn = 0
    for t in range(len(tilts.layout)):
        if tilts.layout[t, 0] == scenario:
            # Two rows take turns, and the baseline's is kept for later scenarios.
            source = room.cells[row]
            row = 2 * min(scenario, 1) + 1 - turn
            turn = 1 - turn
            before, after = _tilt(
                source, room.cells[row], tilts.layout[t], tilts.targets[t, a], room.cells[4:]
            )
            room.target_shares[0, t, a] += before
            room.target_shares[1, t, a] += after
    return row


@kernel(fastmath={"reassoc", "contract"}, makes_arrays=False)
def _add_up(
    weights: Floats,
    cell: Floats,
    area: Floats,
    link: InverseLink,
    condition: Floats,
    runs: SubgroupRuns,
    modelled: ModelledOdds,
    tilts: Tilts,
    room: _Room,
) -> None:
    outcome = room.sums[0]
    people = room.sums[1]
    means = room.means
    by_subgroup = room.by_subgroup
    for d in range(len(cell)):
        for a in range(len(weights)):
            _cell_shares(weights[a], modelled, d=d, a=a, work=room.cells)
            _means(cell[d], area[d, a], runs=runs, link=link, out=means)
            baseline = 0
            for scenario in range(len(outcome)):
                row = _tilted_for(scenario, baseline, tilts, a, room)
                if scenario == 0:
                    baseline = row
                mass = room.cells[row]
                if len(condition):
                    met = room.cells[4]
                    given = condition[d]
                    people[scenario, 0, a, d] = _dot(mass, given)
                    for c in range(len(met)):
                        met[c] = mass[c] * given[c]
                    mass = met
                if not runs.subgroups:
                    outcome[scenario, 0, a, d] = _dot(mass, means)
                    continue
                _subgroup_sums(mass, means, runs=runs, out=by_subgroup)
                everyone = 0.0
                for g in range(runs.subgroups):
                    everyone += by_subgroup[0, g]
                    outcome[scenario, g + 1, a, d] = by_subgroup[0, g]
                    people[scenario, g + 1, a, d] = by_subgroup[1, g]
                outcome[scenario, 0, a, d] = everyone


def sums(
    weights: Floats,
    cell: Floats,
    area: Floats,
    link: InverseLink,
    condition: Floats,
    runs: SubgroupRuns,
    modelled: ModelledOdds,
    tilts: Tilts,
    scenarios: int,
) -> tuple[Floats, Floats]:
    """The outcome's sums and the people's, as in `Sums`; and each tilt's shares before and after.

    ``condition`` is draws by cells, or has no rows.
    """
    draws, cells = cell.shape
    room = _Room(
        sums=np.ones((2, scenarios, 1 + runs.subgroups, len(weights), draws)),
        target_shares=np.zeros((2, len(tilts.layout), len(weights))),
        cells=np.empty((8, cells), np.float32),
        means=np.empty(cells, np.float32),
        by_subgroup=np.empty((2, runs.subgroups)),
    )
    _add_up(weights, cell, area, link, condition, runs, modelled, tilts, room)
    return room.sums, room.target_shares / draws


@_compiled
def modelled_shares(modelled: ModelledOdds, cells: int) -> Floats:
    """Each cell's share of its census cell, draws by cells, in the first area."""
    draws, _, census = modelled.cell.shape
    work = np.empty((draws, 2, cells), np.float32)
    everyone = np.ones(census, np.float32)
    for d in range(draws):
        _cell_shares(everyone, modelled, d=d, a=0, work=work[d])
    return work[:, 0]


@_compiled
def tilted(weights: Floats, layout: Ints, amounts: Floats) -> tuple[Floats, Floats]:
    """Some areas' weights after one tilt, and their shares before and after."""
    found = np.empty_like(weights)
    shares = np.empty((2, len(weights)))
    work = np.empty((4, weights.shape[1]), np.float32)
    for a in range(len(weights)):
        shares[0, a], shares[1, a] = _tilt(weights[a], found[a], layout, amounts[a], work)
    return found, shares
