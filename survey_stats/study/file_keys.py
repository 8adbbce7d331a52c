"""The keys that say how to read a file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, StringConstraints, TypeAdapter

from survey_stats.core.answers import listed
from survey_stats.core.errors import listing
from survey_stats.data.schema import Answers, Names, Section


def _missing(value: Any) -> Any:
    expected = dict[str, Answers] if isinstance(value, dict) else Answers
    return TypeAdapter(expected).validate_python(value)


def _conditions(value: Any) -> Any:
    """A condition without a name is named by its own text."""
    if isinstance(value, str):
        return {value: value}
    if isinstance(value, list):
        return {str(text): text for text in value}
    return value


Conditions = Annotated[dict[str, str], BeforeValidator(_conditions)]


class DataFile(Section):
    missing: Annotated[Any, BeforeValidator(_missing)] = []
    sheet: str | None = None
    encoding: str | None = None
    sep: Annotated[str, StringConstraints(strip_whitespace=False)] | None = None
    decimal: str | None = None
    header: int | None = None
    start: int | None = None
    end: int | None = None
    skip: Annotated[list[int], BeforeValidator(listed)] = []
    names: Names = []
    text: Names = []
    quotes: bool | None = None
    value_labels: bool = True

    @property
    def reading(self) -> dict[str, Any]:
        return self.given(*DataFile.model_fields)

    def one_of(self, *keys: str) -> Self:
        if len(self.given(*keys)) != 1:
            raise ValueError(f"give exactly one of {listing(keys)}")
        return self
