import csv
import json
import os
import subprocess
import time

import pyarrow.parquet as pq

import streamjob
from tests.helpers import COMMAND, command, random_events
from tests.sources.samples import as_csv

LOG = as_csv(random_events(300))


def test_standard_input_gives_what_a_file_gives(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    piped = command("evaluate", "-", "-mpopularity", "--json", "--skip-bad-rows", input=LOG + "soon,u,a,\n")
    expected = streamjob.evaluate(tmp_path / "log.csv", "popularity").summary["dcg"][0].as_py()
    assert json.loads(piped.stdout)["models"][0]["dcg"] == expected > 0
    assert "Skipped 1 bad row, such as standard input: line 302" in piped.stderr


def test_ids_stay_plain_text(tmp_path):
    ids = ["<script>", "=1+1", "'; drop", "\x1b[31m", "007", "7", "NA", "a/b", "é", "9223372036854775808"]
    with (tmp_path / "log.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("\x1b[31muser", "item"), *zip(ids, ids, strict=True)])
    done = command("evaluate", "log.csv", "--user", 1, "-mpopularity", "--out", "out", cwd=tmp_path)
    assert "\x1b" not in done.stdout + done.stderr
    outcomes = pq.read_table(tmp_path / "out/outcomes.parquet")
    assert outcomes["user"].to_pylist() == outcomes["item"].to_pylist() == ids


def test_termination_removes_the_temporary_files(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*COMMAND, "evaluate", "-"], stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"user,item\n" + b"ann,a\n" * 2_000_000)
        process.stdin.flush()
        while not list(tmp_path.glob("streamjob-*")):
            time.sleep(0.01)
        process.terminate()
        assert process.wait() == 1
    assert not list(tmp_path.iterdir())
