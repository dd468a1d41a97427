"""Which items the session protocol recommends, and how popular they are at that moment."""

from typing import NamedTuple

import numpy as np

from streamjob.engine.columns import ByItem
from streamjob.engine.compiler import kernel
from streamjob.engine.outcomes import Exposure
from streamjob.engine.state import Array, reserved
from streamjob.engine.stream import Stream


class Exposures(NamedTuple):
    reads: ByItem
    shown: ByItem  # a flag for each model

    @classmethod
    def empty(cls, models: int) -> "Exposures":
        return cls(ByItem.empty(np.int64), ByItem.empty(np.bool_, models))

    def add(self, stream: Stream, events: Array, picks: Array) -> tuple["Exposures", Exposure]:
        """`picks` is by model, event and slot."""
        table = reserved(self, stream.sizes(0))
        catalogue = stream.catalogue
        sums, is_first = np.zeros((2, len(picks)), np.int64), np.zeros(picks.shape, np.bool_)
        of_reads = _add(table, events, picks, sums, is_first)
        firsts = [
            catalogue.lives["serial"][items[flags]].tolist()
            for items, flags in zip(picks, is_first, strict=True)
        ]
        return table, Exposure(
            int(catalogue.serials[0]), of_reads, sums[0].tolist(), sums[1].tolist(), firsts
        )


@kernel
def _add(table: Exposures, events: Array, picks: Array, sums: Array, is_first: Array) -> int:
    reads, shown, of_reads = table.reads.values, table.shown.values, 0
    models, _, slots = picks.shape
    for row in range(len(events)):
        of_reads += reads[events[row].item] * events[row].owned
        reads[events[row].item] += 1
        for model in range(models):
            for slot in range(slots):
                item = picks[model, row, slot]
                if item >= 0:
                    sums[0, model] += 1
                    sums[1, model] += reads[item]
                    is_first[model, row, slot] = not shown[item * models + model]
                    shown[item * models + model] = True
    return of_reads
