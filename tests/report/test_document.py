import base64
import csv
import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import survey_stats as ss
from survey_stats.display.spreadsheet import csv_text
from survey_stats.population import figures

LABELS = ["R&D 5%", "<$25k or $5", "a_b", "=1+1", "<b>", "[red]x[/red]", "{{ 7 * 7 }}"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.texts, self.tags, self.links = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)

    def figure_texts(self):
        pictures = (re.fullmatch("data:image/svg.xml;base64,(.*)", link) for link in self.links)
        return [
            "\n".join(ElementTree.fromstring(base64.b64decode(p[1])).itertext())
            for p in pictures
            if p
        ]


@pytest.fixture
def awkward(survey):
    data = ss.recode(survey.assign(g=np.resize(LABELS, 400)), {"y": {"label": "<b> & $x$"}})
    fit = ss.logit("y ~ g", data)
    cells = pd.DataFrame({"town": np.repeat(LABELS, 7), "g": LABELS * 7, "n": range(49)})
    return fit, ss.simulate(
        fit, ss.Population.from_cells(cells, area="town", count="n"), area_sd=0.3
    )


def test_users_text_stays_text_in_the_page_and_its_figures(awkward, tmp_path):
    fit, estimates = awkward
    path = ss.Report("<b>", {"<script>": fit}, estimates, highlight=LABELS, notes=["<i>"]).save(
        tmp_path / "r.html"
    )
    page = Page(path.read_text(encoding="utf-8"))
    assert not page.tags & {"b", "i", "script"}
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert len(page.figure_texts()) == 2
    for label in LABELS:
        assert label in page.texts
        assert label in repr(fit)
        assert all(label in text for text in page.figure_texts())


def test_a_spreadsheet_cannot_run_a_label(awkward):
    rows = list(csv.DictReader(io.StringIO(csv_text(awkward[1].tidy().assign(change=-1.5)))))
    assert [row["town"] for row in rows] == [label.replace("=1+1", "'=1+1") for label in LABELS]
    assert rows[0]["change"] == "-1.5"


def test_the_ranked_plot_draws_each_areas_interval_in_order(multilevel, counties):
    estimates = ss.simulate(multilevel, counties)
    [axes] = figures.ranked_intervals(estimates, ["12086"]).axes
    segments = sorted(
        (s for lines in axes.collections for s in lines.get_segments()), key=lambda s: s[0, 1]
    )
    table = estimates.tidy().sort_values("estimate")
    np.testing.assert_allclose([s[:, 0] for s in segments], table[["conf_low", "conf_high"]])
    assert [label.get_text() for label in axes.get_yticklabels()] == (
        table.county + ", " + table.state
    ).tolist()


def test_every_figure_of_simulated_data_says_so(multilevel, counties, tmp_path):
    path = ss.Report("T", {"m": multilevel}, ss.simulate(multilevel, counties)).save(
        tmp_path / "r.html"
    )
    texts = Page(path.read_text(encoding="utf-8")).figure_texts()
    assert ["Simulated data" in text for text in texts] == [True, True]


def test_saving_replaces_only_a_report(survey, tmp_path):
    report = ss.Report("T", {"m": ss.logit("y ~ x", survey)})
    assert report.save(tmp_path / "r.html") == report.save(tmp_path / "r.html")
    (tmp_path / "data.csv").write_text("mine")
    with pytest.raises(ss.SurveyStatsError, match="is not a report"):
        report.save(tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "mine"
