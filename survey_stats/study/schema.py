"""The keys of a study file."""

import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from survey_stats.core import seeds
from survey_stats.core.answers import listed
from survey_stats.core.errors import StudyError, listing, suggestion
from survey_stats.data.files.text import read_text
from survey_stats.data.rules import Rule
from survey_stats.data.schema import Names, Section, explain
from survey_stats.imputation.plan import IMPUTATIONS, ITERATIONS
from survey_stats.study.area_keys import (
    OF_ONE_OUTCOME,
    EstimateKeys,
    IndicatorKeys,
    MonteCarloKeys,
    PopulationKeys,
    ValidationKeys,
)
from survey_stats.study.design_keys import StudyDesignKeys
from survey_stats.study.exhibit_keys import ONLY_PLOTTED, PLOTTED, ExhibitKeys
from survey_stats.study.file_keys import Conditions, DataFile
from survey_stats.study.learning_keys import ClassifierKeys, ExperimentKeys, PathKeys
from survey_stats.study.model_keys import ModelKeys
from survey_stats.study.place_keys import PlaceKeys

_AREA_PARTS = ("estimates", "indicators", "validation", "monte_carlo")
_ReportFormat = Literal["html", "docx", "pdf", "md"]


class WaveKeys(DataFile):
    file: str
    variables: dict[str, Rule] = {}
    keep: Conditions = {}


class SurveyKeys(DataFile):
    file: str | None = None
    waves: dict[str, WaveKeys] = {}
    example: Literal["florida", "preparedness", "intention"] | None = None
    simulated: bool = False
    keep: Conditions = {}
    place: PlaceKeys | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        return self.one_of("file", "waves", "example")


class VariableKeys(Rule):
    census: Rule | None = None


class ImputationKeys(Section):
    m: int = IMPUTATIONS
    variables: Names = []
    """Besides those of the models."""
    auxiliary: Names = []
    iterations: int = ITERATIONS


class FormatKeys(Section):
    tables: list[Literal["tex", "docx", "html", "md", "xlsx", "csv", "txt"]] = ["tex", "docx"]
    figures: list[Literal["png", "svg", "pdf"]] = ["png", "svg", "pdf"]
    every_table: bool = False
    fits: Names = []


def _needs(value: Any) -> Any:
    given = value.values() if isinstance(value, dict) else [value]
    if not all(need in ("low", "high", "none") for need in given):
        raise ValueError('this is "low", "high" or "none", or a table of those by indicator')
    return value


class ReportKeys(Section):
    formats: Annotated[list[_ReportFormat], BeforeValidator(listed)] = ["html"]
    sections: Names | None = None
    text: dict[str, Names] = {}
    survey: str | None = None
    survey_date: Annotated[str | None, BeforeValidator(str)] = None
    wording: str | dict[str, str] | None = None
    phrase: str | dict[str, str] | None = None
    need: Annotated[Any, BeforeValidator(_needs)] = None
    organisation: str | None = None
    logo: str | None = None
    template: str | None = None
    boundaries: str | None = None
    boundary_key: str | None = None


def _check_names(
    place: str, what: str, names: Iterable[str | None], known: Collection[str]
) -> None:
    if unknown := [name for name in names if name is not None and name not in known]:
        hint = suggestion(unknown[0], known)
        raise ValueError(f"{place}: there is no {what} {unknown[0]!r}. {hint}")


