import random
import subprocess
import sys
from itertools import groupby

import pyarrow as pa

from streamjob.engine.engine import Engine
from streamjob.engine.stream import Shard
from streamjob.events import AT_ONCE, EVENTS, ITEMS, NEVER
from streamjob.metrics.rows import outcome_rows
from streamjob.models import parse_model
from streamjob.settings import Settings

START = 1_700_000_000_000
MINUTE = 60_000
CATEGORIES = [{"item": f"i{number}", "category": f"c{number % 3}"} for number in range(40)]
COMMAND = [sys.executable, "-m", "streamjob"]


def event(user, item, time=START, session=""):
    return {"time": time, "user": user, "item": item, "session": session}


def stream(text):
    """'ann:a bob:b' is two events, a second apart."""
    return [event(*pair.split(":"), START + 1000 * index) for index, pair in enumerate(text.split())]


def random_events(count, seed=0, users=25, items=40):
    """Many repeats, equal times and pauses, in sessions with and without ids."""
    rng, time, events, user = random.Random(seed), START, [], 0
    for index in range(count):
        time += rng.choices([0, 1000, MINUTE, 10 * MINUTE, 1500 * MINUTE], [60, 50, 50, 20, 1])[0]
        user = user if rng.random() < 0.5 else rng.randrange(users)
        item = int(rng.random() ** 2 * (3 + items * index / count))
        events.append(event(f"u{user}", f"i{item}", time, rng.choice("sssst") if user % 2 else ""))
    return events


def with_metadata(events, seed=0):
    """Item records, which have no user, among the events: some early, some late, some of unread items."""
    rng, mixed = random.Random(seed), []
    for each in events:
        while rng.random() < 0.1:
            near = each["time"] + rng.randrange(-30, 60) * MINUTE
            facts = {
                "category": rng.choice(["x", "y", "z", None]),
                "published": rng.choice([near, None]),
                "withdrawn": rng.choice([AT_ONCE, NEVER, NEVER, near, None, None, None]),
            }
            mixed.append({"item": f"i{rng.randrange(60)}", **facts})
        mixed.append(each)
    return mixed


def items_of(records):
    return pa.Table.from_pylist(records, ITEMS)


def batch_of(events):
    return pa.RecordBatch.from_pylist(events, EVENTS)


def new_engine(specs, threads=1, shard=(0, 1), **options):
    settings = Settings.load(models=specs, **options)
    engine = Engine(settings, [parse_model(spec) for spec in settings.models], threads, Shard(*shard))
    engine.update_items(items_of(CATEGORIES))
    return engine, settings


def rows_of(engine, settings, events, batch_size=10**6):
    """The last model's outcomes."""
    rows = []
    for start in range(0, len(events), batch_size):
        for are_events, group in groupby(events[start : start + batch_size], lambda each: "user" in each):
            if are_events:
                outcomes = engine.process(batch_of(list(group)))
                rows += outcome_rows(outcomes, len(settings.models) - 1, settings).to_pylist()
            else:
                engine.update_items(items_of(list(group)))
    return rows


def run(specs, events, batch_size=10**6, **options):
    return rows_of(*new_engine(specs, **options), events, batch_size)


def without_costs(summary):
    """A summary without the two figures that differ from run to run."""
    models = [{key: row[key] for key in row.keys() - {"seconds", "state_bytes"}} for row in summary["models"]]
    return summary | {"models": models}


def column(rows, name):
    return [row[name] for row in rows]


def command(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
