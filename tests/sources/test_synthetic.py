import pyarrow as pa
import pytest

import streamjob
from streamjob.sources.synthetic import NewsStream


def generated(events, users=500, items=400, seed=0):
    return pa.concat_tables(NewsStream(users, items, 14, seed).chunks(events))


@pytest.mark.parametrize(("events", "users", "items"), [(1, 1, 1), (500, 3, 2), (1_000_001, 500, 400)])
def test_it_keeps_to_its_sizes_and_to_time_order(events, users, items):
    log = generated(events, users, items).to_pandas()
    assert len(log) == events
    assert log["time"].is_monotonic_increasing
    assert log["user"].between(0, users - 1).all()
    assert log["item"].between(0, items - 1).all()


def test_the_seed_decides_it():
    assert generated(100) == generated(100) != generated(100, seed=1)


def test_it_has_churn_and_transitions_to_find():
    models = ["popularity", "popularity:window=6h", "transitions"]
    ever, recent, transitions = streamjob.evaluate(generated(20_000), models).summary["dcg"].to_pylist()
    assert min(recent, transitions) > 2 * ever
