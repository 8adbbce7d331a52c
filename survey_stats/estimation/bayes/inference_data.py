"""A regression's draws under the names that they have in ArviZ."""

import numpy as np
import xarray as xr

from survey_stats.core.arrays import Floats
from survey_stats.models.equation import Equation
from survey_stats.models.regression import Regression
from survey_stats.multilevel.area_group import AreaGroup
from survey_stats.multilevel.slopes import SlopeGroup, SlopeParameters

_DRAWS = ("chain", "draw")


def prefix_of(spec: Regression, equation: Equation) -> str:
    """What the names of an equation's variables start with. ArviZ 1 takes a slash for a path."""
    return f"{equation.name.replace('/', '_')}_" if spec.prefix(equation) else ""


def numbered(group: xr.Dataset) -> xr.Dataset:
    """With its chains, draws and rows numbered from zero."""
    dims = [dim for dim in (*_DRAWS, "row") if dim in group.sizes]
    return group.assign_coords({dim: np.arange(group.sizes[dim]) for dim in dims})


def outcomes(spec: Regression, y: Floats) -> xr.Dataset:
    """From outcomes by rows, or outcomes by chains by draws by rows.

    ArviZ pairs each log likelihood with one value, so several categorical outcomes are given as
    the number of their combination.
    """
    family = spec.family
    dims = ("row",) if y.ndim == 2 else (*_DRAWS, "row")
    if len(y) == 1:
        values = y[0].astype(np.int16) if family.is_categorical else y[0]
        return xr.Dataset({"outcomes": (dims, values)})
    if not family.is_categorical:
        return xr.Dataset({"outcomes": (("outcome", *dims), y)}, {"outcome": spec.outcomes})
    codes = {"codes": family.bins(spec.outcomes)}
    return xr.Dataset({"outcomes": (dims, family.bin_of(y).astype(np.int16), codes)})


def _with_slopes(prefix: str, group: SlopeGroup, own: SlopeParameters) -> xr.Dataset:
    name = group.term.name
    varying, pair = f"{prefix}{name}_varying", f"{prefix}{name}_pair"
    found = xr.Dataset(
        {
            f"{prefix}sd_{name}": ((*_DRAWS, varying), own.sd),
            f"{prefix}effect_{name}": ((*_DRAWS, f"{name}_level", varying), own.effects.mT),
        },
        coords={varying: group.varying},
    )
    if group.pairs:
        found[f"{prefix}cor_{name}"] = ((*_DRAWS, pair), own.correlations)
        found.coords[pair] = pair_labels(group)
    return found


def pair_labels(group: SlopeGroup) -> list[str]:
    return [f"{group.varying[a]}, {group.varying[b]}" for a, b in group.pairs]


def posterior(spec: Regression, draws: Floats) -> xr.Dataset:
    """``draws`` is chains by draws by parameters."""
    names, is_coefficient = spec.parameters.index, spec.of_kind("coefficient")
    found = xr.Dataset(
        {"beta": ((*_DRAWS, "term"), draws[..., is_coefficient])},
        coords={"term": list(names[is_coefficient])},
    )
    for k, one in enumerate(spec.family.ancillary):
        own = spec.ancillary_of(draws)[..., k]
        found[one.name] = (_DRAWS, own)
        if one.transformed:
            found[one.transformed.name] = (_DRAWS, one.transformed.function(own))
    for k, equation in enumerate(spec.equations):
        _, sd, effects = equation.split(spec.of_equation(k, draws))
        prefix = prefix_of(spec, equation)
        for j, group in enumerate(equation.groups):
            name = group.term.name
            if isinstance(group, SlopeGroup):
                found.update(_with_slopes(prefix, group, group.unpack(effects[j], sd[..., j])))
            else:
                found[f"{prefix}sd_{name}"] = (_DRAWS, sd[..., j])
                own = effects[j][..., : len(group.levels)]
                found[f"{prefix}effect_{name}"] = ((*_DRAWS, f"{name}_level"), own)
            found.coords[f"{name}_level"] = [":".join(level) for level in group.levels]

    # An area's term has the place model's slopes, field and scales after its own effects.
    areas = [group for group in spec.groups if isinstance(group, AreaGroup)]
    of_places = [name for group in areas for name, _ in group.parameters[len(group.levels) :]]
    rest = spec.parameters["term"].isin(of_places).to_numpy() & ~is_coefficient
    if rest.any():
        found["place_model"] = ((*_DRAWS, "place_term"), draws[..., rest])
        found.coords["place_term"] = list(names[rest])
    return found
