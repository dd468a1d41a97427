"""The checks that every model passes. A new file in streamjob/models is found and checked."""

import io
import json
import os
import random

import numpy as np
import pytest

import streamjob
from streamjob.events import AT_ONCE, NEVER
from streamjob.models import model_names
from tests.helpers import (
    CATEGORIES,
    batch_of,
    column,
    command,
    event,
    items_of,
    new_engine,
    random_events,
    rows_of,
    run,
    with_metadata,
    without_costs,
)
from tests.reference import protocols

# Parameters that take other paths through a model's kernels.
VARIANTS = [
    "popularity:window=20m",
    "popularity:half_life=10m",
    "transitions:half_life=1h",
    "circular-buffer:size=7",
    "mf:factors=20,negatives=3,regularization=0.01",
    "random:window=1h",
    "content:window=1h",
    "minhash:half_life=1m",
    "knn:refresh=0,direction=both,neighbors=4,gamma=1",
    "mf-sampling:batch_until=3d,period=6h,pool=50",
]
# The stream is too short for these models' default periods.
SHORTER = {
    "mf-batch": ":period=6h,iterations=2",
    "mf-batch-online": ":period=6h,iterations=2",
    "knn": ":refresh=1h",
}
SPECS = [name + SHORTER.get(name, "") for name in model_names()] + VARIANTS
EVENTS = random_events(1500)

every_model = pytest.mark.parametrize("spec", SPECS)


@every_model
def test_it_recommends_something_useful(spec):
    # Or the checks below would hold for want of anything to compare.
    rows = run(spec, EVENTS)
    assert len(set(column(rows, "rank"))) > 3
    assert any(column(rows, "success"))


@every_model
@pytest.mark.parametrize("batch_size", [1, 7, 400])
def test_batch_boundaries_change_nothing(spec, batch_size):
    assert run(spec, EVENTS, batch_size, slots=2) == run(spec, EVENTS, slots=2)


@every_model
def test_nor_do_they_as_item_metadata_changes(spec):
    mixed = with_metadata(EVENTS)
    assert run(spec, mixed, 1) == run(spec, mixed) != run(spec, EVENTS)


@every_model
def test_a_withdrawn_item_is_not_served_until_it_is_brought_back(spec):
    engine, settings = new_engine(spec, repeats="score")
    rows_of(engine, settings, EVENTS)
    user = next(each["user"] for each in EVENTS[::-1] if len(engine.recommend(0, each["user"], 5)) > 1)
    served = engine.recommend(0, user, 100)
    engine.update_items(items_of([{"item": served[0][0], "withdrawn": AT_ONCE}]))
    assert engine.recommend(0, user, 100) == served[1:]
    engine.update_items(items_of([{"item": served[0][0], "withdrawn": NEVER}]))
    assert engine.recommend(0, user, 100) == served


@every_model
def test_threads_and_other_models_change_nothing(spec):
    others = [other for other in SPECS if other != spec]
    assert run([*others, spec], EVENTS, 500, threads=4) == run(spec, EVENTS)


@every_model
def test_each_protocol_alone_gives_what_both_give(spec):
    both = run(spec, EVENTS)
    assert column(run(spec, EVENTS, protocol="ranking"), "rank") == column(both, "rank")
    assert column(run(spec, EVENTS, protocol="session"), "recommended") == column(both, "recommended")


@every_model
@pytest.mark.parametrize("repeats", ["skip", "drop"])
def test_shards_share_out_the_same_outcomes(spec, repeats):
    shards = [run(spec, EVENTS, 300, shard=(number, 3), repeats=repeats) for number in range(3)]
    assert all(shards)
    merged = sorted((row for shard in shards for row in shard), key=lambda row: row["position"])
    assert merged == run(spec, EVENTS, repeats=repeats)


@every_model
def test_later_events_change_no_earlier_outcome(spec):
    rng = random.Random(1)
    edited = EVENTS[:700] + [dict(later, item=f"i{rng.randrange(90)}") for later in EVENTS[700:]]
    assert run(spec, edited)[:700] == run(spec, EVENTS)[:700]


@every_model
def test_a_rank_does_not_depend_on_which_item_is_the_target(spec):
    past = [event("ann", "i0"), *EVENTS[:300], event("ann", "i0", EVENTS[300]["time"])]
    targets = sorted({earlier["item"] for earlier in past})
    ranks = [run(spec, [*past, dict(past[-1], item=target)])[-1]["rank"] for target in targets]
    listed = sorted(rank for rank in ranks if rank)
    assert listed == list(range(1, len(listed) + 1))
    assert listed


