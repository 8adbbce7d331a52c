"""One HTML file that needs nothing else, and is not allowed to fetch anything."""

import base64
import hashlib
from importlib.resources import files

import jinja2
from markupsafe import Markup

from survey_stats import __version__
from survey_stats.display.cells import Interval
from survey_stats.display.table import Table
from survey_stats.report.pages import Block, Document, Exhibit


def _kind(block: Block) -> str:
    if not isinstance(block, Exhibit):
        return type(block).__name__.lower()
    return (
        "figure" if not isinstance(block.content, Table) else "list" if block.detailed else "table"
    )


def _address(exhibit: Exhibit) -> str:
    kind, content = exhibit.picture
    return (
        f"data:image/{kind}{'+xml' * (kind == 'svg')};base64,{base64.b64encode(content).decode()}"
    )


def _order(cell: str) -> str:
    """What a column is sorted by. An interval goes by its width."""
    if isinstance(cell, Interval):
        return f"{cell.ends[1].value - cell.ends[0].value:.6g}"
    return f"{cell.value:.6g}" if hasattr(cell, "value") else ""


def render(document: Document, name: str) -> dict[str, bytes]:
    script, style = (
        files(__package__).joinpath(x).read_text("utf-8") for x in ("report.js", "report.css")
    )
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.filters |= {"kind": _kind, "address": _address, "order": _order}
    page = pages.get_template("report.html.jinja").render(
        document=document,
        version=__version__,
        style=Markup(style),
        script=Markup(script),
        digest=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
    return {name: page.encode(errors="replace")}
