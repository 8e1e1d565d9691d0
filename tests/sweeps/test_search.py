"""`hydra/sweeper=optuna`, on runs whose scores are made up so that the best setting is known."""

import csv
import math
import re
import shlex

import pytest

from rlcore.app.config.compose import compose_config
from rlcore.app.train import train
from rlcore.errors import RlcoreError
from rlcore.storage.folder import RunFolder
from rlcore.sweeps.folder import SweepFolder

optuna = pytest.importorskip("optuna")

SEARCH = "-m env=cartpole hydra/sweeper=optuna hydra.sweeper.sampler.n_startup_trials=4"
LR = "algo.lr=tag(log,interval(1e-5,1e-1))"


@pytest.fixture
def search(tmp_path, monkeypatch):
    """The best learning rate is 0.001, and seed 0 is lucky by one point."""

    def send(launcher, jobs, processes):
        for job in jobs:
            if len(search.trained) == search.stop_after:
                search.stop_after = None
                raise KeyboardInterrupt
            search.trained.append(job.config)
            score = (job.config["seed"] == 0) - abs(math.log10(job.config["algo"]["lr"]) + 3)
            run = launcher.folder.run(job)
            run.write_config(job.config)
            run.write_summary({"status": "finished", "steps": 1, "eval": {"return_mean": score}})

    def search(typed, folder="search"):
        return train([*f"{SEARCH} {typed}".split(), f"hydra.sweep.dir={tmp_path / folder}"])

    search.trained, search.stop_after = [], None
    monkeypatch.setattr("rlcore.sweeps.launch.Launcher._send", send)
    return search


def test_it_ranks_the_trials_and_scores_the_best_on_fresh_seeds(search, tmp_path, capsys):
    others = "algo.epochs=interval(1,9) network.activation=relu,tanh"
    assert search(f"{LR} {others} hydra.sweeper.n_trials=10 hydra.sweeper.reruns=2") == 0
    rows = list(csv.DictReader((tmp_path / "search" / "report.csv").read_text().splitlines()))
    scores = [float(row["return_mean"]) for row in rows]
    assert scores[:10] == sorted(scores[:10], reverse=True) and scores[0] > 0.5
    assert [(row["seed"], row["algo.lr"]) for row in rows[10:]] == [
        (s, rows[0]["algo.lr"]) for s in "12"
    ]

    printed = capsys.readouterr().out
    expected = re.search(r"On 2 fresh seeds its return is (\S+)\. ", " ".join(printed.split()))
    assert float(expected[1]) == pytest.approx(scores[0] - 1, abs=1e-3)
    page = (tmp_path / "search" / "report.html").read_text()
    assert "Optuna drew 4 trials at random. The TPE sampler chose 6 trials" in page
    _, *words = shlex.split(printed.splitlines()[-2])
    assert compose_config(words) == RunFolder(tmp_path / "search" / rows[0]["job"]).config()


def test_an_interrupted_search_goes_on_as_if_it_had_not_been(search, tmp_path):
    typed = f"{LR} hydra.sweeper.n_trials=5 hydra.sweeper.reruns=0"
    assert search(typed, "whole") == 0
    whole, search.trained, search.stop_after = search.trained, [], 4
    assert search(typed) == 130
    assert search(typed) == 0
    assert search.trained == whole
    with pytest.raises(RlcoreError, match=r"another sweep.*gamma=0.99, not 0.5"):
        search(f"{typed} gamma=0.5")
    with pytest.raises(RlcoreError, match=r"holds a search of algo\.lr"):
        search("gamma=interval(0.5,1)")
    assert (
        search("algo.lr=interval(0.05,0.06) hydra.sweeper.n_trials=6 hydra.sweeper.reruns=0") == 0
    )
    assert len(SweepFolder(tmp_path / "search").read().jobs) == 6


def test_the_count_of_jobs_ends_at_its_total_when_a_search_goes_further(search, tmp_path, capsys):
    typed = "algo.lr=0.001,0.1 hydra.sweeper.n_trials=2 hydra.sweeper.reruns="
    assert search(typed + "2") == 0
    assert re.findall(r"Finished (\d) of 4", capsys.readouterr().out) == list("1234")
    assert "Every trial was drawn at random" in (tmp_path / "search/report.html").read_text()
    assert search(typed + "3") == 0
    printed = capsys.readouterr().out
    assert "Fresh seeds need 1 more job, so there are 3 jobs in all" in printed
    assert re.findall(r"Finished (\d of \d)", printed) == ["3 of 3"]


def test_optunas_own_tools_read_the_study_and_a_damaged_one_is_made_again(search, tmp_path):
    typed, file = (
        f"{LR} hydra.sweeper.reruns=0 hydra.sweeper.n_trials=",
        tmp_path / "search/study.log",
    )

    def scores():
        storage = optuna.storages.JournalStorage(
            optuna.storages.journal.JournalFileBackend(str(file))
        )
        study = optuna.load_study(study_name=None, storage=storage)
        return {t.user_attrs["job"]: (t.params["algo.lr"], t.value) for t in study.trials}

    assert search(typed + "2") == 0
    runs = [RunFolder(path) for path in file.parent.glob("trial-*")]
    before = scores()
    assert before == {
        run.path.name: (run.config()["algo"]["lr"], run.summary()["eval"]["return_mean"])
        for run in runs
    }
    file.write_text("{not JSON\n" + file.read_text())
    with pytest.raises(RlcoreError, match="is damaged"):
        search(typed + "3")
    file.unlink()
    assert search(typed + "3") == 0
    assert scores().items() > before.items()


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("gamma=interval(0.9,1.5)", "gamma=1.5 .* less than or equal to 1"),
        ("algo.lr=interval(0,0.1)", "algo.lr=0.* greater than 0"),
        ("algo.entropy_coef=tag(log,interval(0,0.1))", "must lie above 0"),
        ("algo.lrr=interval(0.1,0.2)", "nearest real one is algo.lr"),
        (f"{LR} seed=0,1", "luckiest seed"),
        ("", "needs a range"),
        (f"{LR} env=cartpole,acrobot", "give one env"),
    ],
)
def test_a_bad_range_is_refused_before_any_work(search, tmp_path, typed, message):
    with pytest.raises(RlcoreError, match=message):
        search(typed)
    assert not list(tmp_path.iterdir())