class Study(Section):
    title: str
    notes: Names = []
    seed: int = Field(seeds.DEFAULT_SEED, ge=0)
    level: float = Field(0.95, gt=0, lt=1)
    min_cell: int | None = Field(None, ge=1)
    survey: SurveyKeys
    design: StudyDesignKeys | None = None
    variables: dict[str, VariableKeys] = {}
    imputation: ImputationKeys | None = None
    models: dict[str, ModelKeys] = {}
    classifiers: dict[str, ClassifierKeys] = {}
    paths: dict[str, PathKeys] = {}
    experiments: dict[str, ExperimentKeys] = {}
    population: PopulationKeys | None = None
    estimates: EstimateKeys = EstimateKeys()
    indicators: dict[str, IndicatorKeys] = {}
    validation: ValidationKeys | None = None
    monte_carlo: dict[str, MonteCarloKeys] = {}
    tables: dict[str, ExhibitKeys] = {}
    figures: dict[str, ExhibitKeys] = {}
    formats: FormatKeys = FormatKeys()
    report: ReportKeys = ReportKeys()

    @property
    def labels(self) -> dict[str, str]:
        """Of every fit. A set of classifiers stands for its winner, and ``set.forest`` for one."""
        labels = {name: x.label or name for name, x in (self.models | self.classifiers).items()}
        named = [
            *self.area_models.values(),
            *self.formats.fits,
            *(name for x in self.exhibits.values() for name in x.model_names),
        ]
        for name in named:
            classifiers, _, learner = name.rpartition(".")
            if name not in labels and classifiers in self.classifiers:
                labels[name] = f"{labels[classifiers]}: {learner}"
        return labels

    @property
    def exhibits(self) -> dict[str, ExhibitKeys]:
        """The tables and then the figures, by their places in the file."""
        parts = {"tables": self.tables, "figures": self.figures}
        return {f"{part}.{name}": x for part, own in parts.items() for name, x in own.items()}

    @property
    def area_models(self) -> dict[str, str]:
        """The models that are named for work on areas, by their places in the file."""
        parts: dict[str, Any] = {"estimates": self.estimates, "validation": self.validation}
        parts |= {f"indicators.{name}": x for name, x in self.indicators.items()}
        parts |= {f"monte_carlo.{name}": x for name, x in self.monte_carlo.items()}
        return {place: x.model for place, x in parts.items() if x and x.model}

    def imputes(self, model: str) -> bool:
        """Whether a model is fitted to imputed data."""
        return self.imputation is not None and not self.models[model].complete_cases

    @property
    def estimated(self) -> dict[str, IndicatorKeys]:
        """Each set of area estimates by its place in the file, with its model, label and keys.

        ``[estimates]`` is one itself, unless there are indicators and it names no other model.
        """
        shared = self.estimates
        labels = self.labels
        found = {}
        is_used = any(x.model in (None, shared.model) for x in self.indicators.values())
        if not self.indicators or (shared.model and not is_used):
            model = shared.model or next(iter(labels), "")
            settled = {"model": model, "label": labels.get(model)}
            found["estimates"] = IndicatorKeys().over(shared).model_copy(update=settled)
        for name, keys in self.indicators.items():
            model = keys.model or shared.model or next(iter(labels), "")
            settled = {"model": model, "label": keys.label or name}
            found[f"indicators.{name}"] = keys.over(shared).model_copy(update=settled)
        return found

    @property
    def first_estimated(self) -> IndicatorKeys:
        """Validation and Monte Carlos are of this one."""
        return next(iter(self.estimated.values()))

    @property
    def estimating_model(self) -> str:
        return str(self.first_estimated.model)

    @property
    def validated_model(self) -> str:
        return (self.validation and self.validation.model) or self.estimating_model

    def _check_indicators(self) -> None:
        labels = self.labels
        shared = self.estimates
        own = {f"indicators.{name}": x for name, x in self.indicators.items()}
        unsaid = [place for place, x in (own or {"estimates": shared}).items() if not x.model]
        if unsaid and not shared.model and len(labels) != 1:
            raise ValueError(
                f"{unsaid[0]}.model: say which of {listing(labels)} gives the estimates"
            )
        estimated = self.estimated
        for key in shared.given(*OF_ONE_OUTCOME):
            if not any(x.given(key) for x in estimated.values()):
                raise ValueError(f"estimates.{key}: put it under the indicator that it is for")
        if len({x.label for x in estimated.values()}) < len(estimated):
            raise ValueError("indicators: two have the same label or name")

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        needing = [f"[{part}]" for part in self.given(*_AREA_PARTS)]
        needing += [f"models.{name}.population" for name, x in self.models.items() if x.population]
        if needing and self.population is None:
            raise ValueError(f"{needing[0]} needs a [population] table")
        labels = self.labels
        if not (labels or self.paths or self.experiments or self.exhibits):
            raise ValueError(
                "models: this is required, or else classifiers, paths, experiments or tables"
            )
        if self.population:
            self._check_indicators()
        for place, name in self.area_models.items():
            _check_names(f"{place}.model", "model", [name], labels)
        _check_names("formats.fits", "model", self.formats.fits, labels)
        if len(set(labels.values())) < len(labels) or self.models.keys() & self.classifiers.keys():
            raise ValueError("models: two models have the same label or name")
        for place, exhibit in self.exhibits.items():
            self._check_exhibit(place, exhibit)
        return self

    def _check_exhibit(self, place: str, exhibit: ExhibitKeys) -> None:
        if exhibit.kind in ("models", "comparison", "wald", "hypotheses", "diagnostics"):
            what = "model with coefficients" if self.classifiers else "model"
            _check_names(place, what, exhibit.model_names, self.models)
        else:
            _check_names(place, "model", exhibit.model_names, self.labels)
        _check_names(place, "set of classifiers", [exhibit.classifiers], self.classifiers)
        _check_names(place, "path model", [exhibit.paths], self.paths)
        _check_names(place, "experiment", [exhibit.experiment], self.experiments)
        if place.startswith("figures") and exhibit.kind not in PLOTTED:
            raise ValueError(f"{place}: a figure's kind is one of {listing(PLOTTED)}")
        if place.startswith("tables") and exhibit.kind in ONLY_PLOTTED:
            raise ValueError(f"{place}: kind {exhibit.kind!r} is a figure")


def faults(path: Path, problems: list[str]) -> StudyError:
    items = ("- " + problem.replace("\n", "\n  ") for problem in problems)
    return StudyError("\n".join([f"{path.name} needs mending before anything is fitted:", *items]))


def read_study(path: Path) -> Study:
    text = read_text(path, "utf-8", "Save it again with the UTF-8 encoding, which TOML requires.")
    try:
        return Study.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as problem:
        hint = "Text needs straight quotation marks, and a Windows path needs / or 'single quotes'."
        if "\xa0" in text:
            hint += " The file has non-breaking spaces; retype them."
        raise faults(path, [f"It is not valid TOML: {problem}. {hint}"]) from None
    except ValidationError as failure:
        raise faults(path, explain(failure, Study)) from None
