"""One HTML file that needs nothing else, and is not allowed to fetch anything."""

import base64
import hashlib
from importlib.resources import files

import jinja2
from markupsafe import Markup

from survey_stats import __version__
from survey_stats.display.cells import Interval
from survey_stats.display.table import Table
from survey_stats.report.pages import Block, Document, Exhibit, text_kind


def _kind(block: Block) -> str:
    if not isinstance(block, Exhibit):
        return text_kind(block)
    if not isinstance(block.content, Table):
        return "figure"
    return "list" if block.detailed else "table"


def _address(exhibit: Exhibit) -> str:
    kind, content = exhibit.picture
    media_type = "image/svg+xml" if kind == "svg" else f"image/{kind}"
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _order(cell: str) -> str:
    """What a column is sorted by. An interval goes by its width."""
    if isinstance(cell, Interval):
        return f"{cell.ends[1].value - cell.ends[0].value:.6g}"
    return f"{cell.value:.6g}" if hasattr(cell, "value") else ""


def render(document: Document, name: str) -> dict[str, bytes]:
    script = files(__package__).joinpath("report.js").read_text("utf-8")
    style = files(__package__).joinpath("report.css").read_text("utf-8")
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
