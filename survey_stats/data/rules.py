"""How one variable is made. The same keys serve Python, the study file and the margins."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, ValidationError, field_validator, model_validator

from survey_stats.core.answers import NUMBER, answer_key, answer_text
from survey_stats.core.errors import FormulaError, OptionError, listing
from survey_stats.data.schema import AnswerField, Answers, Names, Section, explain
from survey_stats.formula.expression import columns_in
from survey_stats.formula.syntax import parse

_WAYS = ("values", "yes", "breaks", "when", "compute", "any_of", "count_of", "mean_of")
_BOX_KEYS = ("none", "dont_know", "ticked", "unticked", "separator")


class Rule(Section):
    """A variable's source, at most one way of deriving it, and how it is shown."""

    source: str | None = Field(None, alias="from")
    label: str | None = None
    description: str | None = None
    missing: Answers = []
    values: dict[AnswerField, AnswerField | None] | None = None
    yes: Answers | None = None
    no: Answers | None = None
    breaks: list[float] | None = None
    when: str | None = None
    compute: str | None = None
    any_of: Names | None = None
    count_of: Names | None = None
    none: Names = []
    dont_know: Names = []
    ticked: Answers | None = None
    unticked: Answers | None = None
    separator: Annotated[str, StringConstraints(strip_whitespace=False, min_length=1)] | None = None
    mean_of: Names | None = None
    reverse: Names = []
    points: Answers | None = None
    least: int | None = None
    levels: Answers | None = None
    reference: AnswerField | None = None

    @field_validator("values", mode="before")
    @classmethod
    def _by_answer(cls, given: Any) -> Any:
        """``{"low": [1, 2]}`` is ``{1: "low", 2: "low"}``."""
        groups = (list, tuple, range)
        if not (isinstance(given, Mapping) and any(isinstance(x, groups) for x in given.values())):
            return given
        if not all(isinstance(x, groups) for x in given.values()):
            raise ValueError("once a label has a list of answers, each needs one")
        answers = [answer for own in given.values() for answer in own]
        if twice := [x for i, x in enumerate(answers) if x in answers[:i]]:
            raise ValueError(f"{listing(twice)} is listed twice")
        numeric = all(NUMBER.fullmatch(str(target)) for target in given)
        by_answer: dict[Any, Any] = {}
        for target, own in given.items():
            by_answer |= dict.fromkeys(own, float(target) if numeric else target)
        return by_answer

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        ways = [way for way in _WAYS if getattr(self, way) is not None]
        if len(ways) > 1:
            raise ValueError(f"choose one of {listing(ways)}")
        if ways and not getattr(self, ways[0]):
            raise ValueError(f"{ways[0]} is empty")
        if self.no is not None and self.yes is None:
            raise ValueError("no needs yes beside it")
        if not self.boxes and (stray := self.given(*_BOX_KEYS)):
            raise ValueError(f"{listing(stray)} goes with any_of or count_of")
        if self.separator and len(self.boxes) > 1:
            raise ValueError("separator is for one column that lists each row's ticks")
        self._check_scale()
        if self.source and (self.boxes or self.expression or self.mean_of):
            raise ValueError(f"{ways[0]} names its own columns, so leave from out")
        if self.missing and self.expression:
            raise ValueError(f"declare missing answers on the columns that {ways[0]} uses")
        self._check_repeats()
        return self

    def _check_repeats(self) -> None:
        for answers in (
            [*(self.values or []), *(self.yes or []), *(self.no or []), *self.missing],
            self.levels or [],
            self.all_boxes,
            self.mean_of or [],
            self.points or [],
        ):
            keys = [answer_key(x) if NUMBER.fullmatch(str(x)) else answer_text(x) for x in answers]
            if twice := [x for i, x in enumerate(answers) if keys[i] in keys[:i]]:
                raise ValueError(f"{listing(twice)} is listed twice")

    def _check_scale(self) -> None:
        items = self.mean_of or []
        if not items and (stray := self.given("reverse", "points", "least")):
            raise ValueError(f"{listing(stray)} goes with mean_of")
        if others := [name for name in self.reverse if name not in items]:
            raise ValueError(f"reverse has {listing(others)}, which mean_of lacks")
        if (self.reverse or self.points is not None) and len(self.points or []) < 2:
            raise ValueError(
                "points must list all the scale's answers, such as [1, 2, 3, 4, 5]; "
                "reversing needs them"
            )
        if self.least is not None and not 1 <= self.least <= len(items):
            raise ValueError(f"least is a number of items, from 1 to {len(items)}")

    @property
    def way(self) -> str | None:
        return next((way for way in _WAYS if getattr(self, way)), None)

    @property
    def boxes(self) -> list[str]:
        return self.any_of or self.count_of or []

    @property
    def all_boxes(self) -> list[str]:
        return [*self.boxes, *self.none, *self.dont_know]

    @property
    def listed(self) -> list[Any]:
        """The source's answers that it names."""
        named = [*(self.values or []), *(self.yes or []), *(self.no or [])]
        return named or [*(self.points or self.levels or [])]

    @property
    def expression(self) -> str | None:
        return self.when or self.compute

    def sources(self, name: str) -> list[str]:
        """The columns that the variable ``name`` is made from."""
        if self.expression:
            return list(columns_in([parse(self.expression)]))
        return self.all_boxes or self.mean_of or [self.source or name]


Rules = Mapping[str, Mapping[str, Any] | Rule]


def raw_sources(rules: Mapping[str, Rule]) -> list[str]:
    """The columns that some rules read, apart from those that an earlier one of them makes."""
    found = []
    made = set()
    for name, rule in rules.items():
        with suppress(FormulaError):  # It is reported when the rule is applied.
            found += [source for source in rule.sources(name) if source not in made]
        made.add(name)
    return found


def read_rules(variables: Rules) -> dict[str, Rule]:
    if not isinstance(variables, Mapping):
        raise OptionError(
            'The variables are a dict of rules, such as {"old": {"when": "age > 64"}}.'
        )
    rules = {}
    problems = []
    for name, rule in variables.items():
        try:
            rules[name] = Rule.model_validate(rule)
        except ValidationError as failure:
            problems += explain(failure, Rule, name)
    if problems:
        raise OptionError("\n".join(problems))
    return rules
