"""A regression's diagnostics as the user sees them. Each is worked out when it is asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from survey_stats.core import limits, parallel, seeds
from survey_stats.core.arrays import Floats
from survey_stats.core.errors import LimitError, OptionError, check_level
from survey_stats.core.settings import settings
from survey_stats.display.cells import fixed, interval, level_text, number, p_value
from survey_stats.display.result import Figures, Result
from survey_stats.display.table import Row, Table
from survey_stats.estimation.at_estimate import AtEstimate
from survey_stats.estimation.likelihood_fit import LikelihoodFit
from survey_stats.estimation.pooled_fit import refuse_pooled
from survey_stats.estimation.regression_fit import RegressionFit
from survey_stats.estimation.uncertainty import FIGURES
from survey_stats.inference.diagnostics import agreement, goodness_of_fit
from survey_stats.inference.diagnostics.collinearity import inflation_factors
from survey_stats.inference.diagnostics.fitted import FittedValues
from survey_stats.inference.diagnostics.influence import influence
from survey_stats.inference.diagnostics.residuals import residuals
from survey_stats.models.quantities import Index

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from survey_stats.display.canvas import Ax

_MOST_GROUPS = 100
_ON_TESTS = {
    goodness_of_fit.HOSMER_LEMESHOW: "Hosmer and Lemeshow's test",
    goodness_of_fit.ARCHER_LEMESHOW: "Archer and Lemeshow's test, which takes the coefficients as "
    "known,",
    goodness_of_fit.RAO_SCOTT: "The test, with Rao and Scott's correction for the design and the "
    "estimated coefficients,",
}
_ON_AUC = (
    "AUC is the chance that a respondent with the answer has a higher fitted probability than one "
    "without it. It is of the fitted rows, so it flatters a model with many terms."
)


class _Finding(NamedTuple):
    """A row of the summary."""

    measure: str
    about: str
    figures: Mapping[str, float]


def _interval(row: Any, digits: int) -> str:
    return interval(number(row.conf_low, digits), number(row.conf_high, digits))


def _df_text(df: float) -> str:
    return fixed(df, 1 if df % 1 else 0)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FitDiagnostics(Result):
    """The result of `diagnostics`. Its summary has the main figure of each kind."""

    fit: RegressionFit
    groups: int
    level: float

    @cached_property
    def _fitted(self) -> list[FittedValues]:
        return FittedValues.all_of(self.fit)

    @property
    def _rare(self) -> set[str]:
        return {one.name for one in self._fitted if one.quantity.is_rare}

    def _label(self, name: str) -> str:
        return next((one.quantity.label for one in self._fitted if one.name == name), name)

    def _by_likelihood(self, what: str) -> LikelihoodFit:
        fit = self.fit
        if not isinstance(fit, LikelihoodFit):
            raise OptionError(
                f"{what} needs a fit by maximum likelihood. A Bayesian fit has loo and "
                "predictive_check()."
            )
        if fit.spec.groups:
            raise OptionError(f"{what} needs a model without group terms. Use cluster= instead.")
        if not fit.uncertainty.known:
            raise OptionError(f"{what} means nothing for an estimate at the boundary.")
        return fit

    def _by_row(self, columns: Mapping[str, Floats]) -> Any:
        table = pd.DataFrame(columns, index=self.fit.spec.sample.data.index)
        return table.iloc[:, 0] if len(columns) == 1 else table

    def _result(self, table: Table, figures: pd.DataFrame) -> Figures:
        return Figures(table, figures, caveats=self.caveats)

    # Row by row.

    def linear_predictor(self) -> Any:
        """Give each fitted row's linear index, with any offset and group effects.

        Returns
        -------
        Series
            For a model of several equations, a DataFrame with a column for each.

        Examples
        --------
        >>> import survey_stats as ss
        >>> survey = pd.DataFrame({"told": [0, 0, 1, 1], "days": [1, 3, 5, 7]})
        >>> diagnostics(ss.linear("days ~ told", survey)).linear_predictor().round(6).tolist()
        [2.0, 2.0, 6.0, 6.0]
        """
        fit = self.fit
        indices = fit._indices(fit._mean_parameters(), fit.spec.sample.data)
        equations = enumerate(fit.spec.equations)
        return self._by_row({equation.name: indices(Index(k))[0] for k, equation in equations})

    def residuals(self, kind: str = "response", *, seed: int = seeds.DEFAULT_SEED) -> Any:
        """Give each fitted row's residual. Sampling weights do not scale it.

        Parameters
        ----------
        kind
            ``"response"``, observed less fitted; ``"pearson"``; ``"deviance"``; or ``"quantile"``,
            which is standard normal if the model is right.
        seed
            For quantile residuals, which are random for a discrete outcome.

        Returns
        -------
        Series
            Or a DataFrame, with a column for each outcome or level.

        Examples
        --------
        >>> import survey_stats as ss
        >>> survey = pd.DataFrame({"told": [0, 0, 1, 1], "days": [1, 3, 5, 7]})
        >>> diagnostics(ss.linear("days ~ told", survey)).residuals().round(6).tolist()
        [-1.0, 1.0, -1.0, 1.0]
        """
        return self._by_row(residuals(self.fit, self._fitted, kind, seed))

    def influence(self) -> pd.DataFrame:
        """Say how far each fitted row moves the estimates.

        Returns
        -------
        DataFrame
            ``leverage``, ``cooks_distance``, and for each parameter ``dfbetas(name)``: the
            standard errors by which the row raises it.

        Examples
        --------
        >>> import survey_stats as ss
        >>> survey = pd.DataFrame({"told": [0, 0, 1, 1], "days": [1, 3, 5, 7]})
        >>> diagnostics(ss.linear("days ~ told", survey)).influence()["leverage"].round(6).tolist()
        [0.5, 0.5, 0.5, 0.5]
        """
        fit = self._by_likelihood("Influence")
        with parallel.threads_for(len(fit.uncertainty.centre)):
            return influence(fit, AtEstimate.of(fit))

    # Tables.

    def vif(self) -> Figures:
        """Give each term's variance inflation factor, under the weights.

        Returns
        -------
        Figures
            Its ``tidy()`` has each ``term``'s ``df`` and ``vif``. ``error_inflation`` is
            vif^(1 / 2df), which can be compared between terms of any size.

        Examples
        --------
        >>> import survey_stats as ss
        >>> fit = ss.logit("prepared ~ age + income", ss.examples.preparedness().survey)
        >>> diagnostics(fit).vif().tidy()["df"].tolist()
        [1, 3]
        """
        figures = inflation_factors(self.fit.spec)
        rows = [
            Row((name, fixed(row.vif, 2), fixed(row.df), fixed(row.error_inflation, 2)))
            for name, row in zip(self._term_labels(figures), figures.itertuples(), strict=True)
        ]
        note = (
            "Error inflation is how many times wider the term's intervals are than if it were "
            "uncorrelated with the others, in a linear model."
        )
        header = ("", "VIF", "df", "Error inflation")
        table = self._laid_out("Variance inflation factors", header, rows, notes=[note])
        return self._result(table, figures)

    def _term_labels(self, figures: pd.DataFrame) -> list[str]:
        label = self.fit.spec.sample.provenance.label
        if len(self.fit.spec.outcomes) == 1:
            return [label(term) for term in figures["term"]]
        keys = zip(figures["equation"], figures["term"], strict=True)
        return [f"{label(equation)}: {label(term)}" for equation, term in keys]

    def auc(self) -> Figures:
        """Give the area under the ROC curve, weighted, with its error by the design.

        Returns
        -------
        Figures
            With a row for each ``outcome``, or for each level against the rest.

        Examples
        --------
        >>> import survey_stats as ss
        >>> survey = pd.DataFrame({"told": [0] * 4 + [1] * 4, "ready": [0, 0, 0, 1, 0, 1, 1, 1]})
        >>> diagnostics(ss.logit("ready ~ told", survey)).auc().tidy()["estimate"].tolist()
        [0.75]
        """
        if not self.fit.spec.family.unit.is_share:
            raise OptionError("AUC needs an outcome that is yes/no, or that has levels.")
        sample = self.fit.spec.sample
        figures = _stacked({x.name: agreement.auc(x, sample, self.level) for x in self._fitted})
        rows = []
        for row in figures.itertuples():
            cells = (number(row.estimate, 3), _interval(row, 3), number(row.std_error, 3))
            rows.append(Row((self._label(row.outcome), *cells), rare=row.outcome in self._rare))
        header = ("", "AUC", f"{level_text(self.level)} interval", "Std. error")
        table = self._laid_out("Area under the ROC curve", header, rows, notes=[_ON_AUC])
        return self._result(table, figures)

    @cached_property
    def _calibration(self) -> pd.DataFrame:
        sample = self.fit.spec.sample
        return _stacked(
            {
                one.name: agreement.calibration(one, sample, groups=self.groups, level=self.level)
                for one in self._fitted
            }
        )

    @property
    def _is_withheld(self) -> pd.Series:
        groups = self._calibration
        return groups["outcome"].isin(self._rare) | (groups["respondents"] < settings.min_cell)

    def calibration(self) -> Figures:
        """Set what was observed beside what was predicted, in groups of like fitted values.

        Returns
        -------
        Figures
            Its ``tidy()`` has each ``group``'s ``respondents``, their mean ``predicted`` value, and
            as ``estimate`` the observed one.

        Examples
        --------
        >>> import survey_stats as ss
        >>> fit = ss.logit("prepared ~ age + income", ss.examples.preparedness().survey)
        >>> len(diagnostics(fit, groups=5).calibration().tidy())
        5
        """
        rows = []
        for name, groups in self._calibration.groupby("outcome", sort=False):
            rows.append(Row((self._label(name),), "panel", rare=name in self._rare))
            for row, rare in zip(groups.itertuples(), self._is_withheld[groups.index], strict=True):
                means = (number(row.predicted, 3), number(row.estimate, 3), _interval(row, 3))
                rows.append(Row((str(row.group), fixed(row.respondents), *means), rare=rare))
        ends = f"{level_text(self.level)} interval"
        header = ("Group", "Respondents", "Predicted", "Observed", ends)
        return self._result(self._laid_out("Calibration", header, rows), self._calibration)

    def goodness_of_fit(self, *, as_stata: bool = False) -> Figures:
        """Test whether the `calibration` groups differ from their predictions by more than chance.

        A classical fit of one yes/no outcome gets Hosmer and Lemeshow's test. Any other gets
        Pearson's statistic, corrected for the design and for the estimated coefficients.

        Parameters
        ----------
        as_stata
            Give the test of Stata's ``estat gof``. Under a design that is Archer and Lemeshow's.

        Returns
        -------
        Figures
            Its ``tidy()`` has each ``outcome``'s ``test``, ``statistic``, ``df``,
            ``df_denominator`` and ``p_value``.

        Examples
        --------
        >>> import survey_stats as ss
        >>> fit = ss.logit("prepared ~ age + income", ss.examples.preparedness().survey)
        >>> diagnostics(fit).goodness_of_fit().tidy()[["test", "df"]].to_dict("records")
        [{'test': 'Hosmer–Lemeshow', 'df': 8}]
        """
        fit = self._by_likelihood("A test of fit")
        tests = goodness_of_fit.fit_tests(
            fit, AtEstimate.of(fit), self._fitted, groups=self.groups, as_stata=as_stata
        )
        is_f = not np.isnan(tests[0].df_denominator)
        rows = []
        for test in tests:
            dfs = (test.df, test.df_denominator) if is_f else (test.df,)
            cells = (fixed(test.statistic, 2), *map(_df_text, dfs), p_value(test.p_value))
            rows.append(Row((self._label(test.outcome), *cells), rare=test.outcome in self._rare))
        header = ("", "F", "df", "Denominator df", "p") if is_f else ("", "χ²", "df", "p")
        note = (
            f"{_ON_TESTS[tests[0].test]} compares observed with predicted values in up to "
            f"{self.groups} groups. A small p says that the model misses some of them."
        )
        figures = pd.DataFrame([vars(test) | {"p_value": test.p_value} for test in tests])
        return self._result(self._laid_out("Goodness of fit", header, rows, notes=[note]), figures)

    def plot(self, *, ax: "Ax" = None) -> "Figure":
        """Draw the `calibration`, with a panel for each outcome or level.

        Parameters
        ----------
        ax
            Matplotlib axes to draw on; by default a new figure.

        Returns
        -------
        Figure
            A Matplotlib figure. It leaves out groups and levels of fewer than ``min_cell``.

        Examples
        --------
        >>> import survey_stats as ss
        >>> fit = ss.logit("prepared ~ age + income", ss.examples.preparedness().survey)
        >>> diagnostics(fit).plot().savefig(getfixture("tmp_path") / "calibration.png")
        """
        from survey_stats.display import level_charts

        drawn = self._calibration[~self._is_withheld]
        if drawn.empty:
            raise OptionError(
                f"Every group has fewer than {settings.min_cell} respondents, so nothing is drawn. "
                "Ask for fewer groups. min_cell sets that number."
            )
        unit = self.fit.spec.family.unit
        title = f"Calibration in the fitted rows, with {level_text(self.level)} intervals"
        if self._is_withheld.any():
            title += f". Groups and levels of fewer than {settings.min_cell} are not shown"
        return level_charts.calibration(
            {self._label(name): rows for name, rows in drawn.groupby("outcome", sort=False)},
            noun="probability" if unit.is_share else "mean",
            title=title,
            caveats=self.caveats,
            is_share=unit.is_share,
            ax=ax,
        )

    # The main figure of each kind.

    def _auc_findings(self, notes: list[str]) -> Iterator[_Finding]:
        if self.fit.spec.family.unit.is_share:
            notes.append(_ON_AUC)
            for _, row in self.auc().tidy().iterrows():
                yield _Finding("AUC", row["outcome"], row[FIGURES].to_dict())

    def _fit_findings(self, notes: list[str]) -> Iterator[_Finding]:
        tests = self.goodness_of_fit()
        notes += tests.summary().notes
        for row in tests.tidy().itertuples():
            name = "χ²" if np.isnan(row.df_denominator) else "F"
            figures = {"estimate": row.statistic, "p_value": row.p_value}
            yield _Finding(f"Goodness of fit, {name}", row.outcome, figures)

    def _vif_findings(self, notes: list[str]) -> Iterator[_Finding]:
        factors = inflation_factors(self.fit.spec)
        worst = factors.nlargest(1, "error_inflation")
        [label] = self._term_labels(worst)
        yield _Finding("VIF of the most collinear term", label, {"estimate": worst["vif"].item()})

    def _influence_findings(self, notes: list[str]) -> Iterator[_Finding]:
        table = self.influence()
        yield _Finding("Largest leverage", "", {"estimate": table["leverage"].max()})
        yield _Finding("Largest Cook's distance", "", {"estimate": table["cooks_distance"].max()})

    @cached_property
    def _overview(self) -> tuple[pd.DataFrame, list[str]]:
        """Its figures, and notes that say why any are left out."""
        findings: list[_Finding] = []
        notes: list[str] = []
        kinds = self._auc_findings, self._fit_findings, self._vif_findings, self._influence_findings
        for kind in kinds:
            try:
                findings += kind(notes)
            except (OptionError, LimitError) as refusal:
                notes.append(str(refusal))
        rows = [{"measure": x.measure, "about": x.about, **x.figures} for x in findings]
        return pd.DataFrame(rows, columns=["measure", "about", *FIGURES, "p_value"]), notes

    def tidy(self) -> pd.DataFrame:
        """Give the summary's figures, unrounded.

        Returns
        -------
        DataFrame
            A row for each ``measure`` and what it is ``about``.

        Examples
        --------
        >>> import survey_stats as ss
        >>> fit = ss.logit("prepared ~ age + income", ss.examples.preparedness().survey)
        >>> diagnostics(fit).tidy()["measure"].tolist()[:2]
        ['AUC', 'Goodness of fit, χ²']
        """
        figures, _ = self._overview
        return self._marked(figures)

    def summary(self) -> Table:
        figures, notes = self._overview
        rows = []
        for row in figures.itertuples():
            is_of_outcome = not row.measure.startswith("VIF")
            about = self._label(row.about) if is_of_outcome else row.about
            cells = (number(row.estimate, 3), _interval(row, 3), p_value(row.p_value))
            rows.append(Row((row.measure, about, *cells), rare=row.about in self._rare))
        header = ("", "", "Value", f"{level_text(self.level)} interval", "p")
        title = f"Diagnostics of the {self.fit.spec.family.description}"
        return self._laid_out(title, header, rows, notes=notes, stub=2)


def _stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["outcome"]).reset_index("outcome").reset_index(drop=True)


def check_groups(groups: int) -> None:
    limits.check_count("groups", groups, least=3)
    if groups > _MOST_GROUPS:
        raise OptionError(f"groups is at most {_MOST_GROUPS}; got {groups:,}.")


def diagnostics(fit: RegressionFit, *, groups: int = 10, level: float = 0.95) -> FitDiagnostics:
    """Check how well a regression fits its rows, and which rows and terms sway it.

    Parameters
    ----------
    fit
        Any regression. A Bayesian one is taken at its posterior mean.
    groups
        How many groups of like fitted values the calibration and the test of fit have.
    level
        Of the intervals.

    Returns
    -------
    FitDiagnostics
        It prints the main figures. It has ``linear_predictor()``, ``residuals()``,
        ``influence()``, ``vif()``, ``auc()``, ``calibration()``, ``goodness_of_fit()`` and
        ``plot()``.

    Examples
    --------
    >>> import survey_stats as ss
    >>> survey = pd.DataFrame({"told": [0] * 4 + [1] * 4, "ready": [0, 0, 0, 1, 0, 1, 1, 1]})
    >>> diagnostics(ss.logit("ready ~ told", survey)).residuals().round(2).tolist()[:4]
    [-0.25, -0.25, -0.25, 0.75]
    """
    if not isinstance(fit, RegressionFit):
        raise OptionError(
            f"Diagnostics are of a regression; got {type(fit).__name__}. ss.classify gives a "
            "classifier's scores and calibration, on unseen rows."
        )
    refuse_pooled(fit, "ss.diagnostics")
    check_groups(groups)
    check_level(level)
    return FitDiagnostics(caveats=fit.caveats, fit=fit, groups=groups, level=level)
