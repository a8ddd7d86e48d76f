"""Expression text as tokens."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Final, Literal

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import Source, Span

TokenKind = Literal["number", "name", "label", "symbol", "end"]

# The parser and the evaluator recurse, and must stay within Python's stack.
MAX_NESTING = 100
KEYWORDS = frozenset({"if", "else", "and", "or", "not", "in", "for"})
NUMBER = r"(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
# `\w` leaves out the combining marks that many scripts need inside a word.
_LETTER = r"[\w\u0300-\u036f\u0590-\u0fff\u3099\u309a]"
NAME = rf"[^\W\d]{_LETTER}*(?:\.{_LETTER}+)*"
_GROUPED = r"[0-9]{1,3}(?:_[0-9]{3})+(?![\w.])"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>{_GROUPED}|{NUMBER})|(?P<word>{NAME})|`(?P<name>[^`]+)`|(?P<label>"[^"]*"|'[^']*')"""
    r"|(?P<dots>\.\.\.)|(?P<symbol>\.\.|\*\*|//|\+/?-|[=!<>]=|[-+*/%^=<>()\[\],|~≤≥≠±−×])|(?P<other>\S))"
)
_THOUSANDS = re.compile(r"[0-9],0[0-9]{2}(?![0-9])")
THOUSANDS_MARK = (
    "this comma looks like a thousands mark, but would part two items",
    "write numbers without thousands marks; if these are two items, put a space after the comma",
)
_SPELLINGS = {"**": "^", "==": "=", "≤": "<=", "≥": ">=", "≠": "!=", "±": "+-", "+/-": "+-", "−": "-", "×": "*"}
_HINTS = {
    '"': "this quote is never closed",
    "'": "this quote is never closed",
    "`": "this backtick is never closed",
    "...": "a range has two dots, as in `1..6`",
    "&": "write `and`",
    "!": "write `not`, or `factorial(x)`",
    **dict.fromkeys("“”‘’", "use straight quotes"),
    **dict.fromkeys("{}", "lists go in square brackets"),
}


# `Final` rather than `frozen`, as for a `Node`.
@dataclass(slots=True)
class Token:
    """A word, number, label or symbol, in its one spelling, and where it stands in its text."""

    kind: Final[TokenKind]
    text: Final[str]
    start: Final[int]
    end: Final[int]


def normalised(text: str) -> str:
    """Text in Unicode's form NFC, in which all names and labels are compared."""
    return unicodedata.normalize("NFC", text)


def is_thousands_group(text: str, start: int) -> bool:
    """Whether what starts here is the 000 of 1,000. In `[100,200,300]` the commas may well part items."""
    return start > 1 and _THOUSANDS.match(text, start - 2) is not None


def too_deep(span: Span) -> ProblemError:
    return span.error("limit", f"this expression is nested deeper than the limit of {MAX_NESTING}")


def tokenize(source: Source, *, tolerance: bool = False) -> list[Token]:
    """The tokens of a text, with one of kind `end` last.

    `+-` is a plus and a minus, unless `tolerance` is allowed and it stands outside all brackets.
    """
    tokens: list[Token] = []
    depth = 0
    for match in _TOKEN.finditer(source.text.rstrip()):
        group = match.lastgroup or ""
        text, (start, end) = match[group], match.span(group)
        if group == "symbol":
            if text in ("(", "["):
                depth += 1
            elif text in (")", "]"):
                depth -= 1
            if depth > MAX_NESTING:  # at once, however much text follows
                raise too_deep(Span(source, start, end))
            if text == "+-" and (depth or not tolerance):
                tokens += [Token("symbol", "+", start, start + 1), Token("symbol", "-", start + 1, end)]
            else:
                tokens.append(Token("symbol", _SPELLINGS.get(text, text), start, end))
        elif group == "word":
            tokens.append(Token("symbol" if text in KEYWORDS else "name", normalised(text), start, end))
        elif group == "number":
            if is_thousands_group(source.text, start):
                raise Span(source, start - 1, end).error("syntax", *THOUSANDS_MARK)
            tokens.append(Token("number", text, start, end))
        elif group == "name":
            tokens.append(Token("name", normalised(text), start - 1, end + 1))
        elif group == "label":
            tokens.append(Token("label", normalised(text[1:-1]), start, end))
        else:
            hint = _HINTS.get(text, "a name with such characters goes in backticks, and a label in quotes")
            raise Span(source, start, end).error("syntax", f"`{text}` has no meaning here", hint)
    return [*tokens, Token("end", "", len(source.text), len(source.text))]
