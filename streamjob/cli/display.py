"""Results and progress in a terminal."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
from rich import box, filesize
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from streamjob.metrics.tally import Tally
from streamjob.settings import Settings

_OTHER_ORDERS = {
    "dcg_from_10th": "from 10th",
    "dcg_shuffled": "shuffled",
    "dcg_shuffled_from_10th": "from 10th",
}
_SPREADS = {"r_y_sd": "sd R_y", "r_s_sd": "sd R_s"}

log = logging.getLogger(__name__)


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the amount done. Nothing is drawn unless standard error is a terminal."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(description, total=total)
        yield lambda done: progress.update(task, completed=done)


def show(tally: Tally, as_json: bool) -> None:
    summary = tally.summary()
    for row in summary["models"]:
        if row["diverged"]:
            log.warning(
                "%r diverged, and its list was empty from then on. Lower its learning_rate.", row["model"]
            )
    if as_json:
        click.echo(json.dumps(summary))
        return
    console = standard_output()
    console.print(_leaderboard(summary, tally.settings))
    for line in _footnotes(summary, tally.settings):
        console.print(line)


def standard_output() -> Console:
    console = Console(highlight=False, markup=False)
    if not console.is_terminal:
        console.width = 10_000  # a label is never folded in a pipe
    return console


def new_table(label: str, *numbers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(label, overflow="fold")
    for title in numbers:
        table.add_column(title, justify="right", no_wrap=True)
    return table


def _leaderboard(summary: dict[str, Any], settings: Settings) -> Table:
    rows, best = summary["models"], summary.get("best_popularity", {})
    titles: dict[str, str] = {}
    if settings.runs_ranking:
        others = _OTHER_ORDERS if "best_popularity" in summary else {"mrr": "MRR", "hit_rate": "hit rate"}
        titles |= {"dcg": f"DCG@{settings.top_k}", **others}
    if settings.runs_sessions:
        titles |= {"r_y": "R_y", "r_s": "R_s"} | (_SPREADS if "r_s_sd" in rows[0] else {})
    table = new_table("model", *titles.values(), "CPU", "state")
    leading_figure = next(iter(titles))
    for row in sorted(rows, key=lambda row: (row["diverged"], -(row[leading_figure] or 0))):
        label = Text(row["model"] + " (diverged)" * row["diverged"])
        figures = (
            "-" if row[name] is None else "*" * (best.get(name) == row["model"]) + f"{row[name]:.4f}"
            for name in titles
        )
        table.add_row(label, *figures, f"{row['seconds']:.2f} s", filesize.decimal(row["state_bytes"]))
    return table


def _footnotes(summary: dict[str, Any], settings: Settings) -> Iterator[str]:
    yield "{events:,} events, {ranked:,} ranked, {sessions:,} sessions.".format(**summary)
    if (share := summary["tied_share"] or 0) >= 0.001:
        yield f"{share:.1%} of events have the same time as their user's previous one."
    if "best_popularity" in summary:
        yield "* the best popularity. From 10th: from each user's 10th event. Shuffled, knn looks both ways."
    if summary.get("events_per_session"):
        yield "{events_per_session:.2f} events a session; {single_event_sessions_share:.1%} have one.".format(
            **summary
        )
        yield f"sd: the standard deviation over windows of {settings.window}."
