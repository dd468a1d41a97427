"""What the first lines of a text file say about the rest."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from streamjob.errors import UserError
from streamjob.sources.columns import is_header
from streamjob.sources.rows import Request
from streamjob.sources.splitting import Dialect, cell_names, split_rows

_SEPARATORS = (",", ";", "\t", "|", "::")
_HEADER_WITHIN_LINES, _HEADER_CHARACTERS = 30, 50_000


class Delimited(NamedTuple):
    start: int  # the number of lines above the data
    dialect: Dialect
    header: list[str]
    cells: list[str]  # SQL for each column of the header
    notes: list[str]
    named: Mapping[str, str] = {}
    wanted: str | None = None  # SQL; by default, any row that does not repeat the header


class Json(NamedTuple):
    start: int
    is_array: bool
    nested: list[list[str]]  # the keys that lead to each value inside an inner object


def find_shape(name: str, head: str, request: Request) -> Delimited | Json:
    lines = head.split("\n", _HEADER_WITHIN_LINES + 1)[: _HEADER_WITHIN_LINES + 1]
    lines = [line[:_HEADER_CHARACTERS] for line in lines]
    if not head.strip():
        raise UserError("the file is empty")
    filled = [number for number, line in enumerate(lines[:_HEADER_WITHIN_LINES]) if line.strip()] or [0]
    for layout in request.layouts:
        if (request.format or not request.by_number) and layout.fits(
            name, lines[filled[0]].strip(" "), request.format
        ):
            start, notes = filled[0] + layout.has_header, [f"format {layout.format}"]
            header, cells = list(layout.columns), list(layout.columns.values())
            return Delimited(
                start,
                Dialect(layout.separator, False, layout.width),
                header,
                cells,
                notes,
                layout.named,
                layout.wanted,
            )
    if re.match(r"\s*\[\s*[{\]]", head):
        return Json(0, True, [])
    return _by_content(lines, filled, request)


def _by_content(lines: list[str], filled: list[int], request: Request) -> Delimited | Json:
    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(_split(lines, number, separator)[0]) for number in filled)
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    separators = sorted(_SEPARATORS, key=regularity, reverse=True)
    if not regularity(separators[0])[0]:
        separators = [" "]  # last of all, since any title has spaces
    headers = [_header(lines, number, separators[0]) for number in filled]
    fullest = max(headers, key=lambda shape: sum(map(bool, shape.header)))
    for number in filled:
        if re.match(r'\s*\{\s*("|$)', lines[number]):
            return _json(lines, number)
        if request.by_number:
            return fullest if is_header(fullest.header) else _without_header(lines, number, separators[0])
        for separator in separators:
            with suppress(UserError):
                shape = _header(lines, number, separator)
                request.find(shape.header, request.named)
                return shape
    if any("\0" in line for line in lines):
        raise UnicodeError
    return fullest  # for the message's sake


def _header(lines: list[str], number: int, separator: str) -> Delimited:
    """The file's shape, if its header is on this line."""
    names, start = _split(lines, number, separator)
    width = len(names)
    while width > len(_split(lines, start, separator)[0]) > 0 and not names[width - 1]:
        width -= 1  # a separator ends the header, but not the rows
    notes = [f"header on line {number + 1}"] if any(map(str.strip, lines[:number])) else []
    return Delimited(start, _dialect(separator, width), names[:width], cell_names(width), notes)


def _without_header(lines: list[str], number: int, separator: str) -> Delimited:
    width = len(_split(lines, number, separator)[0])
    header = [str(place + 1) for place in range(width)]
    return Delimited(number, _dialect(separator, width), header, cell_names(width), ["no header"], {}, "true")


def _dialect(separator: str, width: int = 0) -> Dialect:
    return Dialect(separator, separator != "::", width)


def _split(lines: list[str], number: int, separator: str) -> tuple[list[str], int]:
    """The cells of the row that starts on this line, and the line after it."""
    rows = split_rows([line + "\n" for line in lines[number:]], _dialect(separator))
    (_, cells), (length, _) = next(rows, (0, None)), next(rows, (len(lines) - number, None))
    return [cell.strip() for cell in cells or []], number + length


def _json(lines: list[str], start: int) -> Json:
    paths = []
    for line in lines[start:]:
        with suppress(ValueError, RecursionError):
            paths += [path for path in _paths(json.loads(line), []) if len(path) > 1 and path not in paths]
    return Json(start, False, paths)


def _paths(value: Any, above: list[str]) -> Iterator[list[str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _paths(inner, [*above, key])
    else:
        yield above
