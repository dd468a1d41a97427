"""What `blend` knows of a user and of the items that it might recommend to them, as input for its network."""

from typing import NamedTuple

import numpy as np

from streamjob.engine.catalogue import NO_CATEGORY
from streamjob.engine.columns import ByUser
from streamjob.engine.compiler import inline
from streamjob.engine.histories import NO_ITEM, Event
from streamjob.engine.query import Query, has_had, may_recommend
from streamjob.engine.state import Array, zeros
from streamjob.tables import companions, heat, trails
from streamjob.tables.companions import CHANNELS, ROW_LENGTH, Companions
from streamjob.tables.heat import AGE, EVER, LATELY, SHORTLIST, THIS_ERA, Heat
from streamjob.tables.network import Choice
from streamjob.tables.trails import Trails
from streamjob.tables.vectors import (
    LANES,
    Vector,
    join,
    larger,
    load,
    root,
    rough_log2,
    row_type,
    rows_of,
    store,
    tile,
)
from streamjob.times import DAY, MINUTE, SECOND

_GAMMA, _LEAST_WEIGHT, _REACH = 0.9, 0.13, 20
MOST_OPTIONS = SHORTLIST + _REACH * (ROW_LENGTH + 1) + 1

# An item's links to the user: the channels of its companions, summed over the user's last item, over those
# just before it, and over all of the trail. Then two flags. The last two lanes take the item's distance
# from the user's latest items, in the lanes EVER and AGE of heat.
_OF_LAST, _OF_RECENT, _OF_TRAIL = range(3)
_LANES_OF = rows_of(*(np.arange(LANES) // CHANNELS == group for group in range(3)))
_SAME_CATEGORY, _HAD = 12, 13
_DISTANCES = rows_of(np.isin(range(LANES), [EVER, AGE]))

# Heat is multiplied by the first before its logarithm is taken, and the second is then subtracted.
_HEAT_SCALE = rows_of([4] * 13 + [1, 4, 1], [0] * 13 + [6, 0, 12])
_CONTEXT_CENTRE = rows_of([0] * 7 + [4, 2, 0, 4, 4, 4, 12, 2])

_VISIT = np.dtype([("time", "i8"), ("nth_of_session", "i8")], align=True)


class Evidence(NamedTuple):
    heat: Heat
    companions: Companions
    trails: Trails
    visits: ByUser
    usual_pause: Array  # within a session: the running mean of its logarithm

    @classmethod
    def empty(cls) -> "Evidence":
        latest = Trails.fading(_GAMMA, _LEAST_WEIGHT)
        return cls(Heat.empty(), Companions.empty(2 * _REACH), latest, ByUser.empty(_VISIT), zeros(1, "f4"))


class Options(NamedTuple):
    """The items on offer to one user. The scratch's `work` has each one's place."""

    items: Array
    size: Array
    links: Array
    lanes: Array  # for taking a vector apart
    choice: Choice

    @classmethod
    def empty(cls) -> "Options":
        links, choice = zeros(MOST_OPTIONS, row_type(LANES)), Choice.empty(MOST_OPTIONS)
        return cls(zeros(MOST_OPTIONS, "i4"), zeros(1, "i8"), links, zeros(LANES, "f4"), choice)


@inline
def add(evidence: Evidence, options: Options, query: Query, event: Event) -> None:
    latest, clock = trails.latest(evidence.trails, query), evidence.heat.clock[0].events
    for back in range(len(latest)):
        nearness = evidence.trails.weights[back]
        companions.add(evidence.companions, latest[back], event.item, back == 0, nearness, clock)
    trails.add(evidence.trails, event)
    heat.add(evidence.heat, event)
    visit = evidence.visits.values[event.user]
    if event.nth_of_session > 1 and len(latest):
        pause = _log_seconds(options, event.time - visit.time)
        evidence.usual_pause[0] += (pause - evidence.usual_pause[0]) / np.float32(256)
    visit.time, visit.nth_of_session = event.time, event.nth_of_session


@inline
def gather(evidence: Evidence, options: Options, query: Query) -> None:
    """List the user's options, and fill in the choice's context and signals."""
    count = 0
    for item in evidence.heat.shortlist[: evidence.heat.clock[0].listed]:
        _, count = _place(options, query, item, count)
    latest, weights = trails.latest(evidence.trails, query), evidence.trails.weights
    habit, total_weight = np.float32(0) * load(_DISTANCES, 0), np.float32(0)
    for back in range(len(latest)):
        weight = np.float32(weights[back] * weights[back])
        habit = habit + weight * _logarithms(heat.now(evidence.heat, latest[back]))
        total_weight += weight
    habit = habit / max(total_weight, np.float32(1))
    for back in range(len(latest)):
        count = _follow(evidence, options, query, latest[back], back, total_weight, count)
    _describe_options(evidence, options, query, count, habit)
    _describe_user(evidence, options, query, habit)


@inline
def find(options: Options, query: Query, item: int) -> int:
    """An item's place among the options, or -1."""
    place = query.context.scratch.work[item]
    return place if 0 <= place < options.size[0] and options.items[place] == item else -1


@inline
def _place(options: Options, query: Query, item: int, count: int) -> tuple[int, int]:
    """An item's place, and the number of options with it. What `work` held before does not matter."""
    places = query.context.scratch.work
    place = min(places[np.uint32(item)] & 0x7FFFFFFF, count)
    options.items[np.uint32(count)] = item
    place = place if options.items[np.uint32(place)] == item else count
    places[np.uint32(item)] = place
    return place, count + (place == count)


@inline
def _follow(
    evidence: Evidence, options: Options, query: Query, source: int, back: int, total: np.float32, count: int
) -> int:
    """Add the companions of one of the user's latest items to the options' links."""
    lanes, weight = options.lanes, np.float32(evidence.trails.weights[back])
    store(lanes, 0, heat.now(evidence.heat, source))
    lately, this_era, ever = lanes[LATELY], lanes[THIS_ERA], lanes[EVER]
    for lane in range(0, LANES, CHANNELS):
        lanes[lane], lanes[lane + 1], lanes[lane + 2], lanes[lane + 3] = lately, this_era, ever, ever
    reads = load(lanes, 0) + np.float32(2)
    if back:
        shares = np.float32(4) * weight * weight / total * load(_LANES_OF, _OF_RECENT) / reads
    else:
        shares = load(_LANES_OF, _OF_LAST) / reads
    shares = shares + weight / (np.float32(2) * total) * load(_LANES_OF, _OF_TRAIL) / root(reads)
    shares = (
        np.float32(64)
        * shares
        * companions.fading(evidence.companions, source, evidence.heat.clock[0].events)
    )

    rows = evidence.companions.rows
    span = rows.items.spans[source]
    for cell in range(span.start, span.start + span.length):
        place, count = _place(options, query, rows.items.values[np.uint64(cell)], count)
        store(options.links, place, load(options.links, place) + shares * tile(rows.cells, cell))
    if not query.context.hides_seen:
        place, count = _place(options, query, source, count)
        options.links[place].lanes[_HAD] += np.float32(64) * weight
    return count


@inline
def _describe_options(evidence: Evidence, options: Options, query: Query, count: int, habit: Vector) -> None:
    """Keep the options that may be recommended, and leave all links at 0."""
    facts, links, kept = query.context.facts, options.links, 0
    category = facts[query.last_item].category if query.last_item != NO_ITEM else NO_CATEGORY
    if category != NO_CATEGORY or not query.context.hides_seen:
        for place in range(count):
            item = options.items[place]
            links[place].lanes[_SAME_CATEGORY] = 15 * (
                category != NO_CATEGORY and facts[item].category == category
            )
            links[place].lanes[_HAD] += 7 * has_had(query, item)
    distances = np.float32(query.last_item != NO_ITEM) * load(_DISTANCES, 0)
    for place in range(count):
        item = options.items[place]
        own = _logarithms(heat.now(evidence.heat, item))
        personal = rough_log2(load(links, place) + np.float32(1)) + distances * larger(
            own - habit, habit - own
        )
        store(options.choice.signals, kept, np.float32(0.25) * join(own - load(_HEAT_SCALE, 1), personal))
        store(links, place, np.float32(0) * distances)
        options.items[np.uint32(kept)] = item
        query.context.scratch.work[np.uint32(item)] = kept
        kept += may_recommend(query, item)
    options.size[0] = kept


@inline
def _describe_user(evidence: Evidence, options: Options, query: Query, habit: Vector) -> None:
    context, lanes = options.choice.context, options.lanes
    context[:] = 0
    latest = trails.latest(evidence.trails, query)
    if len(latest):
        pause, seen, in_session = 0, len(latest), len(latest)  # for a guest
        if query.user >= 0:
            visit = evidence.visits.values[query.user]
            pause, seen, in_session = query.time - visit.time, query.seen_count, visit.nth_of_session
        # Just after an event, the next is still to come: expect it after the usual pause.
        context[7] = max(_log_seconds(options, pause), evidence.usual_pause[0]) / np.float32(2)
        context[8], context[9] = _log(options, seen), _log(options, in_session)
        store(lanes, 0, _logarithms(heat.now(evidence.heat, latest[0])))
        context[10], context[11] = lanes[LATELY], lanes[EVER]
        store(lanes, 0, habit)
        context[12], context[13], context[14] = lanes[EVER], lanes[AGE], lanes[LATELY]
        store(context, 0, np.float32(0.25) * (load(context, 0) - load(_CONTEXT_CENTRE, 0)))
        context[2 + (pause > MINUTE) + (pause > 30 * MINUTE) + (pause > DAY)] = 1
    context[0], context[1] = 1, len(latest) == 0


@inline
def _logarithms(lanes: Vector) -> Vector:
    return rough_log2(lanes * load(_HEAT_SCALE, 0) + np.float32(1))


@inline
def _log(options: Options, number: float) -> np.float32:
    options.lanes[0] = 1 + number
    store(options.lanes, 0, rough_log2(load(options.lanes, 0)))
    return options.lanes[0]


@inline
def _log_seconds(options: Options, milliseconds: int) -> np.float32:
    return _log(options, milliseconds / SECOND)
