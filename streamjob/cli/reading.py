"""The flags of the commands that read a log. Each is a field of `Reading`."""

from pathlib import Path

import click

from streamjob.cli.options import together
from streamjob.cli.signals import interrupt_on_signals


def _unwind_when_terminated(_context: click.Context, _argument: object, files: object) -> object:
    interrupt_on_signals()
    return files


reading_options = together(
    click.argument(
        "files",
        metavar="FILE...",
        nargs=-1,
        required=True,
        type=click.Path(allow_dash=True, path_type=Path),
        callback=_unwind_when_terminated,
    ),
    *(
        click.option(f"--{role}", metavar="COLUMN", help=f"The {role} column's name, or its number from 1.")
        for role in ("user", "item", "time", "session")
    ),
    click.option(
        "--time-format",
        metavar="FORMAT",
        help="s, ms, us, ns, spreadsheet, or a pattern such as '%d/%m/%Y %H:%M'.",
    ),
    click.option("--format", metavar="NAME", help="A public data set, such as movielens or yoochoose."),
    click.option("--publisher", metavar="ID", help="The publisher to read from a NewsREEL log."),
    click.option("--encoding", metavar="NAME", help="Of text files, such as cp1252.  [default: utf-8]"),
    click.option("--skip-bad-rows", is_flag=True, help="Count the rows that cannot be read, and go on."),
    click.option(
        "--ties",
        type=click.Choice(["hash", "file"]),
        default="hash",
        show_default=True,
        help="Order equal times by a seeded hash, or as in the file.",
    ),
    click.option(
        "--items",
        metavar="FILE",
        type=click.Path(path_type=Path),
        help="The items' categories, publication times and withdrawals.",
    ),
    click.option("--items-time-format", metavar="FORMAT", help="As --time-format, for --items."),
    click.option("--by-category", is_flag=True, help="Put each item's category in its place."),
    click.option("--session-starts", is_flag=True, help="Keep only events that follow a pause of over 30m."),
    click.option(
        "--min-item-count",
        metavar="N",
        type=click.IntRange(min=1),
        help="Keep only items with N events or more in the whole log.",
    ),
    click.option("--shuffle", is_flag=True, help="Permute the events over the same times."),
)