@every_model
@pytest.mark.parametrize("repeats", ["skip", "score"])
def test_the_rank_measured_is_the_place_in_the_list_served(spec, repeats):
    # A list is served as of the last event, so those that are compared come at its time.
    past = EVENTS[:300]
    events = [dict(each, time=past[-1]["time"]) for each in EVENTS[300:600]]
    recommender = streamjob.Recommender(spec, repeats=repeats)
    recommender.learn(past, items=CATEGORIES)
    rows = run(spec, past + events, top_k=10, repeats=repeats)[300:]
    assert any(column(rows, "rank"))
    for each, row in zip(events, rows, strict=True):
        served = [item for item, _ in recommender.recommend(each["user"], 10)]
        assert row["rank"] == (served.index(each["item"]) + 1 if each["item"] in served else None)
        assert len(set(served)) == len(served)
        recommender.learn([each])


@every_model
def test_recommending_changes_no_state(spec):
    engine, settings = new_engine(spec)
    rows = rows_of(engine, settings, EVENTS[:700])
    before = {name: array.tobytes() for name, array in engine.arrays().items()}
    for user in ["u1", "u2", "nobody"]:
        engine.recommend(0, user, 5)
    assert {name: array.tobytes() for name, array in engine.arrays().items()} == before
    assert rows + rows_of(engine, settings, EVENTS[700:]) == run(spec, EVENTS)


@every_model
def test_the_named_arrays_are_the_whole_state(spec):
    engine, settings = new_engine(spec)
    mixed = with_metadata(EVENTS)
    rows = rows_of(engine, settings, mixed[:700])
    saved = io.BytesIO()
    np.savez(saved, allow_pickle=False, **engine.arrays())
    saved.seek(0)
    successor, _ = new_engine(spec)
    successor.restore(np.load(saved))
    assert rows + rows_of(successor, settings, mixed[700:]) == run(spec, mixed)


@every_model
def test_every_event_is_an_outcome_or_a_dropped_repeat(spec):
    outcomes = new_engine(spec, repeats="drop")[0].process(batch_of(EVENTS))
    assert len(outcomes) == len({(each["user"], each["item"]) for each in EVENTS})
    assert len(outcomes) + outcomes.dropped == len(EVENTS)


@every_model
def test_seen_items_and_the_item_being_read_are_never_recommended(spec):
    seen = set()
    for row in run(spec, EVENTS):
        seen.add((row["user"], row["item"]))
        assert (row["user"], row["recommended"]) not in seen
    assert all(row["recommended"] != row["item"] for row in run(spec, EVENTS, repeats="score"))


@every_model
@pytest.mark.parametrize("batch_size", [1, 64, 1000])
def test_items_that_occur_once_are_never_hit(spec, batch_size):
    events = [dict(each, item=f"once{index}") for index, each in enumerate(EVENTS[:500])]
    assert protocols.figures(run(spec, events, batch_size))["hit_rate"] == 0


@every_model
def test_a_user_who_has_had_every_item_gets_no_list(spec):
    rows = run(spec, [event("ann", f"i{index % 600}") for index in range(1300)])
    assert column(rows, "ranked") == [True] * 600 + [False] * 700
    assert set(column(rows, "recommended")) == {None}


@every_model
def test_the_figures_follow_from_the_outcomes(spec):
    result = streamjob.evaluate(EVENTS, [spec], items=CATEGORIES, top_k=5, window="6h")
    rows = result.outcomes.to_pylist()
    for window in [*result.windows.to_pylist(), *result.summary.to_pylist()]:
        span = [window[name] for name in ("window_start", "window_end") if name in window]
        expected = protocols.figures(rows, *span)
        assert {name: window[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_another_process_with_another_hash_seed_gives_the_same_figures(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(
        "time,user,item,session\n" + "".join("{time},{user},{item},{session}\n".format(**e) for e in EVENTS)
    )
    items = tmp_path / "items.csv"
    items.write_text("item,category\n" + "".join("{item},{category}\n".format(**each) for each in CATEGORIES))
    expected = without_costs(streamjob.evaluate(EVENTS, SPECS, items=CATEGORIES).as_dict())
    for hash_seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        printed = command(
            "evaluate", log, "--json", "--items", items, *(f"-m{spec}" for spec in SPECS), env=environment
        ).stdout
        assert without_costs(json.loads(printed)) == expected
