import csv
import gzip
import io
import json
import logging
import random
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamjob import UserError
from streamjob.sources.log import Reading, read_log
from tests.helpers import START, column, event, random_events
from tests.sources.samples import CLEAN, EVENTS, as_csv, read

JSON = "".join(json.dumps(each) + "\n" for each in EVENTS)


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
        'The "user item" report\nExported;today\n' + CLEAN,
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "::"),
        CLEAN.replace(",", " "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n", 1),
        CLEAN.replace("\n", ",\n").replace("time,", 'time,"two\nlines"'),
        CLEAN.replace("bob", "user,item,time\nbob"),
        JSON,
        "\ufeff" + JSON.replace("\n", "\r\n \r\n").replace("user", "User ID"),
        "// clicks\n" + JSON,
        JSON.replace('"user": "ann"', '"user": {"id": "ann", "age": 3}').replace('"bob"', '{"id": "bob"}'),
        json.dumps(EVENTS, indent=2),
    ],
)
def test_files_as_people_save_them(saved, text):
    assert read(saved(text)) == EVENTS


@pytest.mark.parametrize("name", ["log.csv.gz", "log.csv.zst", "log.csv.bz2"])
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


INDIA = timezone(timedelta(hours=5.5))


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
        lambda time: f"{time // 1000:,}",
        lambda time: f"{time // 1000},0",
        *(
            lambda time, pattern=pattern: moment(time).strftime(pattern)
            for pattern in (
                *("%Y%m%d%H%M%S", "%Y%m%dT%H%M%SZ", "%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d %I:%M:%S %p"),
                *(
                    "%m/%d/%y %H:%M:%S",
                    "%d.%m.%Y, %H:%M:%S",
                    "%B %d, %Y %I:%M:%S\u202f%p",
                    "%d-%b-%y %H:%M:%S",
                ),
                *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"),
            )
        ),
        *(
            lambda time, pattern=pattern: moment(time).astimezone(INDIA).strftime(pattern)
            for pattern in ("%Y-%m-%d %H:%M:%S %z", "%d/%b/%Y:%H:%M:%S %z", "%a %b %d %H:%M:%S %z %Y")
        ),
    ],
)
def test_spellings_of_time(saved, spell):
    rows = "".join(f"{each['user']};{each['item']};{spell(each['time'])}\n" for each in EVENTS)
    assert read(saved("user;item;time\n" + rows)) == EVENTS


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


def test_times_that_a_frame_has_rounded_are_refused():
    with pytest.raises(UserError, match=r"row 1: .* float32"):
        read(pd.DataFrame(EVENTS).astype({"time": "float32"}))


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
    lines = random.Random(0).sample(events, len(events))
    parts = {"a.csv": lines[:150], "b.csv": [], "c.csv": lines[150:]}
    files = [saved(as_csv(part), name) for name, part in parts.items()]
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
        (CLEAN + "ann,a,1700000000,extra\n", "line 5: the row should have 3 cells, and has 4"),
        pytest.param("user,item\n" + "ann,a\n" * 30_000 + "ann,a,b\n", "line 30002", id="a late long row"),
        (CLEAN + "ann,a\n", "line 5"),
        ('user,item,title\nann,a,"open\nbob,b,fine\n', "line 2: .*quote"),
        pytest.param(b"user,item\n" + b"ann,a\n" * 30_000 + b"ann,\xe9\n", "UTF-8", id="a late bad byte"),
        (CLEAN + "x" * 1025 + ",a,1700000000\n", "over 1024 bytes"),
        ("user,item,time\nann,a,2024-02-30\n", "'2024-02-30'"),
        ("user,item,time\nann,a,03-04-24\n", "--time-format"),
        ("user,item,time\nann,a,\x1b[31m\n", r"'\\x1b\[31m'"),
        (CLEAN.replace("ann", "é").encode("latin-1"), "UTF-8"),
        (bytes(range(256)) * 10, "log.csv: .*binary"),
        (bytes(range(128)) * 10, "log.csv: .*binary"),
        (CLEAN.encode("utf-16"), "--encoding"),
        pytest.param(CLEAN + "x" * 5_000_000, "line 5 has 2,000,000", id="an endless line"),
        (CLEAN + "ann,a,17000", "line 5: the time '17000' is unlike the others"),
        ("who,what,kind,thing\n1,2,customer,product\n1,3,customer,product\n", "no user column among 'who'"),
        ("usr,item\nann,a\n", "Did you mean --user 'usr'"),
        ("1,2,5,1700000000\n", "by number if there is no header"),
        (CLEAN + "ann,1.23457E+15,1700000000\n", "line 5: the item .* lost digits"),
        (CLEAN + "ann,a," + "9" * 30 + "\n", "line 5: the time '999"),
        ("user,item,time\nann,a,infinity\n", "line 2"),
        ("user,item,time\nann,a,2024-06-01 12:00 BST\n", "line 2"),
        ("user,item,time\nann,a,31/04/2024 10:00 +0100\n", "line 2"),
        ("user,item,time\nann,a,25/03/2024\nann,a,26/03/2024\nann,a,03/27/2024\n", "line 4"),
        ('Title\n\nuser,item,note\nann,a,"x\n\ny"\n\n,,\n  \nbob,,z\n', "line 10: the item is empty"),
        ('Title\n\nuser,item,note\nann,a,"x\n\ny"\n\n,,\n  \nbob,b\n', "line 10: the row should"),
        ("user,item\nann,\nbob,b,c\n", "line 2: the item is empty"),
        (JSON + '\n{"user": "ann"\n', "line 5: this is not one whole JSON object"),
        (JSON + '{"user": "ann", "item": [1, 2], "time": 1700000000000}\n', "line 4: the item is empty"),
        ('{\n  "user": "ann",\n  "item": "a"\n}\n', "one event on each line"),
    ],
)
def test_bad_input_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(UserError, match=message):
        read(saved(text))


