"""How a survey was drawn. These options are declared here, and nowhere else."""

from dataclasses import dataclass

import pandas as pd
from pandas.arrays import BooleanArray

from survey_stats.core.errors import OptionError, check_choice
from survey_stats.core.options import option
from survey_stats.formula.expression import columns_in
from survey_stats.formula.screening import screened_filter
from survey_stats.formula.syntax import parse

# Stata's and R's names for the same choices.
_VCE = {"oim": "classical", "linearized": "survey"}
_VCE |= {name: name for name in ("classical", "robust", "cluster", "jackknife", "survey")}
_LONELY = {"remove": "certainty", "adjust": "centered", "average": "scaled"}
_LONELY |= {name: name for name in ("certainty", "centered", "scaled")}

BEFORE_RECODING = " (before it was recoded)"
"""Ends a condition of ``keep`` whose columns have changed since."""


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """The columns and rules that settle how uncertainty is estimated."""

    weights: str | None = option(
        None, "The column of sampling weights. They imply a sandwich; their scale changes nothing."
    )
    cluster: str | None = option(None, "The column of clusters, or primary sampling units.")
    strata: str | None = option(None, "The column of strata. They bring t and F tests.")
    subpop: str | None = option(
        None,
        "A yes/no column or a condition. Only those rows are used, but the whole design counts.",
    )
    vce: str | None = option(
        None,
        '"classical", "robust", "cluster", "jackknife" or "survey". By default it follows the '
        "design, and is the jackknife for fewer than 30 clusters.",
    )
    lonely_psu: str | None = option(
        None, 'What to do with a stratum of one unit: "centered", "scaled" or "certainty".'
    )

    kept: tuple[str, ...] = ()
    """The conditions by which ``ss.recode(design, keep=...)`` made a subpopulation."""
    robust_because: str | None = None
    """Why a model found that classical errors, which would be the default, would miss."""
    has_few_clusters: bool = False
    """Whether the rows that a result uses have too few for the sandwich."""

    def __post_init__(self) -> None:
        if self.lonely_psu is not None:
            check_choice("lonely_psu", self.lonely_psu, _LONELY)
        if self.vce is None:
            return
        check_choice("vce", self.vce, _VCE)
        if self.method == "survey":
            return
        if self.method in ("cluster", "jackknife") and not self.cluster:
            raise OptionError(
                f"vce={self.vce!r} needs cluster=, the column that names the clusters."
            )
        unused = ["strata", "subpop"]
        if self.method == "classical":
            unused += ["weights", "cluster"]
        if ignored := [name for name in unused if getattr(self, name)]:
            raise OptionError(f"vce={self.vce!r} would ignore {ignored[0]}=. Leave vce out.")

    @property
    def method(self) -> str:
        """One of classical, robust, cluster, jackknife and survey."""
        asked = _VCE.get(self.vce or "")
        if asked == "survey" or (asked is None and (self.strata or self.subpopulation)):
            return "survey"
        if asked == "jackknife" or (self.has_few_clusters and asked != "cluster"):
            return "jackknife"
        if self.cluster and asked != "classical":
            return "cluster"
        return asked or ("robust" if self.weights or self.robust_because else "classical")

    @property
    def is_classical(self) -> bool:
        return self.method == "classical"

    @property
    def has_units(self) -> bool:
        """Whether rows were drawn in clusters or within strata."""
        return bool(self.cluster or self.strata)

    @property
    def lonely_rule(self) -> str | None:
        return _LONELY.get(self.lonely_psu or "")

    @property
    def subpopulation(self) -> str:
        """Every condition that the rows used must meet, in words; empty if there is none."""
        conditions = [*self.kept, self.subpop] if self.subpop else self.kept
        return " and ".join(conditions)

    def subpop_expression(self, data: pd.DataFrame) -> str:
        return f"`{self.subpop}`" if self.subpop in data.columns else str(self.subpop)

    def members(self, data: pd.DataFrame) -> BooleanArray:
        """Whether each row meets ``subpop``."""
        return screened_filter(self.subpop_expression(data), data)

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.weights, self.cluster, self.strata) if name]

    def all_columns(self, data: pd.DataFrame) -> list[str]:
        """With those that settle ``subpop``."""
        if not self.subpop:
            return self.columns
        return [*self.columns, *columns_in([parse(self.subpop_expression(data))])]
