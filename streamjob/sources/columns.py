"""Which column holds the users, the items, the times and the sessions."""

import re
from collections.abc import Mapping

from streamjob.errors import UserError, listed, unknown

# In lower case, without separators. Of a role's tiers, the first with a match decides.
_SPELLINGS = {
    "user": ["user userid", "uid visitor visitorid customer customerid reviewerid"],
    "item": [
        "item itemid",
        "iid movieid articleid clickarticleid productid trackid asin",
        "movie article product",
    ],
    "time": [
        "time timestamp",
        "ts datetime eventtime clicktimestamp unixtime unixreviewtime createdat",
        "date",
    ],
    "session": ["session sessionid", "sid"],
}
_ITEM_SPELLINGS = {
    "item": [*_SPELLINGS["item"], "id"],
    "category": ["category categoryid categories", "genre genres genreid"],
    "published": ["published publishedat publicationtime publicationdate", "createdatts createdat"],
    "withdrawn": ["withdrawn withdrawnat"],
}


def find_item_columns(header: list[str]) -> dict[str, str]:
    columns = {}
    for role, tiers in _ITEM_SPELLINGS.items():
        if found := [name for tier in tiers for name in header if _plain(name) in tier.split()]:
            columns[role] = found[0]
    if "item" not in columns or len(columns) < 2:
        raise UserError(f"needs an item and a category, published or withdrawn, not {listed(header)}")
    return columns


def find_columns(header: list[str], named: Mapping[str, str | None]) -> dict[str, str]:
    """Each role's column: the one that the user `named`, or the one with a usual spelling."""
    columns = {role: _named(name, header) for role, name in named.items() if name is not None}
    free = [name for name in header if name not in columns.values()]
    for role, tiers in _SPELLINGS.items():
        matches = ([name for name in free if _plain(name) in tier.split()] for tier in tiers)
        if role not in columns and (found := next(filter(None, matches), None)):
            if len(found) > 1:
                raise UserError(f"any of {listed(found)} could be the {role}; choose one with --{role}")
            columns[role] = found[0]
    if "user" not in columns and "session" in columns:
        columns["user"] = columns["session"]
    for role in ("user", "item"):
        if role not in columns:
            raise UserError(
                f"no {role} column among {listed(header)}; name it with --{role}, "
                "or add a header row if there is none"
            )
    return {role: columns[role] for role in _SPELLINGS if role in columns}


def _named(name: str, header: list[str]) -> str:
    if name in header:
        return name
    found = [column for column in header if _plain(column) == _plain(name)]
    if len(found) != 1:
        raise unknown("column", name, header)
    return found[0]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
