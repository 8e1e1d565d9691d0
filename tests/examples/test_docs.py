"""The files and the commands in docs/extending do what those pages say."""

import dataclasses
import re
import sys

import numpy as np
import pytest
import torch

import rlcore
from rlcore.algorithms.off_policy import OffPolicy
from rlcore.algorithms.on_policy import OnPolicy
from rlcore.app.evaluate import evaluate
from rlcore.keys.spelling import spelled
from rlcore.runs.start import resume_run
from tests.examples.conftest import EXAMPLES
from tests.helpers import assert_same, charts_of

DOCS = EXAMPLES.parent / "docs"
PAGES = [*sorted(DOCS.glob("extending/*.md")), DOCS / "pytorch-envs.md"]
TEXT = "".join(page.read_text("utf-8") for page in PAGES)


@pytest.fixture
def run_documented(run_command, tmp_path):
    """Runs the one command that names a class, with the pages' files on the import path."""
    code = tmp_path / "code"
    code.mkdir()
    for source, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", TEXT, re.DOTALL):
        (code / name).write_text(source)
    sys.path.insert(0, str(code))

    def run(cls, *overrides, folder="run"):
        (command,) = re.findall(rf"^    (rlcore-train .*{cls} .*)$", TEXT, re.MULTILINE)
        summary = run_command(command, *overrides, folder=tmp_path / folder)
        assert summary["learner"] == "compiled"
        return summary["eval"]["return_mean"]

    return run


def test_priorities_find_the_steps_that_matter(run_documented):
    assert run_documented("PrioritizedDQN", "eval.episodes=50") == 1
    assert run_documented("PrioritizedDQN", "eval.episodes=50", "algo=dqn", folder="plain") < 0.9


def test_the_multiplier_settles_where_the_limit_is_just_met(run_documented, tmp_path):
    shorter = "total_steps=24_000", "algo.rollout_steps=30", "algo.multiplier_lr=0.3"
    earned = run_documented("LagrangianPPO", *shorter, "eval.episodes=2")
    charts = charts_of(tmp_path / "run")
    assert earned == pytest.approx(5, abs=0.2)
    assert charts.Scalars("constraint/multiplier")[-1].value == pytest.approx(1, abs=0.1)
    assert charts.Scalars("constraint/cost")[-1].value == pytest.approx(0.25, abs=0.03)


def test_a_cost_critic_finds_the_best_speed_at_its_price(run_documented):
    shorter = "total_steps=12_000", "algo.rollout_steps=30", "eval.episodes=2"
    earned = run_documented("CostCriticPPO", *shorter)
    assert earned == pytest.approx(5, abs=0.3)  # speed - speed ** 2 is greatest at a half


def test_ddpg_learns_and_exports(run_documented, tmp_path):
    assert run_documented("DDPG", "total_steps=14_000", "eval.episodes=10") > -400  # from -1,200

    file = tmp_path / "policy.pt2"
    assert evaluate([f"run={tmp_path / 'run'}", f"export={file}", "episodes=1", "greedy=true"]) == 0
    obs = np.float32([[1, 0, 0.5], [0, 1, -2]])
    exported = torch.export.load(file).module()(torch.from_numpy(obs))
    expected = rlcore.load(tmp_path / "run").act_batch(obs, greedy=True)
    assert np.asarray(exported) == pytest.approx(expected, abs=1e-4)


def test_an_env_in_pytorch_is_learned(run_documented):
    assert run_documented("Drift", "total_steps=12_000", "eval.episodes=20") > 0.9


def test_a_batched_env_is_learned(run_documented):
    assert run_documented("Walk", "total_steps=6144", "eval.episodes=4") == 1


@pytest.mark.parametrize(
    ("cls", "settings"),
    [("DDPG", "algo.learning_starts=100"), ("Walk", "algo.rollout_steps=10 eval.greedy=false")],
)
def test_it_resumes_exactly(run_documented, tmp_path, cls, settings):
    settings += " total_steps=400 eval.times=2 eval.episodes=1 eval.periodic_episodes=1"
    run_documented(cls, *settings.split(), folder="whole")
    run_documented(cls, *settings.split(), "stop_at=-1e9", folder="parts")
    resume_run(tmp_path / "parts", {"stop_at": None}, quiet=True)
    assert_same(*(rlcore.load(tmp_path / name).state_dict() for name in ("whole", "parts")))


@pytest.mark.parametrize("base", [OnPolicy, OffPolicy])
def test_the_defaults_of_a_base_are_as_listed(base):
    (row,) = re.findall(rf"^\| `{base.__module__}\.{base.__name__}` \|(.*)", TEXT, re.MULTILINE)
    defaults = {field.name: spelled(field.default) for field in dataclasses.fields(base)}
    assert dict(re.findall(r"`(\w+)=(.*?)`", row)) == defaults


@pytest.mark.parametrize("name", ["prioritized.py", "lagrangian.py"])
def test_an_example_uses_only_documented_names(name):
    source = (EXAMPLES / name).read_text()
    own = re.findall(r"^    (\w+): |self\.(\w+) = ", source, re.MULTILINE)
    used = re.findall(r"(?:def |self\.(?:replay\.|agent\.)?)(\w+)", source)
    unknown = set(used) - {name for pair in own for name in pair} - set(re.findall(r"\w+", TEXT))
    assert not unknown