def test_a_file_is_not_counted_twice(saved):
    with pytest.raises(UserError, match="twice"):
        read([saved(CLEAN), saved(CLEAN)])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_other_encodings(saved, encoding):
    assert read(saved("user,item\né,€\n".encode(encoding)), encoding=encoding) == [event("é", "€", 0)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "unknown --encoding"),
        ({"format": "movielense"}, "Did you mean 'movielens'"),
        ({"time_format": "minutes"}, "is not s, ms"),
        ({"time_format": "%Q'"}, "bad --time-format"),
        ({"min_item_count": "3"}, "whole number"),
        ({"publisher": 3}, "Unknown publisher"),
        ({"by_category": True}, "needs --items"),
        ({"user": 4}, "Unknown column"),
    ],
)
def test_bad_options(saved, options, message):
    with pytest.raises(UserError, match=message):
        read(saved(CLEAN), **options)


@pytest.mark.parametrize("separator", [",", "\t", " ", "::"])
@pytest.mark.parametrize("start", [0, len("user,item,time\n")])
def test_columns_by_number_with_and_without_a_header(saved, separator, start):
    assert read(saved(CLEAN[start:].replace(",", separator)), user=1, item="2", time=3) == EVENTS


def test_a_title_above_rows_without_a_header(saved):
    assert read(saved(CLEAN.replace("user,item,time", "Clicks\n")), user=1, item=2, time=3) == EVENTS


def test_a_frame_with_numbers_for_names():
    assert read(pd.DataFrame([["ann", "a", START]]), user=0, item=1, time=2) == EVENTS[:1]


def test_json_keeps_ids_and_finds_a_key_that_comes_late(saved, small_batches):
    text = '{"user": 9223372036854775808, "item": " é"}\n' * 100 + '{"user": 1, "item": 2, "session": 3}'
    assert read(saved(text))[99:] == [event("9223372036854775808", " é", 0), event("1", "2", 0, "3")]


def test_names_of_columns_and_files_are_not_sql(saved):
    name = "'; drop \"/~ $1"
    assert read(saved(json.dumps({name: "a", "user": "u"}), "it's *.json"), item=name) == [event("u", "a", 0)]
    assert read(saved(f"user\t{name}\nu\ta\n", "a=b/?.tsv"), item=name) == [event("u", "a", 0)]


def test_the_date_and_the_time_of_day_in_two_columns(saved):
    assert read(saved("Date,Time,User,Item\n14/11/2023,22:13:20,ann,a\n")) == EVENTS[:1]


