"""Making a study's tables and figures, and choosing the rows that each set of models shares."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

import survey_stats as ss
from survey_stats.core.errors import StudyError
from survey_stats.formula.syntax import parse
from survey_stats.inference.samples import line_up
from survey_stats.inference.wald import choose_terms
from survey_stats.report.exhibits import Exhibit as Made
from survey_stats.study.exhibit_keys import DESIGN, EFFECTS, GRID, STYLE, Exhibit
from survey_stats.study.schema import Study


def model_sets(study: Study) -> list[list[str]]:
    """Models of the same outcomes that stand side by side, directly or by way of another model."""
    sets: list[set[str]] = []
    for exhibit in study.exhibits.values():
        alike: dict[object, set[str]] = {}
        for name in exhibit.model_names if exhibit.common_sample else ():
            model = study.models[name]
            outcomes = frozenset(parse(text).args[0] for text in model.texts)
            alike.setdefault((outcomes, model.subpop), set()).add(name)
        for names in alike.values():
            linked = [other for other in sets if other & names]
            sets = [*(other for other in sets if other not in linked), names.union(*linked)]
    return [[name for name in study.models if name in names] for names in sets if len(names) > 1]


@dataclass(frozen=True)
class Maker:
    """Makes exhibits from fits or, to check them, from drafts."""

    study: Study
    survey: pd.DataFrame
    fits: Mapping[str, Any]
    drafts: bool = False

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
        effects = self._differenced(spec, ss.effects(fit, **spec.given(*EFFECTS)))
        return {"Coefficients": fit, "Effects": effects} if spec.effects else effects

    def _comparison(self, spec: Exhibit) -> Any:
        fits = self._columns(spec, [spec.models] if isinstance(spec.models, str) else spec.models)
        if any(isinstance(fit, dict) for fit in fits.values()):
            raise StudyError("The models of a comparison cannot be in groups.")
        if self.drafts:
            line_up(fits)
        return None if self.drafts else ss.compare(fits)

    def _result(self, spec: Exhibit) -> Any:
        level, source = self.study.level, self.fits[spec.model] if spec.model else self.survey
        match spec.kind:
            case "models" | "effects":
                models = [spec.models] if isinstance(spec.models, str) else spec.models
                return ss.table(self._columns(spec, models), level=level, **spec.given(*STYLE))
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
                return ss.proportions(str(spec.formula), source, level=level, **spec.given(*DESIGN))
        return getattr(ss, spec.kind)(source, **spec.given("variables", "method", *DESIGN))

    def make(self, place: str) -> Iterator[Made]:
        """The exhibit at a place such as ``tables.main``; nothing if drafts cannot give it."""
        spec, (section, _, name) = self.study.exhibits[place], place.partition(".")
        if (result := self._result(spec)) is None:
            return
        styled = spec.kind in ("descriptives", "correlations", "proportions")
        table = result.summary(**(spec.given("digits", "stars") if styled else {}))
        title = spec.title or table.title
        if section == "figures":
            yield Made(name, result.plot(), " ".join([title.rstrip(".") + ".", *spec.notes]))
        else:
            yield Made(name, replace(table, title=title, notes=(*table.notes, *spec.notes)))
