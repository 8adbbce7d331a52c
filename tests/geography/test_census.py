import csv
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
from typer.testing import CliRunner

import survey_stats as ss
from survey_stats.cli import app
from survey_stats.core.errors import DataError, OptionError
from survey_stats.geography.us.census import api
from survey_stats.geography.us.census.tables import TABLES

KEY = "0123456789abcdef-secret"
COUNTY_FILES = ("2022-Sex*.json", "2022-Hisp*.json", "*S1901-Data.csv")


@pytest.fixture(scope="module")
def export(shared):
    return lambda pattern: next((shared / "data/census/exports").glob(pattern))


def lines(path):
    if path.suffix == ".json":
        names, *rows = json.loads(path.read_text(encoding="utf-8"))
    else:
        names, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
    return [dict(zip(names, row, strict=False)) for row in rows]


def counts(margins, variable):
    return margins[margins.variable == variable].pivot(
        index=margins.columns[0], columns="level", values="count"
    )


def test_tracts_agree_with_the_files_own_labels_and_totals(export):
    margins = ss.read_census([export("*B15001-Data.csv"), export("*B02001-Data.csv")])
    labels, first, *_ = lines(export("*B15001-Data.csv"))

    def labelled(pattern):
        return sum(
            int(first[c]) for c, text in labels.items() if re.match(f"Estimate.*{pattern}", text)
        )

    education = counts(margins, "education").loc["06001400100"]
    assert education.less_than_hs == labelled("9th")
    assert education.associate == labelled("Associate") and education.graduate == labelled(
        "Graduate or"
    )
    assert counts(margins, "sex").female["06001400100"] == labelled("Female:$")
    assert counts(margins, "adults").total["06001400100"] == int(first["B15001_001E"])
    assert counts(margins, "race").loc["06001400100", ["asian", "two_or_more"]].tolist() == [
        398,
        187,
    ]
    tracts = ss.Population.from_margins(margins, area="tract", total="adults")
    assert tracts.names["06001400100"] == "Census Tract 4001, Alameda County, California"
    assert len(tracts) == 112 and set(tracts.areas.fips) == {"06001"}


def test_counties_are_near_the_shared_margins_of_earlier_years(export, shared):
    margins = ss.read_census(list(map(export, COUNTY_FILES)))
    earlier = ss.read(shared / "data/census/county_margins.csv")
    assert margins.fips.nunique() == 3222 and "09110" in set(margins.fips)
    for variable, apart in {
        "age": 0.015,
        "sex": 0.01,
        "race_ethnicity": 0.02,
        "household_income": 0.04,
    }.items():
        now, then = (counts(table, variable) for table in (margins, earlier))
        gaps = now.div(now.sum(axis=1), axis=0) - then.div(then.sum(axis=1), axis=0)
        assert set(now.columns) == set(then.columns)
        assert gaps.abs().median().max() < apart
    assert counts(margins, "household_income")["<10000"]["01001"] == pytest.approx(22308 * 0.044)
    autauga = lines(export("2022-Sex*.json"))[0]
    young = sum(int(autauga[f"B01001_0{n}E"]) for n in (11, 12, 35, 36))
    assert counts(margins, "age")["25-34"]["01001"] == young


def reply(tmp_path, name, columns, *rows):
    (tmp_path / name).write_text(json.dumps([[*columns, "state", "county"], *rows]))
    return tmp_path / name


def test_every_line_of_a_table_counts_once(tmp_path):
    for code, count in {"B19001": 16, "B15003": 24, "B25003": 2}.items():
        columns = [f"{code}_{n:03}E" for n in range(2, count + 2)]
        margins = ss.read_census(reply(tmp_path, "a.json", columns, [*["1"] * count, "1", "1"]))
        assert counts(margins, next(iter(TABLES[code].variables))).to_numpy().sum() == count


def test_no_estimate_is_not_a_number_and_an_empty_area_is_left_out(tmp_path):
    rows = [["5", "-666666666", "01", "001"], [None, "3", "01", "003"], ["0", "0", "01", "005"]]
    margins = ss.read_census(
        reply(tmp_path, "a.json", ["B25003_002E", "B25003_003E"], *rows, ["1", "2", "01", "007"])
    )
    assert counts(margins, "tenure").fillna(-1).to_numpy().tolist() == [[5, -1], [-1, 3], [1, 2]]
    areas = ss.Population.from_margins(margins, area="fips")
    assert list(areas.where("households > 0").names.index) == ["01007"]


def test_files_that_cannot_be_used(tmp_path, export):
    tenure = ["B25003_002E", "B25003_003E"]
    (tmp_path / "shown.csv").write_text('"Label (Grouping)","Alabama!!Estimate"\nTotal:,"1,234"\n')
    (tmp_path / "page.json").write_text("<html>Missing key</html>")
    cases = {
        "download the ZIP": tmp_path / "shown.csv",
        "key is missing": tmp_path / "page.json",
        "lacks 'B25003_003E'": reply(tmp_path, "a.json", tenure[:1], ["1", "01", "001"]),
        "none of the tables": reply(tmp_path, "b.json", ["B99999_001E"], ["1", "01", "001"]),
        "different values for '01001'": [
            reply(tmp_path, f"{n}.json", tenure, [n, n, "01", "001"]) for n in "12"
        ],
        "no row for any tract": [export("*B02001-Data.csv"), export("2022-Sex*.json")],
    }
    for message, paths in cases.items():
        with pytest.raises(DataError, match=message):
            ss.read_census(paths)


