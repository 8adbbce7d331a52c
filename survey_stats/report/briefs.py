"""One page about one area."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from survey_stats.display import plots
from survey_stats.display.cells import level_text
from survey_stats.display.table import Row, Table
from survey_stats.geography.outlines import Boundaries
from survey_stats.population import figures
from survey_stats.population.questions import chance
from survey_stats.report import maps
from survey_stats.report.findings import Findings
from survey_stats.report.pages import Block, Exhibit, Point, Small

_PAGE, _INCH = 655, 60.5
"""In points: a page's height, and an inch of a figure once it has the page's width."""
_LOWEST, _TALLEST = 1.9, 3.4


def colours(findings: Findings) -> str:
    """From light to dark, which any colour vision and a grey printer can follow. Dark is need."""
    return "YlGnBu" + "_r" * (findings.need == "low")


def _figure(findings: Findings, boundaries: Boundaries, a: int, height: float) -> Exhibit:
    estimates, on_map = findings.estimates, a in boundaries.drawn
    with plots.styled():
        figure = plots.new_figure(height, estimates.caveats)
        axes, *beside = figure.subplots(1, 1 + on_map, squeeze=False)[0]
        figures.density(axes, findings.shares[a], plots.BLUE, findings.level)
        axes.plot(direct := estimates.direct.iloc[a], 0, **figures.OWN_FIGURE)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.set(yticks=[], ylim=(0, None))
        for other in beside:
            means = 100 * findings.shares.mean(axis=1)
            filled, _ = maps.draw(other, boundaries.around(a), means, colours(findings), [a])
            maps.add_key(other, filled, "{:g}%", shrink=0.9, aspect=25)
    name = estimates.population.names.iloc[a]
    caption = (
        f"The likely values of the share who {findings.are(True)}, with the "
        f"{level_text(findings.level)} interval shaded."
    )
    caption += " The triangle is the survey's own figure." * bool(np.isfinite(direct))
    caption += f" The map shows the same share, with this {findings.nouns[0]} outlined." * on_map
    return Exhibit(
        "",
        figure,
        caption,
        f"In {name}, {findings.share(findings.shares[a])} {findings.are(True)}.",
        on_map,
    )


def _standing(findings: Findings, a: int) -> Iterator[str]:
    shares, (one, many), count = findings.shares, findings.nouns, len(findings.shares)
    if count > 1:
        words = (
            f"Its chance of being {findings.worst_words} of the {count:,} {many}, by the share who "
            f"{findings.are(True)}, is {chance(findings.chances[a])}."
        )
        if findings.together:
            overall = findings.together.shares_in()[0]
            words += (
                f" In all of them together that share is {overall.mean():.0%}, and the chance that "
                f"this {one}'s is lower is {chance(np.mean(shares[a] < overall))}."
            )
        yield words
    if findings.respondents is None:
        yield f"{findings.not_local}, so the estimate rests on who lives there and on other places."
    elif not (respondents := findings.respondents[a]):
        yield (
            f"No respondent is known to live in this {one}, so the estimate rests on who lives "
            "there and on other places."
        )
    else:
        yield (
            f"The estimate draws on {respondents:,} respondent{'s' * bool(respondents != 1)} in "
            "this "
            f"{one}, on who lives there, and on other places."
        )


def _height(block: Block) -> float:
    """A little more than it takes in Word or PDF, in points."""
    if isinstance(block, Exhibit):
        return 60 + 13 * len(getattr(block.content, "rows", ()))
    letters, line, gap = {Small: (130, 11.2, 6), Point: (92, 14.5, 1)}.get(
        type(block), (98, 14.5, 6)
    )
    return line * math.ceil(len(block) / letters) + gap


def _subgroups(findings: Findings, a: int) -> Iterator[Exhibit]:
    if (estimates := findings.estimates).method.levels:
        table = estimates.subgroups([estimates.population.names.index[a]], findings.level).summary()
        rows = tuple(Row(row.cells) for row in table.rows[1:])
        yield Exhibit("", Table(f"Share who {findings.are(True)}, by subgroup", table.header, rows))


def brief(findings: Findings, boundaries: Boundaries, a: int, source: str) -> list[Block]:
    """To fit the page, the figure shrinks, and then the last scenarios or the subgroups go."""
    estimates = findings.estimates
    name = estimates.population.names.iloc[a]
    opening = [findings.answer(estimates, a, f"In {name}"), " ".join(_standing(findings, a))]
    title, caption = 35 * math.ceil(len(name) / 50), 50
    caveats = sum(
        2 * _height(caveat) + 5 for caveat in estimates.caveats
    )  # The figure has them too.
    room = _PAGE - title - caption - caveats - sum(map(_height, [*opening, Small(source)]))
    lines, table = list(findings.scenarios(a)), list(_subgroups(findings, a))
    fewer = [lines[:count] for count in range(len(lines), 1, -1)] or [lines]
    for kept, shown in [*((x, own) for own in (table, []) for x in fewer), ([], [])]:
        lacks = ["scenarios"] * (len(kept) < len(lines)) + ["subgroups"] * (len(shown) < len(table))
        rest: list[Block] = [*kept, *shown]
        rest += [Small(f"The report has all the {' and '.join(lacks)}.")] * bool(lacks)
        if (height := (room - sum(map(_height, rest))) / _INCH) >= _LOWEST:
            break
    figure = _figure(findings, boundaries, a, float(np.clip(height, _LOWEST, _TALLEST)))
    return [*opening, figure, *rest, Small(source)]
