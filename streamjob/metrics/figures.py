"""The five figures, from a tally's counts."""

import math

import numpy as np
import pyarrow as pa

from streamjob.engine.state import Array
from streamjob.settings import Settings


def figures(counts: Array, settings: Settings) -> dict[str, pa.DoubleArray]:
    """A value for each window and model; null where nothing was measured."""
    ranks = range(1, settings.top_k + 1)
    histograms = counts["rank_counts"]
    sessions = counts["sessions"] * settings.runs_sessions
    return {
        "dcg": _mean((histograms / [math.log2(rank + 1) for rank in ranks]).sum(axis=-1), counts["ranked"]),
        "mrr": _mean((histograms / ranks).sum(axis=-1), counts["ranked"]),
        "hit_rate": _mean(histograms.sum(axis=-1), counts["ranked"]),
        "r_y": _mean(counts["successes"], sessions),
        "r_s": _mean(counts["successful_sessions"], sessions),
    }


def _mean(sums: Array, counts: Array) -> pa.DoubleArray:
    counts = np.repeat(counts, sums.shape[1])
    return pa.array(sums.ravel() / np.maximum(counts, 1), mask=counts == 0)
