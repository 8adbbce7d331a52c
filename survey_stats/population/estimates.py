"""Each area's share, as a whole distribution of draws."""

from dataclasses import dataclass

import pandas as pd

from survey_stats.core import frames
from survey_stats.core.arrays import Floats, Ints
from survey_stats.core.errors import listing
from survey_stats.data.numerals import tidy_numbers
from survey_stats.display.cells import fixed, interval, level_text, percent
from survey_stats.display.table import Displayed, Row, Table
from survey_stats.models.uncertainty import summarise_draws
from survey_stats.population.population import Population

_ROWS_SHOWN = 40


@dataclass(frozen=True, repr=False, eq=False)
class Estimates(Displayed):
    """The result of `simulate`. ``estimates["Miami-Dade County, Florida"]`` is one area's draws."""

    population: Population
    event: str
    caveats: tuple[str, ...]
    area_sd: float | None
    unmatched: tuple[str, ...]
    """The survey's areas that the population does not have."""
    _shares: Floats
    _respondents: Ints | None

    @property
    def draws(self) -> pd.DataFrame:
        """One row per draw and one column per area."""
        return pd.DataFrame(self._shares.T.copy(), columns=self.population.names.index).rename_axis(
            "draw"
        )

    def __getitem__(self, place: object) -> pd.Series:
        code, names = self.population.find(place), self.population.names
        return pd.Series(self._shares[names.index.get_loc(code)].copy(), name=names[code])

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row per area: its names, its draws' mean, sd and central interval, and sizes."""
        areas, summary = self.population.areas, summarise_draws(self._shares.T, level)
        if self._respondents is not None:
            summary["respondents"] = self._respondents
        if (totals := self.population.totals) is not None:
            clash = totals.name in (*summary.columns, "note")
            summary["total" if clash else totals.name] = tidy_numbers(totals.to_numpy())
        if self.caveats:
            summary["note"] = " ".join(self.caveats)
        words = [name for name in areas.columns[1:] if not frames.is_numeric(areas[name])]
        naming = [self.population.area, *(name for name in words if name not in summary.columns)]
        return pd.concat([areas[naming], summary], axis=1)

    def notes(self) -> list[str]:
        """How the estimates were made, and which areas rest on no respondents."""
        notes = [f"Means and central intervals of {self._shares.shape[1]:,} draws."]
        if self._respondents is None:
            notes.append(
                f"The variation between areas is assumed, not estimated: sd {self.area_sd:g} in "
                "log-odds."
            )
        elif unsampled := int((self._respondents == 0).sum()):
            notes.append(
                f"{unsampled:,} of {len(self.population):,} areas have no respondents, and get a "
                "fresh place effect in each draw: "
                f"{listing(self.population.names.index[self._respondents == 0], 5)}."
            )
        if self.unmatched:
            notes.append(
                f"{len(self.unmatched):,} of the survey's areas are not in the population, but "
                f"still inform the model: {listing(self.unmatched, 5)}."
            )
        return notes

    def summary(self, level: float = 0.95, areas: list[object] | None = None) -> Table:
        """The estimates of the named areas; by default of all, or the lowest and highest."""
        names = self.population.names
        table = self.tidy(level).set_axis(names.index).sort_values("estimate", kind="stable")
        title, notes = f"Estimated share: {self.event}", self.notes()
        cut = None
        if areas is not None:
            table = table.loc[
                [
                    self.population.find(area)
                    for area in ([areas] if isinstance(areas, str) else areas)
                ]
            ]
        elif len(table) > _ROWS_SHOWN:
            cut = _ROWS_SHOWN // 4
            title += f" (the lowest and highest {cut} of {len(table):,} areas)"
            table = table.iloc[[*range(cut), *range(-cut, 0)]]
        totals = self.population.totals
        sizes = [] if self._respondents is None else ["respondents"]
        sizes += [] if totals is None else [table.columns.drop("note", "ignore")[-1]]
        rows = [
            Row(
                (
                    names[code],
                    percent(row["estimate"]),
                    interval(percent(row["conf_low"]), percent(row["conf_high"]), "{} to {}"),
                    *("" if pd.isna(row[size]) else fixed(row[size]) for size in sizes),
                ),
                "footer" if i == cut else "plain",
            )
            for i, (code, row) in enumerate(table.iterrows())
        ]
        header = (
            "Area",
            "Estimate",
            f"{level_text(level)} interval",
            *(size[:1].upper() + size[1:] for size in sizes),
        )
        return Table(title, header, tuple(rows), self.caveats, tuple(notes))
