"""Clusters of users, each with a count of the reads of each item by its members.

With a half-life, later reads weigh more in place of earlier ones less. Time is cut into eras, and a
cluster's counts are scaled down when it is first read in a new one, so that they never overflow.
"""

import math
from typing import NamedTuple

import numpy as np

from streamjob.engine import pairs
from streamjob.engine.compiler import inline
from streamjob.engine.pairs import ABSENT, Pairs
from streamjob.engine.state import Array, Sizes, grown, zeros
from streamjob.tables import sparse
from streamjob.tables.decay import power_of_two
from streamjob.tables.sparse import Sparse

_ERA_HALF_LIVES = 64
_LEAST_COUNT = 2.0**-500  # keeps the product of a count and a scale above 0


class Clusters(NamedTuple):
    numbers: Pairs  # by the two halves of a key
    rows: Sparse  # by cluster: its items and their counts
    eras: Array  # by cluster
    half_life: int  # 0 for plain counts
    per_event: int  # the most clusters that an event makes, and the most that it is counted in

    @classmethod
    def empty(cls, half_life: int | None, per_event: int) -> "Clusters":
        return cls(
            Pairs.empty(), Sparse.empty(np.float64), zeros(0, np.int64), int(half_life or 0), per_event
        )

    def reserve(self, sizes: Sizes) -> "Clusters":
        more = sizes.events * self.per_event
        clusters = int(self.numbers.size[0]) + more
        numbers, eras = self.numbers.with_room(more), grown(self.eras, clusters)
        return self._replace(numbers=numbers, rows=self.rows.with_room(clusters, more), eras=eras)


@inline
def find(clusters: Clusters, key: int) -> int:
    """The number of the cluster with this 63-bit key, which is made if it is new."""
    first, second = key >> 33, key & 0xFFFFFFFF
    number = pairs.get(clusters.numbers, first, second)
    if number == ABSENT:
        number = clusters.numbers.size[0]
        pairs.put(clusters.numbers, first, second, number)
    return number


@inline
def weigh(clusters: Clusters, time: int) -> tuple[int, float]:
    """The era of a read, and its weight in that era."""
    if not clusters.half_life:
        return 0, 1.0
    half_lives, rest = divmod(time, clusters.half_life)
    era, exponent = divmod(half_lives, _ERA_HALF_LIVES)
    return era, math.ldexp(power_of_two(rest / clusters.half_life), exponent)


@inline
def scale(clusters: Clusters, cluster: int, era: int) -> float:
    """What takes a cluster's counts to their weight in a later era."""
    if not clusters.half_life:
        return 1.0
    return math.ldexp(1.0, max(-500, min(0, clusters.eras[cluster] - era) * _ERA_HALF_LIVES))


@inline
def add(clusters: Clusters, cluster: int, item: int, era: int, weight: float) -> None:
    span, counts = clusters.rows.items.spans[cluster], clusters.rows.cells
    if clusters.half_life and clusters.eras[cluster] != era:
        factor = scale(clusters, cluster, era)
        for place in range(span.start, span.start + span.length):
            counts[place] = max(counts[place] * factor, _LEAST_COUNT)
        clusters.eras[cluster] = era
    place = sparse.place_of(clusters.rows, cluster, item)
    if place == ABSENT:
        place = sparse.append(clusters.rows, cluster, item)
    counts[place] += weight
