"""Results and progress in a terminal."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from streamjob.metrics.tally import Tally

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
    console = Console(highlight=False, markup=False)
    if not console.is_terminal:
        console.width = 10_000  # a label is never folded in a pipe
    console.print(_leaderboard(summary["models"], tally))
    counts = "{events:,} events, {ranked:,} ranked, {sessions:,} sessions".format(**summary)
    console.print(f"{counts}.")
    if (share := summary["tied_share"] or 0) >= 0.001:
        console.print(f"{share:.1%} of events have the same time as their user's previous one.")


def _leaderboard(rows: list[dict[str, Any]], tally: Tally) -> Table:
    settings = tally.settings
    titles: dict[str, str] = {}
    if settings.runs_ranking:
        titles |= {"dcg": f"DCG@{settings.top_k}", "mrr": "MRR", "hit_rate": "hit rate"}
    if settings.runs_sessions:
        titles |= {"r_y": "R_y", "r_s": "R_s"}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("model", overflow="fold")
    for title in titles.values():
        table.add_column(title, justify="right", no_wrap=True)
    leading_figure = next(iter(titles))
    for row in sorted(rows, key=lambda row: (row["diverged"], -(row[leading_figure] or 0))):
        label = Text(row["model"] + " (diverged)" * row["diverged"])
        table.add_row(label, *("-" if row[name] is None else f"{row[name]:.4f}" for name in titles))
    return table
