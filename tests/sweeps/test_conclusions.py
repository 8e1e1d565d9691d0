"""What a report concludes of seeds, keys and limits, on made-up results."""

import numpy as np
import pytest

from rlcore.sweeps.columns import Column
from rlcore.sweeps.folder import Job, Outcome
from rlcore.sweeps.groups import group_over_seeds
from rlcore.sweeps.statistics import ALPHA, keys_that_matter
from tests.sweeps.made_up import FAILED, UNTRAINED, finished, write_sweep

LEARNED = [(-500, -200, score) for score in (-105, -82, -85, -79)]
LEARNED_AT_ONCE = [(-110, -90, score) for score in (-105, -82, -85, -79)]
PERFECT = finished(500, return_ci95=[500, 500])


def column(summaries, metric="return_mean"):
    jobs = [
        Job("job", {"seed": seed}, {"env": {"max_episode_steps": 500}})
        for seed in range(len(summaries))
    ]
    outcomes = [Outcome(job, "finished", s) for job, s in zip(jobs, summaries, strict=True)]
    return Column(metric, group_over_seeds(outcomes), is_score=metric == "return_mean")


@pytest.mark.parametrize(
    ("odd", "findings", "others", "fate"),
    [
        ((-500, -500, -500), [], LEARNED, "never learned"),
        ((-500,), [UNTRAINED], LEARNED_AT_ONCE, "never learned"),
        ((-500, -90, -500), [UNTRAINED], LEARNED, "learned and then fell back"),
        ((-500, -500, -500), [], LEARNED_AT_ONCE, "never improved after the first evaluation"),
        ((-300, -300, -300), [], LEARNED, "never improved after the first evaluation"),
        ((-500, -400, -300), [], LEARNED, "did far worse than the rest"),
        ((-500,), [], LEARNED, "did far worse than the rest"),
    ],
)
def test_a_seed_never_learned_only_where_the_runs_show_it(odd, findings, others, fate):
    score = column([finished(*odd, findings=findings), *(finished(*curve) for curve in others)])
    assert score.splits[0].sentence(score.number).startswith(f"One seed of five {fate}: seed 0 ")


def test_seeds_that_scatter_or_differ_by_little_are_no_split():
    assert column([finished(score) for score in (500, 500, 500, 498)]).splits == [None]
    noisy = [finished(score, return_ci95=[score - 1, score + 1]) for score in (1, 1, 1, 0.5)]
    assert column(noisy).splits == [None]
    settings = np.random.default_rng(0).normal(size=(200, 5))
    splits = [column([finished(score) for score in seeds]).splits[0] for seeds in settings]
    assert np.mean([split is not None for split in splits]) < 0.03


@pytest.mark.parametrize(
    ("metric", "summaries", "text"),
    [
        ("kills", [finished(0, kills=k) for k in (0.0, 0.1, 0.5)], "0.000 to 0.857"),
        ("lead", [finished(0, lead=k) for k in (-0.1, 0.1, 0.6)], "-0.696 to 1.096"),
        ("return_mean", [finished(s) for s in (500, 500, 470)], "447.0 to 500.0"),
        ("length_mean", [finished(0, length_mean=n) for n in (130, 338)], "0 to 500"),
        ("return_mean", [PERFECT, finished(497.5, return_ci95=[492, 503])], "482.9 to 500.0"),
        ("return_mean", [finished(9, 20, s) for s in (30, 100, 290)], "0.0 to 474.2"),
        ("return_mean", [finished(-9, 20, s) for s in (30, 100, 290)], "-194.2 to 474.2"),
        ("return_mean", [finished(-45, -30, s) for s in (-20, -10, -3)], "-32.22 to 10.22"),
    ],
)
def test_an_interval_stops_only_at_a_limit_that_the_evaluations_show(metric, summaries, text):
    assert column(summaries, metric).interval_text(0) == text


def test_rounding_turns_neither_seldom_into_never_nor_nearly_always_into_always():
    assert column([finished(0, win_rate=0.9999)], "win_rate").mean_text(0) == "99.99%"
    assert column([finished(0, error=3e-9)], "error").mean_text(0) == "3.00e-09"


@pytest.fixture
def few_shuffles(monkeypatch):
    monkeypatch.setattr("rlcore.sweeps.statistics.SHUFFLES", 199)


@pytest.mark.usefixtures("few_shuffles")
@pytest.mark.parametrize("failing", [None, 0.5, 0.1], ids=["normal", "all or nothing", "rare"])
def test_noise_seldom_names_a_key(failing):
    rng, named = np.random.default_rng(0), []
    for _ in range(300):
        values = {"rate": rng.random(20), "label": rng.choice(["a", "b", "c"], 20)}
        scores = np.where(rng.random(20) < failing, -np.inf, 1) if failing else rng.normal(size=20)
        named.append(bool(keys_that_matter(values, scores)))
    assert np.mean(named) <= ALPHA


@pytest.mark.usefixtures("few_shuffles")
def test_a_peak_is_found_and_a_key_that_only_settled_with_it_is_seldom_named():
    rng, named = np.random.default_rng(0), []
    closing_in = np.repeat([1, 0.3], 15)  # as a sampler does, on each key
    for _ in range(50):
        rate, other = rng.uniform(-1, 1, (2, 30)) * closing_in
        scores = rng.normal(0, 0.05, 30) - rate**2
        named.append(keys_that_matter({"other": other, "rate": rate}, scores))
    assert np.mean([keys == ["rate"] for keys in named]) >= 0.9


def test_a_search_says_where_trials_fail_and_when_it_cannot_tell(tmp_path, capsys):
    def printed(name, summaries):
        results = [({"algo.lr": n + 1}, summary) for n, summary in enumerate(summaries)]
        page = write_sweep(tmp_path / name, results, {"algo.lr": "interval(1,20)"})
        assert "looks wrong" not in page.read_text()
        return " ".join(capsys.readouterr().out.split())

    failing = [finished(1)] * 8 + [FAILED] * 4
    assert "worst at 9 to 12 (4 of 4 trials failed)" in printed("failing", failing)
    assert "3 trials cannot tell whether algo.lr" in printed("few", map(finished, (3, 2, 1)))
    assert "12 trials all have the same return" in printed("level", [finished(500)] * 12)
    assert "No trial has finished" in printed("failed", [FAILED] * 2)
