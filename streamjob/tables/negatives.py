"""Negative samples: items drawn uniformly, with replacement, from those that a user has not had."""

from streamjob.engine.compiler import inline
from streamjob.engine.hashing import random_below
from streamjob.engine.query import Query, has_had
from streamjob.engine.state import Array


@inline
def draw_negatives(query: Query, seed: int, samples: Array) -> int:
    """Fill `samples`, and return how many there are: all, or none if the user has had everything."""
    unseen = query.candidates - query.seen_count
    if not unseen:
        return 0
    if unseen > len(samples):
        drawn = draws = 0
        while drawn < len(samples):
            item = random_below(seed, draws, query.candidates)
            samples[drawn] = item
            drawn += not has_had(query, item)
            draws += 1
    else:
        # So few are left that listing them is quicker than drawing until one comes up.
        remaining, listed = query.context.scratch.work, 0
        for item in range(query.candidates):
            remaining[listed] = item
            listed += not has_had(query, item)
        for drawn in range(len(samples)):
            samples[drawn] = remaining[random_below(seed, drawn, unseen)]
    return len(samples)
