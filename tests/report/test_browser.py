"""The HTML report in Chromium."""

import pytest
from playwright.sync_api import sync_playwright

import survey_stats as ss

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def file(southwest, tmp_path_factory):
    notes = '<img src="x" onerror="console.error(1)"></script><script>console.error(2)</script>'
    report = ss.Report("T", {"m": southwest[0]}, southwest[1], notes=notes, highlight="Taos")
    return report.save(tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture
def page(browser, file):
    page, complaints, requests = browser.new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    yield page
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]


def column(page, number):
    return page.locator(f".list tbody td:nth-child({number})").all_inner_texts()


def test_search(page):
    for words, found in {
        "dona ana": ["Doña Ana, New Mexico"],
        "04027": ["Yuma, Arizona"],
        "zzz": [],
    }.items():
        page.get_by_role("searchbox").fill(words)
        assert column(page, 1) == found
    page.get_by_role("searchbox").fill("arizona")
    assert page.get_by_role("status").inner_text() == "Showing 14 of 14 that match."


def test_sort(page, southwest):
    table = southwest[1].scenario().tidy()
    assert len(column(page, 2)) == 25
    page.get_by_role("button", name="Show all").click()
    for descending in (False, True):
        page.get_by_role("button", name="Estimate").click()
        assert (
            column(page, 2) == table.sort_values("estimate", ascending=not descending).fips.tolist()
        )
    page.get_by_role("button", name="Adults who").press("Enter")
    counts = [int(text.replace(",", "")) for text in column(page, 6)]
    assert counts == sorted(counts) and counts[0] < 10_000 < counts[-1]


def test_it_fits_a_phone_and_every_figure_has_loaded_and_has_alt_text(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    images = page.evaluate("[...document.images].map(x => [x.naturalWidth, x.alt.length])")
    assert len(images) > 5 and all(width > 0 and alt > 20 for width, alt in images)
