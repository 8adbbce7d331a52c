"""A multilevel regression by maximum likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from survey_stats.core import options, seeds
from survey_stats.core.answers import listed
from survey_stats.core.archive import Tree
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import FormulaError, OptionError
from survey_stats.core.provenance import noted
from survey_stats.designs import linearisation
from survey_stats.designs.linearisation import BoundaryTest, Test
from survey_stats.designs.sample import Sample
from survey_stats.designs.survey import Data
from survey_stats.designs.units import Units
from survey_stats.estimation import likelihood_fit
from survey_stats.estimation.group_effects import effects_table
from survey_stats.estimation.likelihood import Likelihood, check_separation
from survey_stats.estimation.likelihood_fit import LikelihoodFit
from survey_stats.estimation.mixed import averages, caveats, search
from survey_stats.estimation.mixed.estimates import MixedEstimates, ParameterOrder, estimate
from survey_stats.estimation.mixed.hierarchy import Hierarchy, lies_within
from survey_stats.estimation.mixed.joint import JointNormal
from survey_stats.estimation.mixed.level_weights import LevelWeights
from survey_stats.estimation.mixed.model import MixedModel
from survey_stats.estimation.mixed.options import MultilevelOptions
from survey_stats.estimation.mixed.variances import correlation_interval
from survey_stats.estimation.regression_fit import Heading
from survey_stats.estimation.uncertainty import FIGURES, Sampled, summarise_draws
from survey_stats.formula.model_matrix import INTERCEPT
from survey_stats.models.estimand import Question
from survey_stats.models.family import Family
from survey_stats.models.regression import Prepared, Regression

_DRAWS = 4000


class PreparedMultilevel(NamedTuple):
    prepared: Prepared
    model: MixedModel
    options: MultilevelOptions


def _model(prepared: Prepared, own: MultilevelOptions) -> MixedModel:
    hierarchy = Hierarchy.of(prepared.spec)
    weights = LevelWeights.of(prepared.spec.sample, hierarchy, own.group_weights)
    return MixedModel.of(prepared, hierarchy, weights)


def _units(spec: Regression, model: MixedModel) -> Sample | None:
    """The sample for a sandwich, if the errors are to be one."""
    sample = spec.sample
    return None if sample.sampling.is_classical else model.hierarchy.independent_units(sample)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MultilevelFit(LikelihoodFit):
    """``params`` has the coefficients. ``tidy()`` adds the standard deviations and correlations."""

    uncertainty: JointNormal
    _model: MixedModel
    _options: MultilevelOptions
    _found: MixedEstimates

    # Estimating.

    @classmethod
    def _of(cls, spec: Regression, ready: PreparedMultilevel, found: MixedEstimates) -> Self:
        prepared, model, own = ready
        return cls(
            spec=spec,
            uncertainty=ParameterOrder(spec, model).joint(found, prepared.matrices[0]),
            llf=found.llf,
            aic=found.aic,
            _model=model,
            _options=own,
            _found=found,
        )

    def _refit(self, data: Data, changes: Mapping[str, Any]) -> Any:
        family = self.spec.family
        given = options.values(family.options) | options.values(self._options) | dict(changes)
        return fit(type(family), self.spec.texts, data, given)

    def _deviations(self, units: Units) -> Floats:
        raise OptionError(
            "This needs each respondent's own influence on the estimates, which respondents who "
            "share a group do not have. Use a fit without group terms, with cluster=."
        )

    def _saved(self) -> tuple[Tree, Tree]:
        estimates = {"names": list(self.spec.parameters.index), **vars(self._found)}
        return self._call(self.spec.family.name, options.values(self._options)), estimates

    def _contents(self, columns: Sequence[str]) -> Tree:
        needed = [self._options.group_weights] if self._options.group_weights else []
        return super()._contents([*listed(columns), *needed])

    # Predicting.

    def _mean_parameters(self) -> Floats:
        if isinstance(self.uncertainty, Sampled):
            return super()._mean_parameters()
        return np.where(self.spec.of_kind("sd"), 0, self.uncertainty.centre)[None]

    def _averages(self, question: Question, *, resample: bool = True) -> Floats:
        return averages.averages(
            self.spec,
            self.uncertainty,
            question,
            unit_axes=self._found.unit_axes,
            resample=resample,
        )

    def _predictions(self, question: Question, *, fixed_predictors: bool) -> Floats:
        """An effect is always one for the population of groups, whose slopes may differ."""
        resample = question.is_for_effects or not fixed_predictors
        realised = self._averages(question, resample=resample)
        return realised.reshape(len(realised), -1)

    def _draws_to_keep(self) -> Floats:
        return self.uncertainty.draws(_DRAWS, seeds.DEFAULT_SEED)

    # The groups.

    def group_effects(
        self, group: str, outcome: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Estimate the intercept, and any slopes, of each level of one group term.

        Parameters
        ----------
        group
            The term's name, such as ``"state"``.
        outcome
            The equation's name, as for a Bayesian fit. There is only one.
        level
            Of the intervals, which allow for the error in the coefficients and variances.

        Returns
        -------
        DataFrame
            A row for each level and varying ``term``, with its number of ``respondents``. The
            ``estimate`` is the effect's conditional mean, and ``mode`` is what lme4 reports.

        Examples
        --------
        >>> import survey_stats as ss
        >>> fit = ss.logit("prepared ~ age + (1 | state)", ss.examples.preparedness().survey)
        >>> list(fit.group_effects("state").columns[:4])
        ['equation', 'state', 'estimate', 'std_error']
        """
        joint = self.uncertainty
        variances, own = joint.errors**2, joint.deviations
        at_zero = np.where(own.is_zero, own.reach / joint.critical(0.95), 0)[joint.sd_of_effect]
        variances[joint.effects] += joint.conditional_variances + at_zero**2

        def summarise(rows: Floats) -> pd.DataFrame:
            means, errors, modes = rows
            return joint.wald(means, errors, level)[FIGURES].assign(mode=modes)

        rows = np.array([joint.centre, np.sqrt(variances), self._found.modes])
        table = effects_table(self.spec, rows, summarise, name=group, outcome=outcome)
        return noted(table, self.caveats)

    def _correlations_within(self, sd: Floats, ancillary: Floats) -> dict[str, Floats]:
        """Each term's intraclass correlation, under each draw."""
        hierarchy = self._model.hierarchy
        variances = {
            k: sd[:, hierarchy.columns[k][0]] ** 2
            for k, group in enumerate(hierarchy.groups)
            if INTERCEPT in group.varying
        }
        if not variances or (residual := self.spec.family.residual_variance(ancillary)) is None:
            return {}
        total = sum(variances.values()) + residual
        found: dict[str, Any] = {}
        for k in reversed(variances):
            holding = [j for j in variances if lies_within(hierarchy.codes[k], hierarchy.codes[j])]
            found[hierarchy.groups[k].term.name] = sum(variances[j] for j in holding) / total
        return found

    def _icc(self, level: float) -> pd.DataFrame:
        joint, rng = self.uncertainty, seeds.stream(0, "intraclass correlation")
        noise = rng.standard_normal((10 * _DRAWS, joint.root.shape[1]))
        noise *= joint.critical(level) / replace(joint, df=None).critical(level)
        ancillary = self.spec.ancillary_of(joint.centre)
        drawn = ancillary + noise @ self.spec.ancillary_of(joint.root.T)
        draws = self._correlations_within(joint.standard_deviations(noise, rng), drawn)
        estimates = self._correlations_within(joint.deviations.estimates[None], ancillary[None])
        table = summarise_draws(np.reshape([*draws.values()], (len(draws), len(noise))).T, level)
        table["estimate"] = [float(x[0]) for x in estimates.values()]
        return table.set_axis(pd.Index(list(draws), name="group"))

    @property
    def icc(self) -> pd.DataFrame:
        """The correlation of two people in one group, by term, with a 95% interval.

        It is on the scale of the index, where the variables that have slopes are zero.
        """
        return noted(self._icc(0.95), self.caveats)

    # Statistics and tests.

    @property
    def _group_weights(self) -> str | None:
        return self._options.group_weights

    @cached_property
    def _units(self) -> Sample | None:
        return _units(self.spec, self._model)

    def _wald(self, estimates: Floats, covariance: Floats) -> Test | None:
        sample = self._units or self.spec.sample
        return linearisation.wald_test(estimates, covariance, sample, self.design_df)

    @property
    def model_test(self) -> Test | None:
        """The Wald test that every slope is zero."""
        return self.wald_test(self.spec.slopes)

    @property
    def prsquared(self) -> None:
        return None

    def _statistics(self) -> dict[str, Any]:
        return super()._statistics() | {
            "groups": {group.term.name: len(group.levels) for group in self.spec.groups},
            "icc": self._icc(0.95)["estimate"].to_dict(),
        }

    # Showing.

    def _estimates(self, level: float) -> pd.DataFrame:
        joint, names = self.uncertainty, self.spec.parameters.index
        own, critical = joint.deviations, joint.critical(level)
        table = super()._estimates(level)
        statistic = table.attrs["statistic"]
        errors = np.where(own.is_zero, np.nan, own.errors)
        rows = [own.estimates, errors, own.at(-critical), own.at(critical)]
        parts = [table, pd.DataFrame(np.transpose(rows), names[own.places], FIGURES)]

        correlation = joint.centre[joint.correlations]
        is_undefined = own.is_zero[ParameterOrder(self.spec, self._model).pairs].any(axis=0)
        is_inside = ~is_undefined & (np.abs(correlation) < 1 - 1e-9)
        errors = np.where(is_inside, joint.errors[joint.correlations], np.nan)
        ends = correlation_interval(np.where(is_inside, correlation, 0), errors, critical)
        rows = [np.where(is_undefined, np.nan, correlation), errors, *ends]
        parts.append(pd.DataFrame(np.transpose(rows), names[joint.correlations], FIGURES))

        order = [*self.params.index]
        for group in self.spec.groups:
            order += [*map(group.sd_of, group.varying), *group.correlation_names]
        for one in self.spec.family.ancillary:
            if one.is_dispersion and one.transformed:
                [k] = names.get_indexer([one.name])
                shown = one.transformed.function(
                    joint.centre[k] + critical * joint.errors[k] * np.array([0, -1, 1])
                )
                error = one.transformed.derivative(joint.centre[k]) * joint.errors[k]
                row = [shown[0], error, *shown[1:]]
                parts.append(pd.DataFrame([row], [one.transformed.name], FIGURES))
                order.append(one.transformed.name)
        found = pd.concat([part for part in parts if len(part)]).loc[order]
        found.attrs["statistic"] = statistic
        return found

    @property
    def _method(self) -> str:
        if self.spec.family.is_normal:
            return "maximum likelihood (not REML)"
        if self._found.nodes == 1:
            return "Laplace's method"
        return f"adaptive Gauss-Hermite quadrature, with {self._found.nodes} points for each effect"

    def _goodness_of_fit(self) -> list[str]:
        return []

    def _heading(self, level: float) -> Heading:
        groups = self.spec.groups
        _, facts, notes = super()._heading(level)
        label = self.spec.sample.provenance.label
        sizes = ", ".join(f"{label(group.term.name)} ({len(group.levels):,})" for group in groups)
        facts.insert(0, f"Groups: {sizes}.")
        if len(icc := self._icc(level)):
            shown = [
                f"{label(name)} {row.estimate:.3f} [{row.conf_low:.3f}, {row.conf_high:.3f}]"
                for name, row in icc.iterrows()
            ]
            where = (
                ", with the slopes' variables at zero" if any(x.term.slopes for x in groups) else ""
            )
            facts.append(f"ICC{where}: {', '.join(shown)}.")
        if self._has_likelihood_ratio:
            statistic = max(2 * (self.llf - self._found.llf_without_groups), 0)
            test = BoundaryTest("LR", statistic, len(self._variance_names))
            facts.append(f"Against no group terms: {test}.")
        for group in groups:
            if unknown := self.nobs - sum(group.respondents):
                notes.append(
                    f"{unknown:,} rows of unknown {label(group.term.name)} still inform the other "
                    "terms."
                )
        return Heading(f"Multilevel {self.spec.family.description}", facts, notes)

    def _error_notes(self, derived: bool = False) -> list[str]:
        sample = self._units or self.spec.sample
        _, *notes = super()._error_notes()
        errors = linearisation.describe_errors(sample, df=self.design_df)
        if sample.sampling.weights:
            column, top = self._options.group_weights, self._model.hierarchy.groups[-1].term.name
            label = self.spec.sample.provenance.label
            source = (
                f"from {label(column)}" if column else "that is the weighted mean of its members'"
            )
            notes.append(
                f"Each group of “{label(top)}” has a weight {source}, and weights within groups "
                "are scaled to their effective number."
            )
        if derived:
            notes.append("The errors are by simulation from the estimates and the groups' effects.")
        return [f"Estimated by {self._method}.", errors, *notes]

    @cached_property
    def _own_caveats(self) -> tuple[str, ...]:
        spec, model, found = self.spec, self._model, self._found
        return (
            *caveats.on_boundaries(spec, model, found),
            *caveats.on_accuracy(model, found),
            *caveats.on_design(spec, model, found, self._group_weights),
        )

    @property
    def caveats(self) -> tuple[str, ...]:
        return (*super().caveats, *self._own_caveats)

    def _check_rows(self) -> list[tuple[str, str]]:
        rows = [*super()._check_rows(), ("Estimated by", self._method)]
        for group in self.spec.groups:
            least, middle, most = np.quantile(group.respondents, [0, 0.5, 1])
            sizes = f"{least:,.0f} to {most:,.0f}, median {middle:,.0f}"
            rows.append((f"Respondents in each group of {group.term.name}", sizes))
        return rows


