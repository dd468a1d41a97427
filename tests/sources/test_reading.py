import random
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamjob import UserError
from streamjob.sources.log import Reading, read_log
from tests.helpers import START, column, event, random_events

EVENTS = [event("ann", "a", START), event("bob", "007", START + 1000), event("ann", "7", START + 3_600_000)]
CLEAN = "user,item,time\nann,a,1700000000\nbob,007,1700000001\nann,7,1700003600\n"


def read(source, seed=0, **options):
    return read_log(source, Reading(**options), seed).events.to_pylist()


@pytest.fixture
def saved(tmp_path):
    def save(text, name="log.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("ann", '"ann"'),
        CLEAN.replace("user,item,time", "User ID,movieId,TS"),
        CLEAN.replace("bob", "\n,,\nbob"),
        CLEAN.replace("bob", "  \nbob"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\r"),
        "sep=;\r\n\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        "\ufeff\n\n" + CLEAN,
        "\ufeff" + CLEAN,
        "Clicks in November\n\n" + CLEAN,
        "Clicks in November,,\n,,\n" + CLEAN,
    ],
)
def test_files_as_people_save_them(saved, text):
    assert read(saved(text)) == EVENTS


@pytest.mark.parametrize("name", ["log.csv.gz", "log.csv.zst"])
def test_compressed_files(tmp_path, name):
    with pa.output_stream(tmp_path / name) as file:
        file.write(CLEAN.encode())
    assert read(tmp_path / name) == EVENTS


def test_a_name_with_pattern_characters_means_that_file(saved):
    saved("user,item\nx,y\n", "log1.csv")
    assert read(saved(CLEAN, "log[1].csv")) == EVENTS


def test_ids_stay_intact(saved):
    ids = ["007", "7", "NA", "a/b", "é", "9223372036854775808", "#1", "'x", "NULL", "=1+1"]
    assert column(read(saved("user,item\n" + "".join(f"{name},{name}\n" for name in ids))), "user") == ids


def moment(time):
    return datetime.fromtimestamp(time / 1000, UTC)


@pytest.mark.parametrize(
    "spell",
    [
        lambda time: time,
        lambda time: time * 1000,
        lambda time: time * 1_000_000,
        lambda time: time / 1000,
        lambda time: moment(time).isoformat(),
        lambda time: moment(time).astimezone(timezone(timedelta(hours=-3))).isoformat(),
        lambda time: moment(time).strftime("%Y-%m-%d %H:%M:%S"),
        lambda time: moment(time).strftime("%d/%m/%Y %H:%M:%S"),
        lambda time: moment(time).strftime("%m/%d/%Y %I:%M:%S %p"),
        lambda time: moment(time).strftime("%Y%m%d%H%M%S"),
    ],
)
def test_spellings_of_time(saved, spell):
    rows = "".join(f"{each['user']},{each['item']},{spell(each['time'])}\n" for each in EVENTS)
    assert read(saved("user,item,time\n" + rows)) == EVENTS


def test_fractions_of_a_second(saved):
    log = saved("user,item,time\nu,c,1700000002.001\nu,a,1700000001\nu,b,1700000002\n")
    assert column(read(log), "time") == [START + 1000, START + 2000, START + 2001]


def test_an_ambiguous_date_needs_its_format(saved):
    log = saved("user,item,time\nu,a,03/04/2024\n")
    with pytest.raises(UserError, match=r"could be .* --time-format"):
        read(log)
    assert moment(read(log, time_format="%d/%m/%Y")[0]["time"]).month == 4


def test_spreadsheet_days_need_their_format(saved):
    log = saved("user,item,time\nu,a,45292.5\n")
    with pytest.raises(UserError, match="--time-format spreadsheet"):
        read(log)
    assert moment(read(log, time_format="spreadsheet")[0]["time"]) == datetime(2024, 1, 1, 12, tzinfo=UTC)


def test_whole_numbers_saved_as_floats_are_the_same_ids(saved):
    assert read(saved("user,item\n1.0,1.0\n2.0,1.5\n")) == [event("1", "1.0", 0), event("2", "1.5", 0)]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, list])
def test_frames(kind):
    assert read(kind(EVENTS)) == EVENTS


def test_one_event():
    assert read({"user": "ab", "item": "cd"}) == [event("ab", "cd", 0)]


def test_typed_columns(tmp_path):
    frame = pd.DataFrame(
        {
            "user": pd.Categorical(["ann", "bob"]),
            "item": [7, 8],
            "time": pd.to_datetime([START, START + 1], unit="ms", utc=True).tz_convert("Asia/Tokyo"),
            "session": [1, None],
            "other": [object(), 3],
        },
        index=[5, 2],
    )
    expected = [event("ann", "7", START, "1"), event("bob", "8", START + 1)]
    assert read(frame) == expected
    pq.write_table(pa.table(frame.drop(columns="other")), tmp_path / "log.parquet")
    assert read(tmp_path / "log.parquet") == expected


def test_the_order_of_rows_and_files_does_not_matter(saved):
    events = random_events(400)
    lines = ["{time},{user},{item},{session}\n".format(**each) for each in events]
    random.Random(0).shuffle(lines)
    parts = {"a.csv": lines[:150], "b.csv": [], "c.csv": lines[150:]}
    files = [saved("time,user,item,session\n" + "".join(part), name) for name, part in parts.items()]
    assert read(files) == read(files[::-1]) == read(events)
    assert read(events, seed=1) != read(events) != read(events, ties="file") == events


def test_columns_can_be_named_and_sessions_stand_in_for_users(saved):
    log = saved("visit,page,when\ns1,a,1700000000\n")
    assert read(log, session="visit", item="page", time="when") == [event("s1", "a", START, "s1")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("who,item\nann,a\n", "no user column.*--user"),
        ("user,user_id,item\n1,2,3\n", "could be the user"),
        (CLEAN + ",a,1700000000\n", "line 5: the user is empty"),
        (CLEAN + "ann,a,\n", "line 5: the time is empty"),
        (CLEAN + "ann,a,soon\n", "line 5: the time 'soon'"),
        (CLEAN + "ann,a,1700000000000\n", "units seem mixed"),
        (CLEAN + "ann,a,1.7E+09\n", "lost digits"),
        (CLEAN + "ann,a,1700000000,extra\n", "line 5: Expected Number of Columns"),
        pytest.param("user,item\n" + "ann,a\n" * 30_000 + "ann,a,b\n", "line 30002", id="a late long row"),
        (CLEAN + "ann,a\n", "line 5"),
        ('user,item,title\nann,a,"open\nbob,b,fine\n', "line 2: .*quote"),
        pytest.param(b"user,item\n" + b"ann,a\n" * 30_000 + b"ann,\xe9\n", "UTF-8", id="a late bad byte"),
        (CLEAN + "x" * 1025 + ",a,1700000000\n", "over 1024 bytes"),
        ("user,item,time\nann,a,2024-02-30\n", "'2024-02-30'"),
        ("user,item,time\nann,a,03-04-24\n", "--time-format"),
        ("user,item,time\nann,a,\x1b[31m\n", r"'\\x1b\[31m'"),
        (CLEAN.replace("ann", "é").encode("latin-1"), "UTF-8"),
        (bytes(range(256)) * 10, "log.csv"),
    ],
)
def test_bad_input_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(UserError, match=message):
        read(saved(text))


def test_a_file_is_not_counted_twice(saved):
    with pytest.raises(UserError, match="twice"):
        read([saved(CLEAN), saved(CLEAN)])