@pytest.fixture(scope="module")
def published(export):
    """The exports' rows, by year and geography, with the API's own columns for places."""
    tables = {}
    for pattern in (*COUNTY_FILES, "*B15001-Data.csv"):
        for row in lines(export(pattern)):
            code = row["GEO_ID"][9:] if "GEO_ID" in row else row["state"] + row["county"]
            if geography := {5: "county", 11: "tract"}.get(len(code)):
                parts = {"state": code[:2], "county": code[2:5], "tract": code[5:]}
                table = tables.setdefault(("2019" if "B15" in pattern else "2022", geography), {})
                table.setdefault(code, {}).update(row | parts)
    return tables


class Census(BaseHTTPRequestHandler):
    def answer(self):
        address = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(address.query).items()}
        if self.server.troubles and isinstance(self.server.troubles[0], tuple):
            return self.server.troubles.pop(0)
        if self.server.troubles:
            return self.server.troubles.pop(0), f"There was an error while running {self.path}"
        if query.get("key") != KEY:
            return 302, ""
        names, geography = query["get"].split(","), query["for"].removesuffix(":*")
        table = self.server.tables.get((address.path.split("/")[1], geography))
        if table is None:
            return 404, "<html>Not found</html>"
        if len(names) > 50:
            return 400, "error: 'get' is limited to 50 variables"
        for name in names[1:]:
            if name not in next(iter(table.values())) or ("subject" in address.path) != (
                name[0] == "S"
            ):
                return 400, f"error: unknown variable '{name}'"
        names += ["state", "county"] + ["tract"] * (geography == "tract")
        state = query.get("in", "").removeprefix("state:")
        rows = [
            [row[name] for name in names] for code, row in table.items() if code.startswith(state)
        ]
        return (200, json.dumps([names, *rows])) if rows else (204, "")

    def do_GET(self):
        self.server.asked.append(self.path)
        status, text = self.answer()
        self.send_response(status or 200)
        self.send_header("Location", "/invalid_key.html")
        self.send_header("Retry-After", "30" if status == 429 else "")
        self.send_header("Content-Length", str(len(text.encode()) + 100 * (status == 0)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(published, monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Census) as census:
        census.tables, census.asked, census.troubles, census.waits = published, [], [], []
        census.url = f"http://127.0.0.1:{census.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CENSUS_API_KEY", KEY)
        monkeypatch.setattr(api.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
        monkeypatch.setattr(api, "sleep", census.waits.append)
        threading.Thread(target=census.serve_forever, args=[0.01], daemon=True).start()
        yield census
        census.shutdown()


def test_the_command_writes_what_the_downloads_hold(server, export, tmp_path):
    out = tmp_path / "margins.csv"
    command = f"census --year 2022 --table B01001 --table b03002 --table S1901 --url {server.url}"
    for _ in range(2):
        result = CliRunner().invoke(app, [*command.split(), "--out", str(out)])
        assert result.exit_code == 0, result.output
    assert len(server.asked) == 3  # The second run is from the cache.
    expected = ss.read_census(list(map(export, COUNTY_FILES)))
    pd.testing.assert_frame_equal(ss.read(out), expected, check_dtype=False)
    for path in (path for path in tmp_path.rglob("*") if path.is_file()):
        assert KEY not in path.name + path.read_text(encoding="utf-8")
    refused = CliRunner().invoke(app, [*command.split(), "--state", "FL", "--out", str(out)])
    assert refused.exit_code == 1 and len(ss.read(out)) == len(expected)


def test_a_wide_table_comes_in_parts_and_failures_are_retried(server, export):
    server.troubles += [500, 429, 0]
    margins = ss.fetch_census(2019, tables="B15001", geography="tract", states="CA", url=server.url)
    pd.testing.assert_frame_equal(margins, ss.read_census(export("*B15001-Data.csv")))
    assert server.waits == [1, 30, 4] and len(server.asked) == 5


@pytest.mark.parametrize(
    ("options", "troubles", "message", "requests"),
    [
        ({"key": ""}, [], "needs a key, and it is missing", 0),
        ({"key": "wrong"}, [], "key is missing or not valid", 1),
        ({"year": 2031}, [], "no five-year estimates for that year", 1),
        ({"tables": "B25003"}, [], "unknown variable 'B25003_002E'", 1),
        ({"states": "Guam"}, [], "no rows for these areas", 1),
        ({"geography": "tract"}, [], "only by state", 0),
        ({}, [429] * 5, "limit on requests", 5),
        ({}, [503] * 5, "status 503", 5),
        ({}, [(200, "<h1>Down for maintenance</h1>")], "a web page.*Down for maintenance", 1),
        ({}, [(200, f"<p>Request Rejected: {KEY}</p>")], "a web page.*Request Rejected", 1),
        ({}, [(200, "<title>Invalid Key</title>")], "“Invalid Key”.*link in its email", 1),
    ],
)
def test_refusals_name_the_cause_and_never_the_key(options, troubles, message, requests, server):
    server.troubles += troubles
    with pytest.raises((DataError, OptionError), match=message) as caught:
        ss.fetch_census(**{"year": 2022, "tables": "B01001", "url": server.url} | options)
    assert KEY not in str(caught.value) and caught.value.__context__ is None
    assert len(server.asked) == requests
