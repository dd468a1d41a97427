"""DCG and speed beside Alpenglow: the same frame in, ranks out, in CPU seconds on one thread."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd

import streamjob
from benchmarks.logs import LOGS, prepared

# Our spec, and Alpenglow's experiment with its parameters.
PAIRS = {
    "popularity": ("Popularity", {}),
    "transitions": ("TransitionProbability", {}),
    "mf": ("Factor", {"dimension": 10, "learning_rate": 0.2, "negative_rate": 99}),
}
PACKAGES = ("python=3.9", "alpenglow=1.0.9", "pandas<2", "numpy<1.24")


def ours(frame: pd.DataFrame, spec: str) -> tuple[np.ndarray, float]:
    began = time.process_time()
    result = streamjob.evaluate(frame, [spec], ties="file", protocol="ranking", threads=1)
    ranks = result.outcomes["rank"].to_numpy()
    return ranks, time.process_time() - began


def theirs(frame: pd.DataFrame, spec: str, environment: Path) -> tuple[np.ndarray, float]:
    name, parameters = PAIRS[spec]
    with tempfile.TemporaryDirectory() as folder:
        events, result = Path(folder, "events.npz"), Path(folder, "result.npz")
        np.savez(events, **{column: frame[column].to_numpy() for column in frame})
        script = Path(__file__).with_name("alpenglow_side.py")
        subprocess.run(
            [environment / "bin/python", script, events, name, json.dumps(parameters), result], check=True
        )
        with np.load(result) as found:
            return found["ranks"], float(found["seconds"])


def summarised(runs: list[tuple[np.ndarray, float]]) -> tuple[float, float]:
    """DCG, and events a second in the median run."""
    ranks = runs[0][0]
    return np.nansum(1 / np.log2(ranks + 1)) / len(ranks), len(ranks) / statistics.median(
        run[1] for run in runs
    )


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--alpenglow", type=click.Path(path_type=Path), default=".alpenglow", help="Created if missing."
)
@click.option("-m", "specs", type=click.Choice(list(PAIRS)), multiple=True, default=list(PAIRS))
@click.option("--runs", type=click.IntRange(min=1), default=3, help="Of each side, taking turns.")
def main(data: Path, alpenglow: Path, specs: tuple[str, ...], runs: int) -> None:
    if not alpenglow.exists():
        create = ["micromamba", "create", "-qy", "-p", alpenglow.absolute(), "-c", "conda-forge", *PACKAGES]
        subprocess.run(create, check=True)
    print("| log | model | DCG@100 | Alpenglow's | difference | events/s | Alpenglow's | ratio |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for log in LOGS:
        frame = prepared(log, data)
        for spec in specs:
            ours(frame.head(1000), spec)
            turns = [(ours(frame, spec), theirs(frame, spec, alpenglow)) for _ in range(runs)]
            (dcg, speed), (their_dcg, their_speed) = (
                summarised(list(side)) for side in zip(*turns, strict=True)
            )
            print(
                f"| {log} | `{spec}` | {dcg:.4f} | {their_dcg:.4f} | {dcg / their_dcg - 1:+.1%} "
                f"| {round(speed, -3):,.0f} | {round(their_speed, -2):,.0f} | {speed / their_speed:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
