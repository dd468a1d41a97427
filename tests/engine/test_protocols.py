"""Cases worked by hand."""

import math

import pytest

import streamjob
from tests.helpers import MINUTE, START, column, event, run, stream

DAY = 1440 * MINUTE


@pytest.mark.parametrize(("top_k", "dcg"), [(3, 1 / math.log2(4)), (2, 0)])
def test_the_target_at_rank_k_counts_and_the_next_does_not(top_k, dcg):
    events = [*stream("u1:a u2:a u3:a u4:b u5:b u6:c"), event("u7", "c", START + 2 * DAY)]
    last = streamjob.evaluate(events, ["popularity"], top_k=top_k).windows.to_pylist()[-1]
    assert (last["ranked"], last["dcg"]) == (1, dcg)


def test_a_repeat_is_learned_from_but_not_ranked():
    events = stream("ann:a ann:b ann:a ann:a")
    assert column(run("transitions", events), "ranked") == [True, True, False, False]
    recommender = streamjob.Recommender("transitions", repeats="score")
    recommender.learn(events + stream("bob:b"))
    assert dict(recommender.recommend("ann")) == {"a": 1, "b": 1}
    assert dict(recommender.recommend("bob")) == {"a": 1}


def test_dropping_repeats_equals_a_log_without_them():
    events = stream("ann:a ann:a bob:a ann:b ann:a bob:b cy:b")
    assert run("mf", events, repeats="drop") == run("mf", [events[index] for index in (0, 2, 3, 5, 6)])


def test_a_window_includes_its_oldest_instant():
    def rank_after(pause):
        return run("popularity:window=1m", [event("ann", "a"), event("bob", "a", START + pause)])[1]["rank"]

    assert (rank_after(MINUTE), rank_after(MINUTE + 1)) == (1, None)


def test_where_sessions_end():
    def starts(*steps):
        return column(
            run("popularity", [event("ann", "a", START + time, name) for time, name in steps]), "new_session"
        )

    assert starts((0, ""), (30 * MINUTE, ""), (60 * MINUTE + 1, "")) == [True, False, True]
    assert starts((0, "s"), (DAY, "s"), (2 * DAY + 1, "s")) == [True, False, True]
    assert starts((0, "s"), (1, "t"), (2, "s")) == [True, True, True]


def test_a_success_counts_in_the_window_where_its_session_started():
    midnight = START // DAY * DAY + DAY
    events = [
        event("ann", "a", midnight - 3),
        event("bob", "b", midnight - 2),  # bob is recommended a
        event("bob", "c", midnight + 1),
        event("bob", "a", midnight + 2),
        event("bob", "a", midnight + 3),  # a repeat can be a success
    ]
    first, second = streamjob.evaluate(events, ["popularity"]).windows.to_pylist()
    assert [first[name] for name in ("sessions", "successes", "successful_sessions", "r_y", "r_s")] == [
        2,
        2,
        1,
        1,
        0.5,
    ]
    assert (second["events"], second["sessions"], second["r_y"]) == (3, 0, None)


def test_figures_of_a_protocol_that_did_not_run_are_null():
    def nulls(protocol):
        (row,) = streamjob.evaluate(
            stream("ann:a bob:a"), ["popularity"], protocol=protocol
        ).summary.to_pylist()
        return [name for name in ("dcg", "mrr", "hit_rate", "r_y", "r_s") if row[name] is None]

    assert (nulls("ranking"), nulls("session"), nulls("both")) == (
        ["r_y", "r_s"],
        ["dcg", "mrr", "hit_rate"],
        [],
    )


def test_ids_are_text():
    ids = ["007", "7", "NA", "a/b", "é", "9223372036854775808"]
    rows = run("circular-buffer", [event(name, name) for name in ids])
    assert column(rows, "recommended") == [None, *ids[:-1]]
    assert all(column(rows, "new_session"))


def test_a_recommender_counts_an_old_event_at_its_clock():
    recommender = streamjob.Recommender("popularity:window=1h")
    recommender.learn([event("ann", "new", START + DAY)])
    recommender.learn([event("bob", "old", START)])
    recommender.learn([event("cy", "new", START + DAY + MINUTE)])
    assert recommender.recommend("dee") == [("new", 2), ("old", 1)]
