"""report.html, as each command writes it."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from streamjob.metrics.tally import Tally
from streamjob.profiling import profile_of
from streamjob.report.contents import MANY_POINTS, about, reported, without_secrets
from streamjob.report.page import page
from streamjob.settings import Settings
from streamjob.sources.log import Log

if TYPE_CHECKING:
    from streamjob.job.topics import Job

_MOST_PROFILED = 10_000_000


def write_evaluation_report(folder: Path, log: Log, tally: Tally) -> None:
    profile = profile_of(log, tally.settings, _MOST_PROFILED if len(log) > _MOST_PROFILED else None)
    profile["is_partial"] = len(log) > _MOST_PROFILED
    parts = reported(tally, MANY_POINTS) | {"profile": profile}
    _write(folder, _file_names(), log.describe(), tally.settings.as_dict(), parts)


def write_profile_report(folder: Path, log: Log, settings: Settings, profile: dict[str, Any]) -> None:
    used = {name: settings.as_dict()[name] for name in ("repeats", "session_gap", "seed")}
    _write(folder, _file_names(), log.describe(), used, {"profile": profile})


def write_job_report(folder: Path, job: "Job", tally: Tally) -> None:
    source = f"The topic {job.topic('metrics')} at {job.broker}."
    _write(folder, job.name, source, tally.settings.as_dict(), reported(tally, MANY_POINTS))


def _write(folder: Path, title: str, source: str, settings: dict[str, Any], parts: dict[str, Any]) -> None:
    command = shlex.join(map(click.format_filename, _typed_words()))
    data = about(title, settings, input=source, command=command) | parts
    (folder / "report.html").write_text(page(data), "utf-8")


def _file_names() -> str:
    first, *others = click.get_current_context().params.get("files") or ["Generated news stream"]
    return click.format_filename(first, shorten=True) + f" and {len(others):,} more" * bool(others)


def _typed_words() -> Iterator[str]:
    context = click.get_current_context()
    yield from ("streamjob", str(context.command.name))
    for parameter in context.command.params:
        if context.get_parameter_source(name := str(parameter.name)) is ParameterSource.COMMANDLINE:
            given = context.params.get(name)
            flag = parameter.opts[:1] if isinstance(parameter, click.Option) else []
            for value in given if isinstance(given, tuple) else [given]:
                text = without_secrets(str(value)) if name == "models" else str(value)
                yield from flag if value is True else [*flag, text]
