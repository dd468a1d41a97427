"""Negative samples: drawn uniformly, with replacement, from the candidates that a user has not had."""

from streamjob.engine.compiler import inline
from streamjob.engine.hashing import random_below
from streamjob.engine.query import Query, has_had, is_withdrawn
from streamjob.engine.state import Array


@inline
def draw_samples(query: Query, item: int, seed: int, samples: Array) -> int:
    """Fill `samples` with an event's item and then its negatives, and return how many there are."""
    samples[0] = item
    return 1 + _draw_negatives(query, seed, samples[1:])


@inline
def _draw_negatives(query: Query, seed: int, samples: Array) -> int:
    """Fills all of `samples`, or none if the user has had everything."""
    if query.seen_count == query.candidates:
        return 0
    drawn = draws = 0
    while drawn < len(samples) and draws < len(samples) + query.candidates:
        item = random_below(seed, draws, query.candidates)
        samples[drawn] = item
        drawn += _is_negative(query, item)
        draws += 1
    if drawn < len(samples):
        # So few are left that listing them is quicker than drawing until one comes up.
        remaining, listed = query.context.scratch.work, 0
        for item in range(query.candidates):
            remaining[listed] = item
            listed += _is_negative(query, item)
        if not listed:
            return 0
        for place in range(drawn, len(samples)):
            samples[place] = remaining[random_below(seed, draws + place, listed)]
    return len(samples)


@inline
def _is_negative(query: Query, item: int) -> bool:
    return not (has_had(query, item) | is_withdrawn(query, item))
