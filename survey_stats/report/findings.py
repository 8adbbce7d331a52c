"""What an indicator's draws say, in plain sentences."""

from collections.abc import Iterator

import numpy as np

from survey_stats.core.arrays import Mask
from survey_stats.population.estimates import Estimates
from survey_stats.population.printing import capitalised
from survey_stats.population.trends import discovered_signs
from survey_stats.report import basis
from survey_stats.report.indicators import Indicator
from survey_stats.report.pages import Bullet, Finding, Subheading
from survey_stats.report.wording import how_many, joined

_MOST_NAMED = 3
_ENOUGH_FOR_DECILES = 20
_NO_CHANGE = 5e-5
"""Of a share, or of the outcome's standard deviation. A smaller change is the kernel's rounding."""


def answer(indicator: Indicator, estimates: Estimates, a: int, place: str) -> str:
    wave = estimates.method.wave
    return indicator.wording.answer(estimates, a, f"{place} in {wave}" if wave else place)


def _everywhere(indicator: Indicator) -> str:
    population = indicator.estimates.population
    if len(population) == 1:
        return f"In {population.names.iloc[0]}"
    region = population.territory.region
    regions = population.areas[region].dropna().unique() if region else []
    within = f" in {regions[0]}" if len(regions) == 1 else ""
    return f"Across {len(population):,} {indicator.nouns[1]}{within}"


def overall(indicator: Indicator) -> Finding:
    place = _everywhere(indicator)
    if whole := indicator.whole:
        words = answer(indicator, whole, 0, place)
    else:
        words = f"{place}, the {indicator.wording.measure} {_span(indicator)}."
    return Finding.of("Overall.", f"{words} {basis.base_sentence(indicator.estimates)}".strip())


def _span(indicator: Indicator) -> str:
    """Where the areas' estimates lie, as a predicate."""
    means = indicator.means[np.isfinite(indicator.means)]
    is_many = len(means) >= _ENOUGH_FOR_DECILES
    ends = np.quantile(means, [0.1, 0.9] if is_many else [0, 1])
    low, high = (indicator.wording.figure(x, float(np.ptp(ends))) for x in ends)
    if is_many:
        return f"is estimated at {low} to {high} in eight {indicator.nouns[1]} out of ten"
    return f"is estimated at {low} to {high}"


def cannot_tell_apart(indicator: Indicator) -> Finding:
    one, many = indicator.nouns
    margin = indicator.typical_margin
    end = "the highest or the lowest" if indicator.need == "none" else "the worst off"
    return Finding.of(
        f"The survey cannot tell {many} apart.",
        f"They cannot be put in a reliable order by the {indicator.wording.measure}, so none is "
        f"named as {end}. A typical {one}'s estimate could be off by {margin} either way.",
    )


def counted_areas(indicator: Indicator, count: int) -> str:
    """Such as "1 county" or "no county"."""
    one, many = indicator.nouns
    if count > 1:
        return f"{count:,} {many}"
    return f"1 {one}" if count else f"no {one}"


def _largest(indicator: Indicator, among: Mask) -> str:
    population = indicator.estimates.population
    by_size = np.argsort(-population.people(), kind="stable")
    names = [population.names.iloc[a] for a in by_size[among[by_size]][:_MOST_NAMED]]
    return joined(names)


def spread(indicator: Indicator, together: Estimates) -> Finding:
    """How areas differ, if the survey can tell that they do."""
    signs = discovered_signs(indicator.draws - together.means(), indicator.level)
    sides = {"low": signs < 0, "high": signs > 0}
    below, above = (counted_areas(indicator, int(side.sum())) for side in sides.values())
    words = [
        f"The {indicator.wording.measure} {_span(indicator)}.",
        f"It is clearly below the overall figure in {below}, and above it in {above}.",
    ]
    if indicator.need != "none" and (needy := sides[indicator.need]).any():
        side = "below" if indicator.need == "low" else "above"
        names = _largest(indicator, needy)
        if needy.sum() > _MOST_NAMED:
            words.append(f"The most populous of those {side} it are {names}.")
        else:
            words.append(f"It is {side} in {names}.")
    return Finding.of(f"{capitalised(indicator.nouns[1])} differ.", " ".join(words))


def _targets(estimates: Estimates, a: int, scenario: str) -> str:
    """The shares that a scenario sets in one area."""
    words = []
    for t, target in enumerate(estimates.method.targets):
        if target.scenario == scenario:
            label = estimates.method.record.label(target.variable)
            name = label if target.is_of_yes else f"{label}: {target.level}"
            before, after = estimates.sums.target_shares[:, t, a]
            words.append(f"“{name}” from {before:.0%} to {after:.0%}")
    return " and ".join(words)


def scenario(indicator: Indicator, estimates: Estimates, a: int, k: int) -> str:
    name = estimates.method.scenarios[k]
    cause = f"{name}: moving {_targets(estimates, a, name)}"
    own = estimates._only([a])
    [change] = own.means(k) - own.means()
    if np.abs(change).max() < _NO_CHANGE * indicator.outcome_scale:
        return f"{cause} changes nothing."
    wording = indicator.wording
    amount = wording.change(change.mean(), *wording.ends(change))
    words = f"{cause} goes with a change of {amount} in the {wording.measure}."
    if (before := wording.headcount(own)) and (after := wording.headcount(own, k)):
        # The count follows the share, whichever end is the need, so both move the same way.
        moved = (after.counts - before.counts).mean() * (-1 if indicator.need == "low" else 1)
        direction = "fewer" if moved < 0 else "more"
        words += f" That is about {how_many(abs(moved))} {direction} {wording.counted}."
    return words


def scenarios(indicator: Indicator, area: int | None = None) -> Iterator[str]:
    """For one area; by default for all together, or else for the first."""
    source = indicator.estimates
    if (count := len(source.method.scenarios)) == 1:
        return
    place = ""
    if area is None and indicator.together:
        source = indicator.together
    elif area is None:
        place = f" in {source.population.names.iloc[0]}"
    yield Subheading(f"What each scenario changes{place} (an association, not proof of cause)")
    yield from (Bullet(scenario(indicator, source, area or 0, k)) for k in range(1, count))
