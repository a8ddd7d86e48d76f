"""Rows that speak about a table rather than belong to it: more header under the header, and notes under the data.

Both are told by how they differ from the rows beside them. A row that could as well be data with a gap in it stays.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from maxent_cli.tables.header import is_blank, looks_like_number
from maxent_cli.tables.levels import MISSING_MARKERS

Row = Sequence[str]

# How many rows at either end are looked at.
ROWS_COMPARED = 200
# A survey tool writes two rows under the header, and pandas up to three.
_MOST_HEADER_ROWS = 4
# One word among numbers may be an answer, such as "unknown". Two signs of a heading in one row are no accident.
_SIGNS_OF_HEADER = 2
# As in `Bob,declined,not asked`.
_WORDS_FOR_NO_ANSWER = 2
# What says nothing about whether its row is a heading: a value in another notation, and a stand-in for one.
_NO_HEADING = re.compile(
    r"[\W\d]*\d[\W\d]*|[+-]?inf|true|false|[?*.]+"
    r"|[(\[]?(?:none|unknown|missing|refused|declined|suppressed|withheld|blank|n\.?d\.?|<.+"
    r"|not? .+|(?:prefer|rather) not.*|do(?:n['’]t| not) know)[)\]]?",
    re.IGNORECASE,
)
_DASHES = ("-", "–", "—")
# So many words make a phrase, which is no label if an empty row sets it apart; and so many a sentence.
_WORDS_SET_APART, _WORDS_OF_SENTENCE = 3, 6
# So many of the first rows show what data looks like, and half of so many show that it fills several cells.
_SURELY_DATA, _ROWS_OF_PATTERN = 10, 4
# A line drawn under the header, and the names that databases give to types.
RULE = re.compile(r"(?=.*(?:[-=_]{2}|:-))[-=_+: ]+")
_TYPES = ("bool", "boolean", "date", "double", "float", "int", "integer", "number", "numeric", "str", "string", "text")
_LETTER, _DIGIT = re.compile(r"[^\W\d_]"), re.compile(r"\d")
_BRACKETED = re.compile(r"[(\[{].*[)\]}]", re.DOTALL)
# How the heading of some notes starts, and how one note does.
_CAPTION = re.compile(r"(?:data )?(?:(?:foot)?notes?|sources?)(?: ?\(?\w\)?)?\s*(?::|$)|©|copyright\b", re.IGNORECASE)
_NOTE_MARK = re.compile(
    r"[*†‡¹²³]+\s*[^\W\d_]{2}"
    r"|(?:[(\[](?:[Nn]ote )?\w{1,2}[)\]]|\d[/).])\s*[^\W\d_]"  # (a) Provisional figures
    r"|[^\W\d_][\w .]*: \S"  # Last updated: May
    r"|# |\(\d+ rows?|[-_=]{3}"
)


def header_rows(header: Row, top: Sequence[Row]) -> int:
    """How many of the first rows describe the columns, as question texts or units do. Cells are stripped."""
    most = min(_MOST_HEADER_ROWS, len(top) - 1)
    # Qualtrics ends its header with a row of JSON objects.
    is_metadata = [all(cell.startswith('{"') for cell in row if cell) for row in top[: most + 1]]
    if any(is_metadata) and not is_metadata[-1]:
        return is_metadata.index(True) + 1
    # Only the rows above the first number can be header.
    wordy = next((at for at, row in enumerate(top) if any(map(looks_like_number, row))), len(top))
    for count in range(min(wordy, most, len(top) - 2), 0, -1):
        # Under a header of several rows, pandas gives the name of its index a row of its own.
        names_index = count > 1 and not header[0] and is_blank(top[count - 1][1:])
        if _describes(top[count - 1 - names_index], header, top[count:]):
            return count
    return 0


def _describes(row: Row, header: Row, below: Sequence[Row]) -> bool:
    """Whether a row with no number in it describes the columns.

    A ruled line or a row of types does. Any other needs two signs of a heading, such as a word above numbers or a gap
    above labels. One cell that is like those below it makes the row data.
    """
    if all(RULE.fullmatch(cell) or cell.lower() in _TYPES for cell in row if cell) and len(row) > 1:
        return not set(row) & {cell for each in below for cell in each if cell}
    lacks_id = has_gap = not row[0] and all(each[0] for each in below)
    # The cells that stand above numbers, and those above other labels.
    units: list[str] = []
    labels: list[str] = []
    signs = 0
    for at, (cell, heading, cells) in enumerate(zip(row, header, zip(*below, strict=True), strict=False)):
        values = [each for each in cells if each.lower() not in MISSING_MARKERS]
        if not values or _NO_HEADING.fullmatch(cell):
            continue
        if all(map(looks_like_number, values)):
            units += [] if cell.lower() in MISSING_MARKERS else [cell]
        elif not cell or cell in _DASHES:
            has_gap |= len(values) == len(cells)
        elif not _is_one_of(cell, values):
            signs += _signs_in(cell, heading, values) + _is_no_category(cell, values, len(row))
            signs += lacks_id and cell in labels
            labels.append(cell)
        elif lacks_id and len(set(values)) == 1 and not all(header[at : at + 2]):
            # Boxes to tick share one question, and each column holds only its own heading.
            signs += 1
            labels.append(cell)
        else:
            return False
    if not labels:
        return bool(units) if has_gap else len(units) >= _SIGNS_OF_HEADER and not {*units} <= {*_DASHES}
    # A lone letter beside a label, as in `Ohio,(D),(S)`, stands for a figure that is withheld.
    words = {unit.casefold() for unit in units if len(_LETTER.findall(unit)) > 1}
    return signs + has_gap + bool(words) + (len(words) > _WORDS_FOR_NO_ANSWER) >= _SIGNS_OF_HEADER


def _signs_in(cell: str, heading: str, values: Sequence[str]) -> int:
    """The signs of a heading in a cell: one if it spells its heading out, and one for a trait that the values lack."""
    name = _squeezed(heading)
    traits: Sequence[Callable[[str], object]] = (
        lambda text: len(name) > 1 and name in _squeezed(text),
        lambda text: not _DIGIT.search(text),
        lambda text: text.endswith("?"),
        lambda text: text.startswith("#"),
        _BRACKETED.fullmatch,
    )
    spells_out = _squeezed(cell) == name and cell.casefold() != heading.casefold()
    return spells_out + any(has(cell) and not any(map(has, values)) for has in traits)


def _is_no_category(cell: str, values: Sequence[str], width: int) -> bool:
    """Whether a cell is a sentence above a few short answers that recur."""
    is_long = len(cell.split()) >= max(len(value.split()) for value in values) + _WORDS_SET_APART
    return len(set(values)) < len(values) and is_long and width > 1


def _is_one_of(cell: str, values: Sequence[str]) -> bool:
    """Whether a cell is one of these labels, or an identifier or a date of the same pattern as one."""
    return cell in values or (bool(_DIGIT.search(cell)) and _pattern(cell) in map(_pattern, values))


def _pattern(cell: str) -> str:
    """A cell with `a` for each run of letters and `0` for each of digits."""
    return re.sub(r"[^\W\d_]+", "a", re.sub(r"\d+", "0", cell))


def _squeezed(text: str) -> str:
    """A text's letters and digits, in one case."""
    return re.sub(r"[\W_]+", "", text).casefold()


