"""The flags of the commands that read a log. Each is a field of `Reading`."""

from pathlib import Path

import click

from streamjob.cli.options import together

reading_options = together(
    click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)),
    *(
        click.option(f"--{role}", metavar="COLUMN", help=f"The {role} column, if it has an unusual name.")
        for role in ("user", "item", "time", "session")
    ),
    click.option(
        "--time-format",
        metavar="FORMAT",
        help="s, ms, us, ns, spreadsheet, or a pattern such as '%d/%m/%Y %H:%M'.",
    ),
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
    click.option("--session-starts", is_flag=True, help="Keep only events that follow a pause of over 30m."),
    click.option(
        "--min-item-count",
        metavar="N",
        type=click.IntRange(min=1),
        default=1,
        help="Keep only items with N events or more in the whole log.",
    ),
    click.option("--shuffle", is_flag=True, help="Permute the events over the same times."),
)
