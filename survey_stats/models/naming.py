"""The parameters that a user means by the name of a coefficient, a term or a variable."""

from collections.abc import Iterable, Iterator, Sequence

from survey_stats.core.errors import OptionError, suggestion
from survey_stats.formula.model_matrix import Column
from survey_stats.models.equation import Equation


def _squeezed(name: object) -> str:
    return ":".join(sorted("".join(str(name).replace("`", "").split()).split(":")))


def coefficients(equations: Sequence[Equation]) -> Iterator[tuple[str, Column, str]]:
    """Each coefficient's outcome, column and name."""
    for equation in equations:
        outcome = equation.outcome.name
        for column in equation.model_matrix.columns:
            yield outcome, column, f"{outcome}:{column.name}" if equations[1:] else column.name


def parameters_named(equations: Sequence[Equation], names: Iterable[str]) -> list[str]:
    """A variable takes in every term that it is part of; ``main(x)`` is its own term alone."""
    several = len(equations) > 1
    known: dict[str, list[str]] = {"rho": ["athrho"], "athrho": ["athrho"]} if several else {}
    for outcome, column, parameter in coefficients(equations):
        aliases = [*column.variables, column.term, column.name]
        if len(column.variables) == 1:
            aliases.append(f"main({column.variables[0]})")
        for alias in dict.fromkeys(aliases):
            for key in [alias, f"{outcome}:{alias}"] if several else [alias]:
                known.setdefault(_squeezed(key), []).append(parameter)
    found: list[str] = []
    for name in names:
        if _squeezed(name) not in known:
            raise OptionError(f"The model has no term {name!r}. {suggestion(name, known)}")
        found += known[_squeezed(name)]
    return list(dict.fromkeys(found))