def note_rows(bottom: Sequence[Row], width: int) -> int:
    """How many of the last rows, empty ones included, are notes. Rows may differ in length.

    It goes up from the end until it meets a row of data, and the notes start at the highest row that opens some.
    A row is *lone* if it has one cell, or not the table's `width`, and *set apart* if it follows an empty row in a file
    that has few of those.
    """
    filled = [
        (at, [cell.strip() for cell in row if cell.strip()]) for at, row in enumerate(bottom) if not is_blank(row)
    ]
    start, is_past_rows = len(bottom), False
    for place in range(len(filled) - 1, 0, -1):
        at, cells = filled[place]
        above = [own for _, own in filled[:place]]
        gaps = [second - first > 1 for (first, _), (second, _) in pairwise(filled[: place + 1])]
        is_set_apart = gaps[-1] and 2 * sum(gaps[:-1]) < max(len(gaps) - 1, 1)
        is_lone = len(cells) == 1 or len(bottom[at]) != width
        has_figures = _have_figures(above)
        # Only a caption makes notes of what looks like rows, such as numbered footnotes or a legend.
        is_caption = (
            is_set_apart and len(cells) == 1 and (is_past_rows or _CAPTION.match(cells[0]) or cells[0].endswith(":"))
        )
        may_open = not is_past_rows and (is_lone or is_set_apart or has_figures)
        if (is_caption and has_figures) or (may_open and _opens_notes(cells, above, is_set_apart, is_lone, width)):
            start = at
        if start > at and not is_lone:
            if not has_figures or _have_figures([cells]):
                break
            is_past_rows |= not _NOTE_MARK.match(cells[0]) and len(cells[0].split()) < _WORDS_SET_APART
    return len(bottom) - start


def _have_figures(rows: Sequence[Row]) -> bool:
    """Whether most of the first rows have a number after their first cell."""
    first = rows[: max(min(len(rows) // 2, _SURELY_DATA), 1)]
    return 2 * sum(any(map(looks_like_number, row[1:])) for row in first) > len(first)


def _opens_notes(cells: Row, above: Sequence[Row], is_set_apart: bool, is_lone: bool, width: int) -> bool:
    """Whether a row's filled cells start like a note, or are a sentence, in a way that the rows `above` do not."""
    text = cells[0]
    words = len(text.split())
    # Where the rows above are no fuller, a row of one cell is nothing unusual.
    full = [row for row in above if len(row) > 1] if width > 1 else above
    if 2 * len(full) < min(len(above), _ROWS_OF_PATTERN) or looks_like_number(text):
        return False
    firsts = [row[0] for row in full]
    longest = max(len(first.split()) for first in firsts[: max(len(firsts) // 2, 1)])
    if _CAPTION.match(text) and (":" in text or is_set_apart or (is_lone and width > 1)):
        is_free_text = longest >= _WORDS_OF_SENTENCE or width == 1
        return not all(map(_CAPTION.match, firsts[:2])) and (
            is_set_apart or (is_lone and width > 1) or not is_free_text
        )
    if not is_lone or (width == 1 and not is_set_apart):
        return False
    if _NOTE_MARK.match(text):
        return not any(map(_NOTE_MARK.match, firsts[:2]))
    if len(cells) == 1 and words > 1 and width > 1 and all(map(looks_like_number, firsts)):
        return True
    if is_set_apart:
        return words >= _WORDS_SET_APART and words > longest
    return len(cells) == 1 and words >= max(_WORDS_OF_SENTENCE, 2 * longest) and not _is_proper_name(text)


def _is_proper_name(text: str) -> bool:
    """Whether most of its words have capitals, as in `City of London and Isles of Scilly`."""
    words = text.split()
    return not text.endswith(".") and 2 * sum(word[0].isupper() for word in words) > len(words)
