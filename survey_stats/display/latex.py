"""Tables as LaTeX: booktabs rules, decimals aligned by dcolumn, and longtable past one page."""

import math
import re
import unicodedata

from survey_stats.display import layout
from survey_stats.display.cells import Interval, Number
from survey_stats.display.content import Row, Span, TableContent

_PAGES: list[layout.Page] = [
    (345, 10, False),
    (345, 9, False),
    (450, 9, False),
    (450, 8, False),
    (640, 9, True),
    (640, 8, True),
]
"""The article class's text width comes first, then that of one-inch margins."""
_POINTS_ON_A_PAGE = 520

_MATHS = {"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "±": "pm", "×": "times", "−": "-"}
_MATHS |= {"·": "cdot", "→": "to", "←": "gets", "∞": "infty", "√": "surd", "∈": "in", "′": "prime"}
_MATHS |= {
    c: unicodedata.name(c).split()[-1].title().replace("Lamda", "Lambda") for c in "ΓΔΘΛΞΠΣΦΨΩ"
}
_MATHS |= {
    c: unicodedata.name(c).split()[-1].lower().replace("lamda", "lambda")
    for c in "αβγδεζηθικλμνξπρστυφχψω"
}
_ESCAPES = {c: rf"\ensuremath{{\{name}}}".replace(r"\-", "-") for c, name in _MATHS.items()}
_ESCAPES |= {c: rf"\ensuremath{{_{i}}}" for i, c in enumerate("₀₁₂₃₄₅₆₇₈₉")}
_ESCAPES |= {c: "\\" + c for c in "&%$#_{}"} | {c: f"{{{c}}}" for c in "[]*"}
_ESCAPES |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}
_ESCAPES |= {'"': r"\UseTextSymbol{T1}{\textquotedbl}", "\u202f": r"\,", "\u2009": r"\,"}
_ESCAPES |= {"²": r"\textsuperscript{2}", "\u02bb": "`{}", "\u200b": ""}
_TRANSLATION = str.maketrans(_ESCAPES)
_LIGATURE = re.compile(r"([-',])(?=\1)")


def escaped(text: str) -> str:
    r"""
    >>> print(escaped("R&D 5% <$25k a_b --"))
    R\&D 5\% \textless{}\$25k a\_b -{}-
    """
    return _LIGATURE.sub(r"\1{}", unicodedata.normalize("NFC", text).translate(_TRANSLATION))


def _maths(figure: str) -> str:
    figure = re.sub(r"e([-+])0*(\d+)", lambda m: rf"{{\times}}10^{{{int(m[1] + m[2])}}}", figure)
    figure = re.sub(r"(?<=\d),(?=\d)|<", r"{\g<0>}", figure)
    return figure.replace("%", r"\%").replace("inf", r"\infty")


def _cell(cell: str) -> str:
    if isinstance(cell, Number):
        figure = _maths(cell.figure) + (f"{{}}^{{{cell.stars}}}" if cell.stars else "")
        return figure if cell.aligned else rf"\multicolumn{{1}}{{c}}{{${figure}$}}"
    text = escaped(cell)
    if isinstance(cell, Interval):
        text = re.sub(r"-?\d[\d.]*(e[-+]\d+)?", lambda m: f"${_maths(m[0])}$", text)
    return rf"\multicolumn{{1}}{{c}}{{{text}}}" if text else ""


def _paragraph(width: str, side: str = "raggedright", anchor: str = "p") -> str:
    return rf">{{\{side}\arraybackslash}}{anchor}{{{width}}}"


def _columns(table: TableContent, page: layout.Layout) -> str:
    def column(j: int) -> str:
        if j < table.stub:
            # A wrapped label ends on its estimate's line, so that the error comes right under that.
            anchor = "b" if any(row.role == "continued" for row in table.rows) else "p"
            return _paragraph(f"{page.widths[j]:.1f}em", anchor=anchor) if page.wrapped[j] else "l"
        before, after = (math.ceil(2 * room - 0.3) for room in layout.halves(table.numbers(j)))
        return f"D{{.}}{{.}}{{{before}.{max(after - 1, 0)}}}" if before else "c"

    return r"@{\extracolsep{\fill}}" + "".join(map(column, range(len(table.header)))) + "@{}"


def _head(
    line: tuple[Span, ...], table: TableContent, page: layout.Layout, ruled: bool
) -> list[str]:
    cells = []
    rules = ""
    start = 0
    for text, count in line:
        room = sum(page.widths[start : start + count]) + layout.PADDING * (count - 1)
        if start < table.stub and count == 1:
            cells.append(escaped(text))
        else:
            wraps = layout.ems(text) > room + 0.5
            kind = _paragraph(f"{room:.1f}em", "centering", "b") if wraps else "c"
            cells.append(rf"\multicolumn{{{count}}}{{{kind}}}{{{escaped(text)}}}")
        if text and ruled:
            rules += rf"\cmidrule(lr){{{start + 1}-{start + count}}}"
        start += count
    headings = " & ".join(cells) + r" \\"
    return [headings, rules] if rules else [headings]


