"""`evaluate.py compare=...`, on runs whose results are made up."""

import csv
import json
from pathlib import Path

import pytest

from rlcore.app.evaluate import evaluate
from rlcore.errors import RlcoreError
from tests.sweeps.made_up import FAILED, RISING, config_with, finished, write_run, write_sweep

TESTS = Path(__file__).parent.parent
SCORES = {0.5: [1.0, 1.2, 0.9], 0.9: [10.0, 10.5, 11.0]}
DQN = {"name": "dqn", "_target_": "rlcore.algorithms.dqn.DQN"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def compare(capsys):
    """Returns what the command printed, on one line, and the rows of its spreadsheet."""

    def run(typed):
        capsys.readouterr()
        assert evaluate([f"compare={typed}"]) == 0
        printed = " ".join(capsys.readouterr().out.split())
        page = Path(printed.partition("Report: ")[2].split()[0])
        return printed, list(csv.DictReader(page.with_suffix(".csv").read_text().splitlines()))

    return run


def run(name, keys=None, summary=None):
    write_run(Path("old", name), keys or {}, summary or finished(1.0))


def files(folder):
    return {path: path.is_dir() or path.read_bytes() for path in Path(folder).rglob("*")}


def test_separate_runs_get_the_verdict_of_their_sweep_and_nothing_is_overwritten(compare, capsys):
    results = [
        ({"gamma": gamma, "seed": seed}, finished(score, findings=[RISING] * (score > 10)))
        for gamma, scores in SCORES.items()
        for seed, score in enumerate(scores)
    ]
    for number, (keys, summary) in enumerate(results):
        run(f"job-{number}", keys | {"threads": number + 1}, summary)
    write_sweep(Path("sweep"), results)
    of_sweep = " ".join(capsys.readouterr().out.split()).partition("Report:")[0]
    before = files("old") | files("sweep")

    printed, rows = compare("[old/job-0,old/*,./old]")
    assert printed.replace("old/", "").startswith(of_sweep)
    assert "distinguishable from every other" in printed
    assert "The score is still rising: gamma=0.9 (2 of 3 seeds)." in printed
    assert rows == list(csv.DictReader(Path("sweep/report.csv").read_text().splitlines()))
    assert compare("sweep")[1] == rows
    assert len(list(Path("runs").glob("*/report.html"))) == 2
    assert evaluate(["compare=old", "output=mine.html"]) == 0
    assert "Comparison of gamma" in Path("mine.html").read_text()
    assert files("old") | files("sweep") == before
    assert not Path("mine.csv").exists()


def test_a_repeated_seed_counts_once_and_runs_without_a_score_are_listed(compare):
    run("a", summary=FAILED)
    run("b", summary=finished(5.0))
    run("c", summary=finished(7.0))
    run("d", {"seed": 1}, FAILED)
    run("e", {"seed": 2}, {"status": "interrupted", "steps": 9, "eval": None})
    run("f", {"seed": 3}, finished(1.0) | {"curve": ["no point"]})
    run("g", {"seed": "no number"})
    printed, (row,) = compare("old")
    assert (row["return_mean"], row["seeds"], row["failed"], row["unfinished"]) == ("5.0", *"121")
    assert "old/a (as old/b) and old/c (as old/b)" in printed
    assert "Failed: old/d The weights turned to NaN. Interrupted: old/e" in printed
    assert "old/f/summary.json is damaged" in printed
    assert "old/g is left out" in printed


def test_algorithms_are_named_by_themselves_and_not_by_all_that_their_presets_set(compare):
    run("a", {"algo.clip": 0.2})
    run("b", {"algo.clip": 0.3}, finished(3.0))
    run("c", {"algo": DQN | {"lr": 0.1}, "num_envs": 1, "env.reward.kill": 9}, finished(2.0))
    printed, rows = compare("old")
    assert [(row["algo"], row["algo.clip"]) for row in rows] == [
        ("ppo", "0.2"),
        ("ppo", "0.3"),
        ("dqn", ""),
    ]
    assert "algo=ppo algo.clip=0.3 has the highest return, 3. There are too few seeds" in printed
    assert "env.reward.kill changes the env" in printed
    assert "The settings also differ in algo." in printed


def test_runs_that_differ_only_in_where_they_ran_are_told_apart_by_that(compare):
    run("a", {"compiled": True})
    run("b", {"compiled": False})
    assert [row["compiled"] for row in compare("old")[1]] == ["true", "false"]


def test_a_job_that_never_started_stays_with_its_setting(compare):
    results = [({"seed": seed, "env.teams": "auto"}, finished(1.0)) for seed in (0, 1)]
    write_sweep(Path("old"), results)
    run("job-0", {"env.teams": "apart"})
    Path("old/job-1/summary.json").unlink()
    assert [(row["seeds"], row["unfinished"]) for row in compare("old")[1]] == [("1", "1")]


def test_a_strangers_secrets_and_control_codes_reach_no_report(compare):
    for name in "ab":
        summary = finished(1.0, findings=["Odd\x1b[2J: \ud800"]) if name == "a" else FAILED
        run(name, summary=summary | {"error": "No login for hunter22b"})
        keys = {"env.kwargs.password": f"hunter22{name}", "env.kwargs.map": name * 99 + "\n"}
        Path("old", name, "config.yaml").write_text(json.dumps(config_with(keys)))
    printed, _ = compare("old")
    written = b"".join(content for content in files("runs").values() if content is not True)
    assert "No login for ???" in printed and "\x1b" not in printed
    assert "hunter22" not in printed and b"hunter22" not in written


def test_runs_of_every_stored_format_are_compared(compare):
    samples = sorted(TESTS.glob("runs/format_*/sweep/algo-dqn"))
    printed, rows = compare(f"'{TESTS}/runs/format_*/sweep/algo-dqn'")
    assert len(samples) >= 7 and "left out" not in printed
    repeats = int(printed.partition("leaves out ")[2].split()[0])
    assert sum(int(row["seeds"]) for row in rows) + repeats == len(samples)
    assert "layer_norm" not in printed  # which later releases added


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("compare=old", r"different envs .* lane \(old/a and 2 more\) and maze \(old/m\)"),
        ("compare=[old/a,old/z]", "no folder 'old/z'"),
        ("compare=old/z*", "Nothing matches"),
        ("compare=[old/a,old/a]", "two runs or more, and there is only old/a"),
        ("compare=[old/b,old/c]", "None of these 2 runs has finished"),
        ("compare=[old/a,old/a/summary.json]", "is a file"),
        ("compare=[old/a,empty]", "no run in 'empty'"),
        ("compare=[]", "should name runs"),
        ("compare=[old/a,old/b] episodes=5", "episodes does not apply"),
        ("compare=[old/a,old/b] output=old/a/summary.json", ".html or .csv"),
        ("old/a old/b", r"type 'compare=\[old/a,old/b\]'"),
        ("run=[old/a,old/b]", "type compare="),
    ],
)
def test_what_cannot_be_compared_gets_one_message_and_writes_nothing(typed, message):
    run("a")
    run("b", {"seed": 1}, FAILED)
    run("c", {"seed": 2}, FAILED)
    run("m", {"env.name": "maze"})
    Path("empty").mkdir()
    before = files(".")
    with pytest.raises(RlcoreError, match=message):
        evaluate(typed.split())
    assert files(".") == before
