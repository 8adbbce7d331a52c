"""Text to a syntax tree, with R's precedence. Nothing here or downstream calls ``eval``."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from survey_stats.core import limits
from survey_stats.core.errors import FormulaError

Kind = Literal["name", "number", "text", "logical", "call", "operator", "brackets", "keyword"]


@dataclass(frozen=True)
class Node:
    """One piece of a formula. Nodes are equal when they mean the same, however spaced."""

    kind: Kind
    value: str
    args: tuple["Node", ...] = ()
    source: str = field(default="", compare=False, repr=False)
    start: int = field(default=0, compare=False, repr=False)
    end: int = field(default=0, compare=False, repr=False)

    @property
    def text(self) -> str:
        """The node as it was typed; a column's name comes without its backticks."""
        if self.kind == "name":
            return self.value
        return " ".join(self.source[self.start : self.end].split())

    def is_operator(self, *symbols: str) -> bool:
        return self.kind == "operator" and self.value in symbols

    def walk(self) -> Iterator["Node"]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def error(self, message: str) -> FormulaError:
        return FormulaError.at(message, self.source, self.start, self.end)


class _Token(NamedTuple):
    kind: str
    value: str
    start: int
    end: int


_TOKEN = re.compile(
    r"""(?P<space>\s+)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?(?![\w.]))
      | (?P<word>(?:[^\W\d]|\.)[\w.]*(?:::[\w.]+)?)
      | (?P<quoted>`[^`]+`)
      | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|“[^”]*”|‘[^’]*’)
      | (?P<symbol>%in%|%%|\*\*|[<>=!]=|&&|\|\||[-+*/^:~|&!<>=(),\[\]])""",
    re.VERBOSE,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|", "and": "&", "or": "|", "not": "!", "in": "%in%"}
_LOGICALS = {"TRUE": "True", "True": "True", "FALSE": "False", "False": "False"}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_BINDING = {"~": 1, "|": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, "%in%": 8, "%%": 8, ":": 9}
_BINDING |= dict.fromkeys(COMPARISONS, 5) | {"^": 11}
_PREFIX_BINDING = {"!": 4, "-": 10, "+": 10}
_CHAINS = ("+", "-", "*", "&", "|", ":")


def _tokens(source: str) -> Iterator[_Token]:
    position = 0
    while position < len(source):
        found = _TOKEN.match(source, position)
        if found is None:
            character = source[position]
            message = (
                "This quotation mark is never closed."
                if character in "\"'`“‘"
                else f"{character!r} cannot stand here. Put an unusual column name in `backticks`."
            )
            raise FormulaError.at(message, source, position, position + 1)
        kind = str(found.lastgroup)
        value = found[0]
        position = found.end()
        if value in _SYNONYMS:
            kind = "symbol"
            value = _SYNONYMS[value]
        if kind != "space":
            yield _Token(kind, value, found.start(), position)
    yield _Token("end", "", position, position)


class _Parser:
    """Precedence climbing. ``a + b + c`` is one node, so long formulas stay shallow."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens = list(_tokens(source))
        self.position = 0

    def peek(self, ahead: int = 0) -> _Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def take(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def at(self, symbol: str, ahead: int = 0) -> bool:
        return self.peek(ahead)[:2] == ("symbol", symbol)

    def fail(self, message: str, token: _Token) -> FormulaError:
        return FormulaError.at(message, self.source, token.start, token.end)

    def node(self, kind: Kind, value: str, args: tuple[Node, ...], start: int) -> Node:
        end = self.tokens[self.position - 1].end
        return Node(kind, value, args, source=self.source, start=start, end=end)

    def expression(self, floor: int, depth: int) -> Node:
        left = self.operand(depth)
        while self.peek().kind == "symbol" and _BINDING.get(self.peek().value, 0) > floor:
            token = self.take()
            symbol = token.value
            if symbol in COMPARISONS and left.is_operator(*COMPARISONS):
                raise self.fail("Comparisons do not chain. Write (a < x) & (x < b).", token)
            binding = _BINDING[symbol]
            if symbol == "^":  # It groups from the right: a^b^c is a^(b^c).
                binding -= 1
            right = self.expression(binding, depth + 1)
            if symbol in _CHAINS and left.is_operator(symbol) and len(left.args) > 1:
                args = (*left.args, right)
            else:
                args = (left, right)
                depth += 1
            left = self.node("operator", symbol, args, left.start)
        return left

    def operand(self, depth: int) -> Node:
        limits.NESTING.check(depth, "This formula")
        token = self.take()
        kind, value, start, _ = token
        if kind == "number":
            return self.node("number", repr(float(value.removesuffix("L"))), (), start)
        if kind == "text":
            return self.node("text", re.sub(r"\\(.)", r"\1", value[1:-1]), (), start)
        if kind == "quoted":
            return self.node("name", value[1:-1], (), start)
        if kind == "word":
            return self.word(token, depth)
        if value in _PREFIX_BINDING:
            inner = self.expression(_PREFIX_BINDING[value], depth + 1)
            return self.node("operator", value, (inner,), start)
        if value == "[":
            return self.node("call", "c", self.arguments(token, "]", depth), start)
        if value == "(":
            items = self.arguments(token, ")", depth)
            if len(items) != 1 or items[0].kind == "keyword":
                return self.node("call", "c", items, start)
            return self.node("brackets", "", items, start)
        raise self.fail("A column, a number or a function is missing here.", token)

    def word(self, token: _Token, depth: int) -> Node:
        if not self.at("("):
            if token.value in _LOGICALS:
                return self.node("logical", _LOGICALS[token.value], (), token.start)
            return self.node("name", token.value, (), token.start)
        args = self.arguments(self.take(), ")", depth)
        if token.value == "Q" and len(args) == 1 and args[0].kind == "text":
            return self.node("name", args[0].value, (), token.start)
        name = re.sub(r"^(np\.|numpy\.|splines::|stats::|base::)", "", token.value)
        return self.node("call", name, args, token.start)

    def arguments(self, opening: _Token, closing: str, depth: int) -> tuple[Node, ...]:
        args: list[Node] = []
        while not self.at(closing):
            if self.peek().kind == "end":
                raise self.fail("This bracket is never closed.", opening)
            if args:
                if not self.at(","):
                    raise self.unexpected()
                self.take()
            if self.peek().kind == "word" and self.at("=", 1):
                keyword = self.take()
                self.take()
                value = self.expression(1, depth + 1)
                args.append(self.node("keyword", keyword.value, (value,), keyword.start))
            else:
                args.append(self.expression(1, depth + 1))
        self.take()
        return tuple(args)

    def unexpected(self) -> FormulaError:
        token = self.peek()
        if self.at("="):
            return self.fail("Write == to compare; a single = names a function's argument.", token)
        if token.kind == "symbol":
            return self.fail(f"{token.value!r} is out of place here.", token)
        return self.fail(
            "An operator such as + is missing before this. "
            "Put a column name that has spaces in `backticks`.",
            token,
        )


def parse(source: str) -> Node:
    """Read a formula or an expression.

    >>> [node.text for node in parse("y ~ a + I(x^2)").args[1].args]
    ['a', 'I(x^2)']
    """
    if not isinstance(source, str):
        raise FormulaError(f'A formula is text, such as "y ~ x"; got {type(source).__name__}.')
    limits.FORMULA_LENGTH.check(len(source), "This formula")
    parser = _Parser(source)
    if parser.at("~"):
        raise parser.fail("The outcome is missing before the ~.", parser.peek())
    tree = parser.expression(0, 0)
    if parser.peek().kind != "end":
        raise parser.unexpected()
    return tree


def parse_sides(source: str) -> list[Node]:
    """Read arithmetic expressions that are joined by ``=`` or ``==``.

    >>> [side.text for side in parse_sides("a = 2 * b == c")]
    ['a', '2 * b', 'c']
    """
    limits.FORMULA_LENGTH.check(len(source), "This expression")
    parser = _Parser(source)
    sides = [parser.expression(_BINDING["=="], 0)]
    while parser.at("=") or parser.at("=="):
        parser.take()
        sides.append(parser.expression(_BINDING["=="], 0))
    if parser.peek().kind != "end":
        raise parser.unexpected()
    return sides


def quoted(name: str) -> str:
    """A column's name as a formula must have it.

    >>> quoted("age"), quoted("Q3 (score)"), quoted("not")
    ('age', '`Q3 (score)`', '`not`')
    """
    with suppress(FormulaError):
        if parse(name) == Node("name", name):
            return name
    return f"`{name}`"