def _row(
    row: Row, following: Row | None, table: TableContent, *, wrapped: bool, long: bool
) -> list[str]:
    cells = [escaped(c) if j < table.stub else _cell(c) for j, c in enumerate(row.shown)]
    cells[0] = re.sub(r" \\#$", r"~\\#", cells[0])
    style = {"panel": r"\textbf{%s}", "heading": r"\textit{%s}", "indented": r"\quad %s"}
    if wrapped:
        style["indented"] = r"\setlength{\leftskip}{1em}%s"
    cells[0] = style.get(row.role, "%s") % cells[0]
    if row.spans:
        wraps = layout.ems(row.cells[0]) > 32
        across = "@{}" + _paragraph(r"\linewidth") + "@{}" if wraps else "@{}l"
        cells = [rf"\multicolumn{{{len(cells)}}}{{{across}}}{{{cells[0]}}}"]
    keep_with_next = row.spans or (following is not None and following.role == "continued")
    ending = r" \\*" if long and keep_with_next else r" \\"
    line = " & ".join(cells) + ending
    if row.role in ("panel", "footer") and row is not table.rows[0]:
        return [r"\midrule", line]
    return [line]


def _lines(table: TableContent, page: layout.Layout) -> float:
    """About how many lines the table takes."""

    def height(row: Row) -> int:
        if row.spans:
            return 1
        stub = zip(row.shown[: table.stub], page.widths, strict=False)
        return max([1, *(math.ceil(layout.ems(text) / (width + 0.1)) for text, width in stub)])

    prose = sum(1 + len(line) // 85 for line in (table.title, *table.facts, *table.notes))
    return sum(map(height, table.rows)) + prose + 2 * len(table.head)


def _environment(table: TableContent, label: str) -> list[str]:
    page = layout.lay_out(table, _PAGES)
    count = len(table.header)
    long = page.landscape or _lines(table, page) * 1.2 * page.points > _POINTS_ON_A_PAGE
    head = [r"\toprule"]
    for i, line in enumerate(table.head):
        head += _head(line, table, page, ruled=i < len(table.spans))
    head.append(r"\midrule")
    body = []
    for row, following in zip(table.rows, [*table.rows[1:], None], strict=False):
        body += _row(row, following, table, wrapped=page.wrapped[0], long=long)
    label = re.sub(r"[^A-Za-z0-9:-]+", "-", label)
    caption = rf"\caption{{{escaped(table.title)}}}"
    if label:
        caption += rf"\label{{{label}}}"
    size = {10: r"\normalsize", 9: r"\small", 8: r"\footnotesize"}[page.points]
    setup = rf"\linespread{{1}}{size}\setlength{{\tabcolsep}}{{{layout.PADDING / 2}em}}"
    prose = [escaped(line) + r"\par" for line in (*table.facts, *table.notes)]
    notes = [r"{\footnotesize\raggedright", *prose, "}"] if prose else []
    if long:
        lines = [
            r"\begingroup" + setup + r"\setlength{\LTcapwidth}{\linewidth}",
            r"\setlength{\LTleft}{0pt}\setlength{\LTright}{0pt}\setlength{\LTpost}{\smallskipamount}",
            rf"\begin{{longtable}}{{{_columns(table, page)}}}",
            caption + r" \\",
            *head,
            r"\endfirsthead",
            rf"\multicolumn{{{count}}}{{@{{}}l}}{{\tablename~\thetable\ (continued)}} \\",
            *head,
            r"\endhead \bottomrule \endfoot",
            *body,
            r"\end{longtable}",
            *notes,
            r"\endgroup\bigskip",
        ]
    else:
        lines = [
            r"\begin{table}[htbp]",
            caption + r"\smallskip",
            setup,
            rf"\begin{{tabular*}}{{\linewidth}}{{{_columns(table, page)}}}",
            *head,
            *body,
            r"\bottomrule",
            r"\end{tabular*}\par\smallskip",
            *notes,
            r"\end{table}",
        ]
    return [r"\begin{landscape}", *lines, r"\end{landscape}"] if page.landscape else lines


def source(table: TableContent, label: str = "", standalone: bool = False) -> str:
    first, *others = layout.parts(table, _PAGES[-1])
    lines = _environment(first, label)
    for part in others:
        lines += [r"\addtocounter{table}{-1}", *_environment(part, "")]
    needs = {"longtable": r"\end{longtable}", "pdflscape": r"\end{landscape}"}
    names = ["booktabs", "dcolumn", *(name for name, sign in needs.items() if sign in lines)]
    packages = rf"\usepackage{{{','.join(names)}}}"
    if not standalone:
        return "\n".join([f"% In the preamble: {packages}", *lines, ""])
    preamble = [r"\documentclass{article}", r"\usepackage[margin=1in]{geometry}", packages]
    return "\n".join([*preamble, r"\begin{document}", *lines, r"\end{document}", ""])