def test_a_column_that_may_be_the_time_is_pointed_out(saved):
    log = read_log(saved("user,item,timestmp\nann,a,1\n"), Reading(), 0)
    assert "no time column, so in row order. Did you mean --time 'timestmp'?" in log.describe()


@pytest.mark.parametrize(("late", "month"), [("25/04/2024", 4), ("04/25/2024", 3)])
def test_a_late_row_or_another_file_settles_the_order_of_day_and_month(saved, small_batches, late, month):
    early, last = "user,item,time\n" + "u,a,03/04/2024\n" * 200, f"u,b,{late}\n"
    expected = [datetime(2024, month, 7 - month, tzinfo=UTC)] * 200 + [datetime(2024, 4, 25, tzinfo=UTC)]
    for files in ([saved(early + last)], [saved(early, "a.csv"), saved("user,item,time\n" + last, "b.csv")]):
        assert [moment(time) for time in column(read(files), "time")] == expected


def test_bad_rows_are_counted_and_skipped(saved, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("streamjob"), "propagate", True)
    bad = ",a,1700000000\nann,,1700000000\nann,a,\nann,a,soon\nann,a,1700000000000000\nann\nann,a,1,2\n"
    log = saved(CLEAN.replace("time\n", "time\n" + bad))
    assert read(log, skip_bad_rows=True) == EVENTS
    assert f"Skipped 7 bad rows, such as {log}: line 2" in caplog.text
    assert read(saved(JSON + "{broken\n3\n"), skip_bad_rows=True) == EVENTS
    assert "Skipped 2 bad rows" in caplog.text


def test_skipping_an_unclosed_quote_loses_no_other_row(saved, small_batches):
    events = random_events(300)
    lines = as_csv(events).replace("u1,", '"u1",').splitlines(keepends=True)
    for line in (1, 100, 300):
        broken = "".join([*lines[:line], '1700000000000,"open,a,\n', *lines[line:]])
        assert read(saved(broken), skip_bad_rows=True, ties="file") == events


def test_two_stray_quotes_hide_no_rows(saved):
    log = saved('user,item,note\nann,"a,x\nbob,b,y\neve,c,5"\n')
    assert column(read(log, skip_bad_rows=True), "user") == ["bob", "eve"]


def test_skipping_every_row_is_refused(saved):
    with pytest.raises(UserError, match="Every row is bad"):
        read(saved("user,item,time\nann,a,soon\n"), skip_bad_rows=True)


@given(
    st.lists(st.tuples(*[st.text('ab,;\t"\n é', max_size=60)] * 3), min_size=1, max_size=30),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_what_a_csv_writer_wrote_is_read_back(saved, small_batches, rows, separator, quoting):
    rows = [(f"<{user}>", f"<{item}>", note) for user, item, note in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("user", "item", "note"), *rows])
    assert read(saved(text.getvalue())) == [event(user, item, 0) for user, item, _ in rows]


def test_a_late_bad_cell_has_its_line_or_row(saved, small_batches, tmp_path):
    events = random_events(300)
    events[249]["item"] = ""
    pq.write_table(pa.Table.from_pylist(events), tmp_path / "log.parquet")
    for source, place in [(saved(as_csv(events)), "line 251"), (tmp_path / "log.parquet", "row 250")]:
        with pytest.raises(UserError, match=f"{source.name}: {place}: the item is empty"):
            read(source)


def test_a_cut_compressed_file_is_refused(saved):
    with pytest.raises(UserError, match="cannot be read"):
        read(saved(gzip.compress(as_csv(random_events(300)).encode())[:-20], "log.csv.gz"))


def test_a_folder(saved, tmp_path):
    for name in ("README.txt", "_SUCCESS", ".hidden/log.csv"):
        saved("no events", name)
    saved(as_csv(EVENTS[1:]), "a/part.csv")
    saved(json.dumps(EVENTS[0]), "b/part.json")
    assert read(tmp_path) == EVENTS
    saved("item,category\na,news\n", "items.csv")
    log = read_log(tmp_path, Reading(), 0)
    assert (log.events.to_pylist(), log.items["category"].to_pylist()) == (EVENTS, ["news"])
