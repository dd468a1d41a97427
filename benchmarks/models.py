"""Every model's DCG and speed on the three real logs: frame in to outcomes out, in CPU time on one thread."""

import time
from pathlib import Path

import click
import pandas as pd

import streamjob
from benchmarks.logs import LOGS, categories, prepared
from streamjob.models import model_names, parse_model

# Their cost grows with the square of a log's length; see the comparison with Alpenglow.
LEFT_OUT = ("mf-batch", "mf-batch-online")
MORE = (
    "popularity:window=20m",
    "popularity:window=7d",
    "random:window=1h",
    "knn:refresh=0",
    "knn:refresh=0,direction=both",
)


def measured(
    frame: pd.DataFrame, spec: str, protocol: str, items: pd.DataFrame | None
) -> tuple[float, float]:
    options = {"ties": "file", "protocol": protocol, "threads": 1, "items": items}
    streamjob.evaluate(frame.head(1000), [spec], **options)
    began = time.process_time()
    result = streamjob.evaluate(frame, [spec], **options)
    result.outcomes["rank"].to_numpy()
    seconds = time.process_time() - began
    return result.summary["dcg"][0].as_py(), round(len(frame) / seconds, -3)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-m", "specs", multiple=True)
def main(data: Path, specs: tuple[str, ...]) -> None:
    frames = {log: prepared(log, data) for log in LOGS}
    print("| model |", *(f"{log}: DCG@100 | events/s |" for log in LOGS), "Globo, both protocols |")
    for spec in specs or sorted({*model_names(), *MORE} - {*LEFT_OUT}):
        items = {log: categories(log, data) if parse_model(spec).needs_categories else None for log in LOGS}
        cells = [
            "{:.4f} | {:,.0f} |".format(*measured(frames[log], spec, "ranking", items[log])) for log in LOGS
        ]
        _, both = measured(frames["Globo"], spec, "both", items["Globo"])
        print(f"| `{spec}` |", *cells, f"{both:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
