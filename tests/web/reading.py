"""Reads the page as its user does."""

from decimal import ROUND_HALF_UP, Decimal

MARKUP = "</script><img src=x onerror=alert(1)><b id=planted>"

_COLUMNS = {"DCG@100": "dcg", "MRR": "mrr", "Hit rate": "hit_rate", "R_y": "r_y", "R_s": "r_s"}


def four_places(value):
    return str(Decimal(value).quantize(Decimal("0.0001"), ROUND_HALF_UP))


def leaderboard(page):
    heads = page.locator("#leaderboard th").all_text_contents()
    rows = {}
    for row in page.locator("#leaderboard tbody tr").all():
        cells = dict(zip(heads, row.locator("td").all_text_contents(), strict=True))
        rows[row.locator(".model").text_content()] = [cells[head] for head in (*_COLUMNS, "Interval")]
    return rows


def leaderboard_of(summary):
    """What `leaderboard` should give for the object that --json prints."""
    return {
        row["model"]: [
            *(four_places(row[name]) for name in _COLUMNS.values()),
            "\N{EN DASH}".join(four_places(row[name]) for name in ("dcg_low", "dcg_high")),
        ]
        for row in summary["models"]
    }


def parts(page):
    return {section.get_attribute("id") for section in page.locator("section:visible").all()}
