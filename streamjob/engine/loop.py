"""The test-then-train loop of one model. These are templates: `compiler.specialised` binds the hooks."""

from typing import Any, NamedTuple

import numpy as np

from streamjob.engine import lists, unseen
from streamjob.engine.bar import UNLISTED, bar_at, open_bar
from streamjob.engine.compiler import inline
from streamjob.engine.histories import NO_ITEM, Event
from streamjob.engine.model import Model
from streamjob.engine.prefetching import FAR, NEAR, ahead
from streamjob.engine.query import Context, Query, mark_seen, may_recommend
from streamjob.engine.state import Array
from streamjob.engine.successes import Successes

advance, learn, score, scan = Model.advance, Model.learn, Model.score, Model.scan
revise, expect = Model.revise, Model.expect


class RunState(NamedTuple):
    model: Any
    successes: Successes
    diverged: Array  # a model that has diverged learns nothing more, and its list is empty


class Sheet(NamedTuple):
    """What to measure in one batch, and where to write it: a row for each event."""

    top_k: int
    ranked: Array
    rank: Array
    recommended: Array  # a column for each slot; none where the session protocol is off
    success: Array
    first_success: Array

    @classmethod
    def empty(cls, top_k: int, ranked: Array, slots: int, models: int) -> "Sheet":
        """With a first axis for the models, which `of_model` takes off."""
        shape = (models, len(ranked))
        picks = np.full((*shape, slots), NO_ITEM, np.int32)
        return cls(
            top_k, ranked, np.zeros(shape, np.int32), picks, np.zeros(shape, "?"), np.zeros(shape, "?")
        )

    def of_model(self, model: int) -> "Sheet":
        return Sheet._make([self.top_k, self.ranked, *(column[model] for column in self[2:])])

    def part(self, rows: slice) -> "Sheet":
        return Sheet._make([self.top_k, *(column[rows] for column in self[1:])])


def test_then_train(state: RunState, context: Context, events: Array, sheet: Sheet) -> None:
    model, slots = state.model, sheet.recommended.shape[1]
    for row in range(len(events)):
        event, soon, later = events[row], ahead(events, row, NEAR), ahead(events, row, FAR)
        lists.expect(context.seen.lists, soon.user, later.user)
        expect(model, soon, later)
        before = _before(event, context)
        alive = not state.diverged[0] and advance(model, before)
        if alive:
            mark_seen(before)
            if sheet.ranked[row] and event.item < before.candidates and may_recommend(before, event.item):
                target = score(model, before, event.item)
                if target > UNLISTED:
                    better = scan(model, before, bar_at(before, event.item, target, sheet.top_k)).found
                    if better < sheet.top_k:
                        sheet.rank[row] = better + 1

        after = _after(event, context)
        if alive:
            mark_seen(after)
            alive = learn(model, after, event)
        state.diverged[0] = not alive

        if slots and event.owned and alive and unseen.patience(after):
            for slot in range(scan(model, after, open_bar(after, slots)).found):
                sheet.recommended[row, slot] = context.scratch.picks[slot].item


def pick_best(model: Any, query: Query, wanted: int, excluded: Array) -> int:
    """Leave the head of the user's list in the scratch's picks, and return its length."""
    mark_seen(query)
    bar, scratch = open_bar(query, wanted), query.context.scratch
    for item in excluded:
        scratch.offered[item] = scratch.cursor[0].round  # so an offer of it is taken for a second one
    return scan(model, query, bar).found


def revise_all(model: Any, query: Query, items: Array) -> None:
    for item in items:
        revise(model, query, item + 0)


@inline
def _before(event: Event, context: Context) -> Query:
    return _query(event, event.previous, event.seen_before, event.candidates_before, NO_ITEM, context)


@inline
def _after(event: Event, context: Context) -> Query:
    seen_count = event.seen_before + (not event.repeat)
    candidates = max(event.candidates_before, event.item + 1)
    return _query(event, event.item, seen_count, candidates, event.item, context)


@inline
def _query(event: Event, last: int, seen: int, candidates: int, reading: int, context: Context) -> Query:
    # Adding 0 widens to 64 bits. With two kinds of query, each hook would be compiled twice.
    return Query(event.user + 0, last + 0, event.time, seen + 0, candidates + 0, reading + 0, context)
