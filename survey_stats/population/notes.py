"""How a simulation's estimates were made, in sentences."""

from collections.abc import Iterator

import numpy as np

from survey_stats.core.errors import listing
from survey_stats.multilevel.area_group import AreaGroup
from survey_stats.population.poststratification import Poststratification
from survey_stats.population.scenarios import BASELINE


def _make_up(made: Poststratification) -> Iterator[str]:
    plan, label = made.plan, made.plan.spec.sample.provenance.label
    if plan.raked_to:
        yield (
            f"Within each area, variables are associated as in {plan.raked_to}, raked to the "
            "area's margins."
        )
    elif len(plan.supply.factors) > 1:
        yield "Within each area, the margins are taken to be independent."
    if plan.modelled:
        names = listing(label(one.name) for one in plan.modelled)
        yield f"Modelled from the survey, as the population lacks them: {names}."
    if fixed := [label(x.variable) for x in plan.targets if x.scenario == BASELINE]:
        yield f"Shares that were stated, not estimated: {listing(fixed)}."


def _place_model(made: Poststratification) -> Iterator[str]:
    places, (one, many) = made.plan.places, made.plan.population.territory.nouns
    joint, parts = made.plan.spec.place_terms is not None, []
    for group in places.groups if joint else places.pending:
        if len(group.term.columns) > 1:
            continue
        if not isinstance(group, AreaGroup):
            parts.append(f"its {group.term.name}")
            continue
        if group.features.context.shape[1]:
            parts.append("its size and make-up")
        if group.features.space.shape[1]:
            parts.append("where it lies")
        parts.append("an effect of its own")
    if parts:
        sources = ", ".join(parts[:-1]) + " and " + parts[-1] if parts[1:] else parts[0]
        how = " They were sampled with the model, as one posterior." if joint else ""
        yield f"Beyond its people, each {one} differs by {sources}.{how}"
    if places.area_sd is not None:
        yield (
            f"The variation between {many} is assumed, not estimated: sd {places.area_sd:g} in "
            f"{places.link.index_units}."
        )
    elif not places.terms.with_areas:
        yield (
            f"No respondent's {places.population.area!r} is used, so {many} are assumed to vary "
            "within the survey's places as much as those do."
        )
    effects = made.stages[-1].effects
    if effects and effects.cluster_sd.any():
        units = made.stages[-1].predictors[0].link.logit_units / places.link.logit_units
        sd = np.mean(effects.cluster_sd) * units
        scale = places.link.index_units
        yield f"Clusters differ by an SD of {sd:.2f} in {scale}, which is averaged out."


def _totals(made: Poststratification, wave: str | None) -> Iterator[str]:
    plan, (_, many) = made.plan, made.plan.population.territory.nouns
    unit = plan.quantity.unit
    own = [x for x in plan.benchmarks if x.wave == wave]
    if own and own[0].region is None:
        yield (
            f"All {own[0].areas.sum():,} {many} of the population add up to the benchmark of "
            f"{unit.text(own[0].estimate)}, with a standard error of "
            f"{unit.change_in_words(own[0].std_error)}."
        )
        return
    if wave in made.adjusted:
        note = f"The {many} add up to the survey's weighted {unit.average}, with its uncertainty"
        if made.adjusted[wave]:
            note += (
                ", once that is adjusted for the weighted survey's differing from the population"
            )
        yield f"{note}."
    if own:
        yield f"These add up to their benchmarks: {listing(x.region for x in own)}."
    elif plan.benchmarks:
        yield "This wave has no benchmark, and is moved as far as the last one that has."


def method_notes(made: Poststratification, wave: str | None) -> tuple[str, ...]:
    waves, notes = made.plan.places.waves, []
    if waves and len(waves.levels) > 1:
        notes.append(
            f"The estimates are for {wave}. The waves ({', '.join(waves.levels)}) share lasting "
            "place effects, and each has its own."
        )
    return (*notes, *_make_up(made), *_place_model(made), *_totals(made, wave))
