import json
import random

import numpy as np
import pytest

import streamjob
from tests.helpers import START, batch_of, column, event, new_engine, random_events, run, stream


def factors(engine, side):
    return engine.arrays()[f"model0.model.{side}.rows"]["lanes"]


def test_a_positive_and_a_negative_step_worked_by_hand():
    engine, _ = new_engine("mf:factors=2,learning_rate=0.5,negatives=1,regularization=0.2")
    engine.process(batch_of(stream("ann:a bob:b")))
    factors(engine, "users")[0, :2] = [1, 2]
    factors(engine, "items")[:2, :2] = [[0.5, 0.25], [1, -1]]
    engine.process(batch_of([event("ann", "a", START + 5000)]))
    # a: e = 1 - 1 = 0, so both rows only shrink, by 0.5 * 0.2. Then b: e = 0 - (0.9 - 1.8) = 0.9.
    assert factors(engine, "items")[0, :2] == pytest.approx([0.45, 0.225])
    assert factors(engine, "items")[1, :2] == pytest.approx([0.9 + 0.45 * 0.9, -0.9 + 0.45 * 1.8])
    assert factors(engine, "users")[0, :2] == pytest.approx([0.81 + 0.45, 1.62 - 0.45])


def test_factors_start_uniform_within_a_hundredth():
    engine, _ = new_engine("mf:learning_rate=1e-9")
    engine.process(batch_of([event(f"u{index}", f"i{index}") for index in range(500)]))
    for side in ("users", "items"):
        rows = factors(engine, side)[:500]
        assert np.quantile(rows[:, :10], [0, 0.25, 0.5, 1]) == pytest.approx(
            [-0.01, -0.005, 0, 0.01], abs=5e-4
        )
        assert not rows[:, 10:].any()


def test_it_learns_a_planted_pattern():
    rng = random.Random(0)
    users = [rng.randrange(200) for _ in range(6000)]
    events = [event(f"u{user}", f"group{user % 4}-{rng.randrange(50)}") for user in users]
    rows = run("mf:negatives=5", events)[-1000:]
    in_group = [row["recommended"].startswith(f"group{int(row['user'][1:]) % 4}") for row in rows]
    assert sum(in_group) > 900  # a quarter by chance


def test_a_user_who_has_had_every_item_takes_no_negative_step():
    events = stream("ann:a ann:b ann:c ann:a ann:b")
    engines = [new_engine(f"mf:negatives={count}")[0] for count in (0, 99)]
    for engine in engines:
        engine.process(batch_of(events))
    assert np.array_equal(*(factors(engine, "items") for engine in engines))


def test_pruning_skips_no_item_that_belongs_on_the_list():
    engine, _ = new_engine("mf", repeats="score")
    events = random_events(20_000, users=300, items=3000)
    engine.process(batch_of(events))
    users, items = (list(dict.fromkeys(column(events, name))) for name in ("user", "item"))
    for number, user in enumerate(users[:50]):
        scores = factors(engine, "items")[: len(items)].astype(float) @ factors(engine, "users")[number]
        served = [score for _, score in engine.recommend(0, user, 30)]
        assert served == pytest.approx(sorted(scores, reverse=True)[:30], abs=1e-6)


def test_divergence_is_flagged_and_harms_no_other_model():
    events = random_events(500)
    result = streamjob.evaluate(events, ["mf:learning_rate=1e6", "mf"])
    assert result.summary["diverged"].to_pylist() == [True, False]
    assert result.as_dict()["models"][1] == streamjob.evaluate(events, ["mf"]).as_dict()["models"][0]
    assert result.outcomes["recommended"][20:500].null_count == 480
    json.dumps([result.as_dict(), result.windows.to_pylist()], allow_nan=False)