def prepare(prepared: Prepared, given: Mapping[str, Any]) -> PreparedMultilevel:
    """Raise any error that a multilevel fit would raise before it starts to estimate."""
    family = prepared.spec.family
    name = prepared.spec.groups[0].term.name
    if not family.has_one_index:
        raise FormulaError(
            f"A {family.title} has several equations, so a group term such as (1 | {name}) needs "
            f"the Bayesian fit: ss.bayes.{family.name}. Here, use cluster={name!r} or "
            f"factor({name})."
        )
    if refused := [x for x in family.likelihood_only if getattr(family.options, x) is not None]:
        raise OptionError(
            f"{refused[0]}= is for a model without group terms. Leave it out, or use "
            f"ss.bayes.{family.name}, whose priors keep the estimates finite."
        )
    own = options.read(MultilevelOptions, given)
    model = _model(prepared, own)
    search.check_nodes(model, own.quadrature)
    _units(prepared.spec, model)
    return PreparedMultilevel(prepared, model, own)


def estimated(ready: PreparedMultilevel) -> MultilevelFit:
    prepared, model, own = ready
    spec = prepared.spec
    plain = replace(Likelihood.of(spec, [model.x]), weights=model.weights.rows)
    without_groups = likelihood_fit.fit_class(spec.family)._maximum(
        plain, partial(check_separation, spec)
    )
    maximum = search.maximise(model, without_groups.point, own.quadrature)
    sampling = spec.sample.sampling
    if sampling.is_classical and not sampling.vce and model.hierarchy.allows_sandwich:
        index = model.conditional_index(maximum.point, maximum.at.means)
        spec = spec.robust_because(spec.family.why_robust(index))
    found = estimate(
        spec,
        maximum,
        units=_units(spec, model),
        whiten=prepared.whiten,
        typical=plain.start(),
        llf_without_groups=without_groups.value,
    )
    return MultilevelFit._of(spec, ready, found)


def restored(prepared: Prepared, saved: Tree, given: Mapping[str, Any]) -> MultilevelFit:
    own = options.read(MultilevelOptions, given)
    ready = PreparedMultilevel(prepared, _model(prepared, own), own)
    found = MixedEstimates(**{x.name: saved[x.name] for x in fields(MixedEstimates)})
    return MultilevelFit._of(prepared.spec, ready, found)


def fit(
    family: type[Family], texts: Sequence[str], data: Any, given: Mapping[str, Any]
) -> MultilevelFit:
    return estimated(prepare(likelihood_fit.prepare(family, texts, data, given), given))
