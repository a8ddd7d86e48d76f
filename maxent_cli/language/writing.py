"""Trees and numbers as text that a person would type."""

import re

from maxent_cli.language.parser import AND, COMPARE, IF, NEGATE, NOT, OR, POWER, PRODUCT, SUM
from maxent_cli.language.tokens import KEYWORDS, NAME
from maxent_cli.language.tree import Node

_FLAT_LEVELS = {"or": OR, "and": AND, "compare": COMPARE, "sum": SUM, "product": PRODUCT}
_ATOM = POWER + 1


def write_number(value: float, digits: int = 12) -> str:
    return str(int(value)) if abs(value) < 1e15 and value == int(value) else f"{value:.{digits}g}"


def write_value(value: float | bool | str | None) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or value != value:
        return "missing"
    return value if isinstance(value, str) else write_number(value, 15)


def write(node: Node, loosest: int = IF) -> str:
    """Bracketed if it binds more loosely than `loosest`."""
    level, text = _written(node)
    return text if level >= loosest else f"({text})"


def _written(node: Node) -> tuple[int, str]:
    args = node.args
    if node.kind in _FLAT_LEVELS:
        level = _FLAT_LEVELS[node.kind]
        rest = (f" {symbol} {write(arg, level + 1)}" for symbol, arg in zip(node.operators, args[1:], strict=True))
        return level, write(args[0], level + (level == COMPARE)) + "".join(rest)
    match node.kind:
        case "number":
            return NEGATE if node.number < 0 else _ATOM, write_number(node.number)
        case "truth":
            return _ATOM, write_value(bool(node.number))
        case "label":
            return _ATOM, f"'{node.word}'" if '"' in node.word else f'"{node.word}"'
        case "name":
            return _ATOM, node.word if re.fullmatch(NAME, node.word) and node.word not in KEYWORDS else f"`{node.word}`"
        case "power":
            return POWER, f"{write(args[0], _ATOM)}^{write(args[1], NEGATE)}"
        case "negate":
            return NEGATE, f"-{write(args[0], POWER)}"
        case "not":
            return NOT, f"not {write(args[0], NOT)}"
        case "in":
            return COMPARE, f"{write(args[0], SUM)} in [{_joined(args[1:])}]"
        case "if":
            return IF, f"{write(args[0], OR)} if {write(args[1], OR)} else {write(args[2])}"
        case "moment":
            inside = _joined(node.operands) + (f" | {write(node.condition)}" if node.condition else "")
            return _ATOM, f"P({inside})" if node.word == "P" else f"{node.word}[{inside}]"
        case "call":
            return _ATOM, f"{node.word}({_joined(args)})"
    return _ATOM, f"[{_joined(args)}]"


def _joined(nodes: tuple[Node, ...]) -> str:
    return ", ".join(map(write, nodes))
