"""Reports of made-up results, so that the right verdict is known."""

import csv
import html.parser

import numpy as np
import pytest

from rlcore.sweeps.comparison import compare
from rlcore.sweeps.folder import Job, Manifest, Outcome, SweepFolder
from rlcore.sweeps.groups import group_over_seeds
from rlcore.sweeps.report import write_report
from rlcore.sweeps.statistics import ALPHA, p_values

CONFIG = {"algo": {"name": "ppo"}, "env": {"name": "lane"}}


def outcomes(key, scores, **metrics):
    """A finished job for each seed of each value. `metrics` are the same in all of them."""
    found = []
    for value, seeds in scores.items():
        for seed, score in enumerate(seeds):
            final = {"return_mean": score, **metrics}
            curve = [{"steps": 10, "return_mean": 0}, {"steps": 20, **final}]
            job = Job(f"job{len(found)}", {key: value, "seed": seed}, CONFIG)
            found.append(Outcome(job, "finished", {"steps": 20, "eval": final, "curve": curve}))
    return found


def compared(key, scores, **metrics):
    return compare(group_over_seeds(outcomes(key, scores, **metrics)))


def test_the_best_is_told_apart_only_from_those_that_the_seeds_separate():
    scores = {0.5: [1, 1.2, 0.9], 0.9: [8, 12, 9], 0.99: [10, 10.5, 11], 1.0: [3]}
    (verdict,) = compared("gamma", scores)[0].verdicts
    assert verdict.standing == {
        "gamma=0.5": "lower",
        "gamma=0.9": "not distinguishable",
        "gamma=0.99": "highest",
        "gamma=1.0": "too few seeds",
    }
    assert not verdict.decisive
    assert compared("gamma", {g: scores[g] for g in (0.5, 0.99)})[0].verdicts[0].decisive


def test_seeds_that_do_not_overlap_but_are_too_few_for_the_test_are_pointed_out():
    (verdict,) = compared("gamma", {0.5: [-9, 8], 0.9: [9, 12], 0.99: [10, 12]})[0].verdicts
    assert verdict.standing["gamma=0.5"] == "not distinguishable"
    assert verdict.text.endswith("beat every seed of gamma=0.5: add seeds.")


def test_returns_are_not_ranked_across_rewards_or_envs():
    (comparison,) = compared("env.reward.kill", {1: [1, 2], 9: [90, 91]}, win_rate=0.5)
    assert [verdict.metric for verdict in comparison.verdicts] == ["win_rate"]
    assert [len(c.groups) for c in compared("env", {"maze": [1, 2], "taxi": [5, 6]})] == [1, 1]


def test_unequal_budgets_are_pointed_out():
    results = outcomes("algo", {"ppo": range(5), "dqn": range(5)})
    assert not compare(group_over_seeds(results))[0].cautions
    results[0].summary["steps"] = 5000
    assert "20 to 5,000 steps" in compare(group_over_seeds(results))[0].cautions[0]


def told_apart(settings):
    return [p is not None and p < ALPHA for p in p_values(list(settings))]


@pytest.mark.parametrize(("settings", "seeds"), [(2, 2), (2, 3), (3, 3), (6, 3), (3, 5)])
@pytest.mark.parametrize("noise", [None, 0, 0.01], ids=["normal", "all or nothing", "nearly"])
def test_equal_settings_are_seldom_told_apart(monkeypatch, settings, seeds, noise):
    monkeypatch.setattr("rlcore.sweeps.statistics.SHUFFLES", 199)
    rng = np.random.default_rng(0)
    sweeps = rng.normal(size=(400, settings, seeds))
    if noise is not None:
        sweeps = (sweeps > 0) + noise * rng.normal(size=sweeps.shape)
    assert np.mean([any(told_apart(sweep)) for sweep in sweeps]) <= ALPHA


def test_one_bad_setting_is_found_and_does_not_part_the_equal_ones(monkeypatch):
    monkeypatch.setattr("rlcore.sweeps.statistics.SHUFFLES", 199)
    sweeps = np.random.default_rng(0).integers(2, size=(300, 5, 3)) - np.c_[[20, 0, 0, 0, 0]]
    found = np.array([told_apart(sweep) for sweep in sweeps])
    assert found[:, 0].mean() > 0.95
    assert found[:, 1:].any(1).mean() <= ALPHA


@pytest.mark.parametrize("seeds", [2, 3, 4, 10])
def test_the_interval_covers_the_true_mean(seeds):
    scores = dict(enumerate(np.random.default_rng(0).normal(size=(1500, seeds))))
    groups = group_over_seeds(outcomes("draw", scores))
    low, high = np.array([group.estimate("return_mean").interval for group in groups]).T
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.02)


def test_seeds_that_agree_claim_no_interval():
    (group,) = group_over_seeds(outcomes("gamma", {0.9: [500, 500, 500]}))
    assert group.estimate("return_mean").interval is None


def test_a_curve_ends_where_the_shortest_seed_does():
    (group,) = group_over_seeds(outcomes("gamma", {0.9: [2, 8]}))
    group.outcomes[1].summary["curve"][1]["steps"] = 30
    curve = group.curve("return_mean")
    assert (list(curve.steps), list(curve.mean)) == ([10, 20], [0, 3])


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.text += data


def test_swept_values_stay_text_in_the_page_the_csv_and_the_terminal(tmp_path, capsys):
    texts = ["<script>alert(1)</script>", "\" onload='x", "=1+1", "@SUM(A1)", "[bold]a,b", "地图"]
    folder, results = SweepFolder(tmp_path), outcomes("note", {t: [-1, -2] for t in texts})
    folder.write(Manifest(["train", "<img src=x>"], [outcome.job for outcome in results]))
    for outcome in results:
        folder.run(outcome.job).write_summary({"status": "finished", **outcome.summary})
    write_report(folder)

    page, printed = Page((tmp_path / "report.html").read_text("utf-8")), capsys.readouterr().out
    assert not page.names & {"script", "img", "onload", "src", "link"}
    assert all(text in page.text and text in printed for text in texts)
    rows = list(csv.DictReader((tmp_path / "report.csv").read_text("utf-8-sig").splitlines()))
    assert [row["note"] for row in rows] == [*texts[:2], "'=1+1", "'@SUM(A1)", *texts[4:]]
    assert {row["return_mean"] for row in rows} == {"-1.5"}
