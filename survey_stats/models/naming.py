"""The parameters that a user means by the name of a coefficient, a term or a variable."""

from collections.abc import Iterable, Iterator

from survey_stats.core.errors import OptionError, suggestion
from survey_stats.formula.model_matrix import Column
from survey_stats.models.regression import Regression


def _squeezed(name: object) -> str:
    return ":".join(sorted("".join(str(name).replace("`", "").split()).split(":")))


def coefficients(spec: Regression) -> Iterator[tuple[str, Column, str]]:
    """Each coefficient's outcome, column and name."""
    for equation in spec.equations:
        for column in equation.model_matrix.columns:
            yield equation.name, column, spec.prefix(equation) + column.name


def parameters_named(spec: Regression, names: Iterable[str]) -> list[str]:
    """A variable takes in every term that it is part of; ``main(x)`` is its own term alone."""
    known: dict[str, list[str]] = {}
    for one in spec.family.ancillary:
        if not one.is_dispersion:
            aliases = [one.transformed.name, one.name] if one.transformed else [one.name]
            known |= {alias: [one.name] for alias in aliases}
    for outcome, column, parameter in coefficients(spec):
        aliases = [*column.variables, column.term, column.name]
        if len(column.variables) == 1:
            aliases.append(f"main({column.variables[0]})")
        if len(spec.equations) > 1:
            aliases += [f"{outcome}:{alias}" for alias in aliases]
        for alias in dict.fromkeys(aliases):
            known.setdefault(_squeezed(alias), []).append(parameter)
    found: list[str] = []
    for name in names:
        if _squeezed(name) not in known:
            raise OptionError(f"The model has no term {name!r}. {suggestion(name, known)}")
        found += known[_squeezed(name)]
    return list(dict.fromkeys(found))
