"""Making a study's tables and figures, and choosing the rows that each set of models shares."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

import survey_stats as ss
from survey_stats.core.answers import listed
from survey_stats.core.errors import StudyError, SurveyStatsError
from survey_stats.formula.syntax import parse
from survey_stats.inference.samples import line_up
from survey_stats.inference.wald import choose_terms
from survey_stats.report.pages import Exhibit as Made
from survey_stats.study.exhibit_keys import DESIGN, EFFECTS, GRID, ONLY_PLOTTED, STYLE, Exhibit
from survey_stats.study.learning import Learnt
from survey_stats.study.schema import Study


def model_sets(study: Study) -> list[list[str]]:
    """Models of the same outcomes that stand side by side, directly or by way of another model."""
    sets: list[set[str]] = []
    for exhibit in study.exhibits.values():
        alike: dict[object, set[str]] = {}
        for name in exhibit.model_names if exhibit.common_sample else ():
            if (model := study.models.get(name)) is None:
                continue
            outcomes = frozenset(parse(text).args[0] for text in model.texts)
            alike.setdefault((outcomes, "".join((model.subpop or "").split())), set()).add(name)
        for names in alike.values():
            linked = [other for other in sets if other & names]
            sets = [*(other for other in sets if other not in linked), names.union(*linked)]
    for place, exhibit in study.exhibits.items():
        if not exhibit.common_sample and any(
            len(names) > 1 and names & {*exhibit.model_names} for names in sets
        ):
            raise StudyError(
                f"{place} has common_sample = false, but another table or figure puts its models "
                "on common rows. A model is fitted once, so copy it under another name."
            )
    return [[name for name in study.models if name in names] for names in sets if len(names) > 1]


@dataclass(frozen=True)
class Maker:
    """Makes exhibits from fits or, to check them, from drafts."""

    study: Study
    survey: pd.DataFrame
    fits: Mapping[str, Any]
    learnt: Learnt

    @property
    def drafts(self) -> bool:
        return self.learnt.drafts

    def _differenced(self, spec: Exhibit, result: Any) -> Any:
        across = spec.differences if isinstance(spec.differences, str) else None
        return result.differences(across) if spec.differences else result

    def _columns(self, spec: Exhibit, models: Any) -> Any:
        if isinstance(models, list):
            labelled = ({self.study.labels[x]: x} if isinstance(x, str) else x for x in models)
            return self._columns(
                spec, {name: x for part in labelled for name, x in dict(part).items()}
            )
        if isinstance(models, dict):
            return {name: self._columns(spec, inner) for name, inner in models.items()}
        fit = self.fits[models]
        if spec.kind != "effects" and not spec.effects:
            return fit
        options = spec.given(*EFFECTS)
        if spec.variables is not None:  # A smaller model leaves blank the variables that it lacks.
            lacks = {x for name in spec.model_names for x in self.fits[name].settable} - {
                *fit.settable
            }
            changes = (
                spec.variables
                if isinstance(spec.variables, dict)
                else dict.fromkeys(map(str, listed(spec.variables)))
            )
            options["variables"] = {name: x for name, x in changes.items() if name not in lacks}
        try:
            effects = self._differenced(spec, ss.effects(fit, **options))
        except SurveyStatsError as problem:
            raise StudyError(f"In the model {models!r}: {problem}") from problem
        return {"Coefficients": fit, "Effects": effects} if spec.effects else effects

    def _comparison(self, spec: Exhibit) -> Any:
        fits = self._columns(spec, [spec.models] if isinstance(spec.models, str) else spec.models)
        if any(isinstance(fit, dict) for fit in fits.values()):
            raise StudyError("The models of a comparison cannot be in groups.")
        if self.drafts:
            line_up(fits)
        return None if self.drafts else ss.compare(fits)

    def _design(self, spec: Exhibit) -> dict[str, Any]:
        """Without a model or a design of its own, a description takes what all the models share."""
        if spec.model or spec.given(*DESIGN):
            return spec.given(*DESIGN)
        first, *others = [m.given(*DESIGN) for m in self.study.models.values()] or [{}]
        shared = {
            key: x for key, x in first.items() if all(other.get(key) == x for other in others)
        }
        return {
            key: x
            for key, x in shared.items()
            if spec.kind != "descriptives" or key in ("weights", "subpop")
        }

    def _result(self, spec: Exhibit) -> Any:
        level, source = self.study.level, self.fits[spec.model] if spec.model else self.survey
        if spec.classifiers or spec.experiment:
            return self.learnt.exhibit(spec)
        match spec.kind:
            case "reliability":
                return ss.reliability(source, level=level, **spec.given("scales", "weights"))
            case "models" | "effects":
                models = [spec.models] if isinstance(spec.models, str) else spec.models
                odds = [
                    self.study.models[name].odds_ratios
                    for name in spec.model_names
                    if name in self.study.models
                ]
                style: dict[str, Any] = {
                    "odds_ratios": spec.kind == "models" and any(odds)
                } | spec.given(*STYLE)
                return ss.table(self._columns(spec, models), level=level, **style)
            case "comparison":
                return self._comparison(spec)
            case "predictions":
                found = ss.predictions(source, level=level, **spec.given(*GRID, "along"))
                return self._differenced(spec, found)
            case "wald":
                if self.study.models[str(spec.model)].bayesian:
                    raise StudyError("Wald tests need a maximum-likelihood model.")
                choose_terms(source, spec.terms)
                return None if self.drafts else ss.wald(source, spec.terms)
            case "proportions":
                return ss.proportions(str(spec.formula), source, level=level, **self._design(spec))
        return getattr(ss, spec.kind)(
            source, **spec.given("variables", "method"), **self._design(spec)
        )

    def make(self, place: str) -> Iterator[Made]:
        """The exhibit at a place such as ``tables.main``; nothing if drafts cannot give it."""
        spec, (section, _, name) = self.study.exhibits[place], place.partition(".")
        if (result := self._result(spec)) is None:
            return
        if spec.kind in ONLY_PLOTTED:
            yield Made(name, result, " ".join([spec.title or name, *spec.notes]))
            return
        styled = spec.kind in ("descriptives", "correlations", "proportions", "predictions")
        table = result.summary(**(spec.given("digits", "stars") if styled else {}))
        title = spec.title or table.title
        home = "effects" if spec.kind in ("effects", "predictions") or spec.effects else "results"
        if section == "figures":
            caption = " ".join([title.rstrip(".") + ".", *spec.notes])
            yield Made(name, result.plot(), caption, section=home)
        else:
            table = replace(table, title=title, notes=(*table.notes, *spec.notes))
            yield Made(name, table, section=home)
