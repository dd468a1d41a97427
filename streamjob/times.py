"""Durations and instants as users write them. Both are kept as integer milliseconds."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from streamjob.errors import UserError

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

YEAR_1, YEAR_10000 = -62_135_596_800_000, 253_402_300_800_000

_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_LONGEST = 365_000 * DAY
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Duration(int):
    """A positive number of milliseconds."""

    @classmethod
    def parse(cls, text: object) -> "Duration":
        match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|[smhdw])", str(text).strip())
        if not match:
            raise UserError(f"{text!r} is not a duration; write it like 90s, 20m, 6h, 7d or 1w")
        milliseconds = round(Decimal(match[1]) * _UNITS[match[2]])
        if not 0 < milliseconds <= _LONGEST:
            raise UserError(f"the duration {text!r} is not between 1ms and 1000 years")
        return cls(milliseconds)

    def __str__(self) -> str:
        return next(f"{self // size}{unit}" for unit, size in _UNITS.items() if self % size == 0)


def parse_instant(text: str) -> int:
    """ISO 8601, in UTC unless it has an offset."""
    moment = datetime.fromisoformat(text)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)


def format_instant(time: int) -> str:
    return (_EPOCH + timedelta(milliseconds=time)).strftime("%Y-%m-%d %H:%M:%S UTC")
