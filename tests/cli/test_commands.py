import csv
import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import streamjob
from streamjob.cli.main import main
from streamjob.settings import DEFAULT_MODELS
from tests import reference
from tests.helpers import COMMAND


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invoke("generate", "log.csv", "--events", 3000, "--users", 100, "--items", 80)
    return tmp_path / "log.csv"


def test_demo():
    assert set(DEFAULT_MODELS) <= set(invoke("demo").stdout.split())


def test_json_is_alone_on_standard_output_and_equals_the_python_result(log):
    result = invoke("evaluate", log, "--json")
    assert json.loads(result.stdout) == streamjob.evaluate(log).as_dict()
    assert "Read 3,000 events" in result.stderr


def test_parquet_gives_what_csv_gives(log):
    invoke("generate", "log.parquet", "--events", 3000, "--users", 100, "--items", 80)
    assert invoke("evaluate", "log.parquet").stdout == invoke("evaluate", log).stdout


def test_the_summary_can_be_recomputed_from_the_saved_outcomes(log, tmp_path):
    printed = json.loads(invoke("evaluate", log, "--json", "--out", "out", "--top-k", 10).stdout)
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "outcomes.parquet",
        "summary.json",
        "windows.csv",
    ]
    assert json.loads((tmp_path / "out/summary.json").read_text()) == printed
    rows = pq.read_table("out/outcomes.parquet").to_pylist()
    windows = list(csv.DictReader((tmp_path / "out/windows.csv").read_text().splitlines()))
    for model in printed["models"]:
        expected = reference.figures([row for row in rows if row["model"] == model["model"]])
        assert {name: model[name] for name in expected} == pytest.approx(expected, abs=1e-12)
        assert sum(int(window["events"]) for window in windows if window["model"] == model["model"]) == 3000


def test_the_leaderboard_is_in_order_and_a_diverged_model_never_leads(log):
    result = invoke("evaluate", log, "-mmf:learning_rate=1e6", "-mpopularity:window=1ms", "-mtransitions")
    labels = [line.split("  ")[0] for line in result.stdout.splitlines()[2:5]]
    assert labels == ["transitions", "popularity:window=1ms", "mf:learning_rate=1e6 (diverged)"]
    assert "'mf:learning_rate=1e6' diverged" in result.stderr


def test_flags_override_the_config_file(log, tmp_path):
    (tmp_path / "job.toml").write_text('models = ["transitions"]\ntop_k = 3\nwindow = "1h"\nseed = 4\n')
    printed = json.loads(invoke("evaluate", log, "--json", "--config", "job.toml", "--top-k", 5).stdout)
    assert printed == streamjob.evaluate(log, "transitions", top_k=5, seed=4).as_dict()


def test_a_log_with_no_events(tmp_path):
    (tmp_path / "none.csv").write_text("user,item,time\n")
    printed = json.loads(invoke("evaluate", "none.csv", "--json", "--out", "out").stdout)
    assert (printed["events"], printed["models"][0]["dcg"]) == (0, None)
    assert "0 events" in invoke("evaluate", "none.csv").stdout


def test_without_times_only_models_that_need_none_run(tmp_path):
    (tmp_path / "plain.csv").write_text("user,item\nann,a\nbob,a\n")
    assert "needs times" in invoke("evaluate", "plain.csv", "-mpopularity:window=1h", status=2).stderr
    assert (
        json.loads(invoke("evaluate", "plain.csv", "--json", "-mpopularity").stdout)["models"][0]["dcg"]
        == 0.5
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate missing.csv", "missing.csv: no such file"),
        ("evaluate log.csv -m nope", "Unknown model 'nope'"),
        ("evaluate log.csv -m mf -m mf", "given twice"),
        ("evaluate log.csv --top-k 0", "'top_k'"),
        ("evaluate log.csv --window soon", "not a duration"),
        ("evaluate log.csv --user usr", "Did you mean 'user'"),
        ("evaluate log.csv --config log.csv", "Cannot read log.csv"),
        ("evaluate log.csv --out log.csv/out", "Not a directory"),
        (
            "evaluate log.csv --window 1ms --top-k 10000 "
            + " ".join(f"-mmf:negatives={n}" for n in range(20)),
            "GiB",
        ),
        ("generate log.csv", "--force"),
        ("generate log.txt", ".csv or .parquet"),
        ("worker --broker nonsense", "HOST:PORT"),
        ("worker --job a/b", "letters, digits"),
        ("metrics --since yesterday", "not a time"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(arguments, message):
    result = invoke(*arguments.split(), status=2)
    assert message in result.stderr
    assert not result.stdout


def test_the_examples_in_the_docs_run(tmp_path, capsys):
    root = Path(__file__).parents[2]
    pages = "".join(page.read_text("utf-8") for page in [root / "README.md", *root.glob("docs/*.md")])
    (tmp_path / "log.csv").rename("clicks.csv")
    for code in re.findall(r"```python\n(.*?)```", pages, re.DOTALL):
        exec(code, {})
    assert "dcg" in capsys.readouterr().out
    (config,) = re.findall(r"```toml\n(.*?)```", pages, re.DOTALL)
    (tmp_path / "job.toml").write_text(config)
    assert "DCG@20" in invoke("evaluate", "clicks.csv", "--config", "job.toml").stdout


def test_a_terminal_gets_a_progress_bar(log):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "evaluate", log],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    ):
        pass
    assert b"3000/3000" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
