"""Hints for the slips of syntax that people make, told from the two tokens at which parsing stopped."""

from maxent_cli.language.tokens import KEYWORDS, Token

_AFTER = {
    "%": "`%` is the remainder; write a percentage as a fraction, such as 0.3",
    "in": "`in` takes a list, as in `x in [1, 2]`; for a range write `1 <= x <= 3`",
}
_AT = {
    "|": "`|` means “given”, once in E, P, Var, SD, Cov, Corr, quantile or cvar; there are also `or` and `abs(x)`",
    "for": "`for` goes at the end of a statement, or inside `sum(…)`, `all(…)` or `any(…)`",
    "+-": "`+-` goes once, after a single `=`, as in `E[x] = 4.8 +- 0.1`",
}
_PAIRS = {"=<": "<=", "=>": ">=", "<>": "!="}


def likely_slip(before: Token | None, found: Token) -> str | None:
    """A hint for the token that the parser did not expect, if it and the one before it show a common mistake."""
    symbol = found.text if found.kind == "symbol" else ""
    if symbol in _AT:
        return _AT[symbol]
    if found.kind == "name" and found.text.lower() in KEYWORDS - {found.text}:
        return f"write `{found.text.lower()}` in lower case"
    if before is None or before.kind == "symbol":
        after = before.text if before else ""
        if after + symbol in _PAIRS:
            return f"write `{_PAIRS[after + symbol]}`"
        if symbol in KEYWORDS and after not in (")", "]"):
            return f"`{symbol}` is a word of the language; as a name it goes in backticks"
        return _AFTER.get(after)
    if before.kind == "number" and symbol == ",":
        return "write a decimal with a point, and no thousands marks"
    if before.kind == "number" and (found.kind == "name" or symbol == "("):
        return "to multiply, write `*`"
    if before.kind == found.kind == "name":
        return "a name with spaces goes in backticks, and a label in quotes"
    return None
