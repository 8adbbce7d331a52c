"""The table of one group term's effects, for any fit that has them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from survey_stats.core.arrays import Floats
from survey_stats.core.errors import OptionError, suggestion
from survey_stats.models.regression import Regression
from survey_stats.multilevel.groups import Group
from survey_stats.multilevel.slopes import SlopeGroup


def _of_levels(group: Group, levels: pd.DataFrame, fitted: Floats) -> Floats:
    """Draws by effects: each varying column's in turn."""
    if isinstance(group, SlopeGroup):
        return fitted[:, : len(group.varying) * len(levels)]
    return group.effects(levels, fitted, np.zeros(len(fitted)), seed=0, outcome="")


def effects_table(
    spec: Regression,
    parameters: Floats,
    summarise: Callable[[Floats], pd.DataFrame],
    *,
    name: str,
    outcome: str | None,
) -> pd.DataFrame:
    """``summarise`` is given the effects under each row of ``parameters``, and gives a row each."""
    tables = {}
    for k, equation in enumerate(spec.equations):
        own = equation.split(spec.of_equation(k, parameters))
        for group, fitted in zip(equation.groups, own.effects, strict=True):
            if group.term.name != name or outcome not in (None, equation.name):
                continue
            levels = pd.DataFrame(list(group.levels), columns=list(group.term.columns))
            figures = summarise(_of_levels(group, levels, fitted))
            keys = pd.concat([levels] * len(group.varying), ignore_index=True)
            if isinstance(group, SlopeGroup):
                keys["term"] = np.repeat(group.varying, len(levels))
            respondents = np.tile(group.respondents, len(group.varying))
            tables[equation.name] = pd.concat([keys, figures], axis=1).assign(
                respondents=respondents
            )
    if not tables:
        names = [known.term.name for known in spec.groups]
        raise OptionError(
            f"{outcome or 'The model'} has no (1 | {name}). {suggestion(name, names)}"
        )
    table = pd.concat(tables, names=["equation"]).reset_index("equation")
    return table.reset_index(drop=True)
