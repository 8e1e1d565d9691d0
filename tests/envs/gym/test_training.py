"""Users' envs through the real trainer, with the default settings of each deep algorithm."""

import pytest

from rlcore.config.compose import compose_config
from rlcore.errors import RlcoreError
from rlcore.evaluation.video import record
from rlcore.runs.loading import open_run
from rlcore.runs.training import train_run
from tests.envs.gym.toys import Counter, Cue, Strict

ALGORITHMS = ["ppo", "a2c", "reinforce", "dqn"]
QUICK = ["eval.episodes=20", "eval.times=1", "log_points=2", "threads=1"]


@pytest.fixture
def train(tmp_path):
    def run(algo, env, *overrides, steps, factory=None):
        env_id = [] if factory else [f"env.id=tests.envs.gym.toys:{env}"]
        typed = [f"algo={algo}", "env=gym", *env_id, f"total_steps={steps}", *QUICK, *overrides]
        return train_run(compose_config(typed), tmp_path, factory)

    return run


@pytest.mark.parametrize(
    ("algo", "convention"), zip(ALGORITHMS, ["info", "method", "observation", "info"], strict=True)
)
def test_learns_a_masked_composite_action_and_is_legal_in_every_phase(
    train, tmp_path, algo, convention
):
    summary = train(algo, "Strict", f"+env.kwargs.convention={convention}", steps=8000)
    assert summary["eval"]["return_mean"] > 0.9  # random legal play gets about 0.55

    run = open_run(tmp_path)
    env = run.make_env(1, render_mode="rgb_array")
    record(run.agent, env, tmp_path / "play.gif", 0, False, 100)
    theirs = Strict(convention)
    obs, _ = theirs.reset(seed=0)
    for _ in range(50):
        mask = None if convention == "observation" else theirs.masks
        obs, *_ = theirs.step(run.agent.act(obs, mask, greedy=False))


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.parametrize(("look", "prize"), [("huge", 1e6), ("tiny", 1e-5)])
def test_learns_far_from_unit_scale(train, algo, look, prize):
    summary = train(algo, None, steps=4100, factory=lambda: Cue(look, prize))
    assert summary["eval"]["return_mean"] == pytest.approx(prize)


@pytest.mark.parametrize(
    ("algo", "look"), [("a2c", "grid"), ("a2c", "picture"), ("dqn", "picture")]
)
def test_learns_from_grids_and_pictures(train, algo, look):
    summary = train(algo, "Cue", f"+env.kwargs.look={look}", "network.hidden=[16]", steps=1500)
    assert summary["eval"]["return_mean"] == 1


@pytest.mark.parametrize("algo", ["ppo", "a2c", "reinforce"])
def test_learns_a_box_action_far_from_unit_scale(train, algo):
    assert train(algo, "Dial", steps=8000)["eval"]["return_mean"] > -60  # from -200


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_no_filler_step_is_counted_and_no_legal_action_stops_the_run(train, tmp_path, algo):
    summary = train(algo, None, steps=100, factory=lambda: Counter(ending=(False, True)))
    assert (summary["eval"]["return_mean"], summary["eval"]["length_mean"]) == (3, 3)
    config = compose_config([f"algo={algo}", "env=gym"])
    with pytest.raises(RlcoreError, match=r"Counter.*no legal action"):
        train_run(config, tmp_path / "stuck", lambda: Counter(fault="empty mask"))


def test_dqn_refuses_a_box_action(train):
    with pytest.raises(RlcoreError, match=r"DQN needs discrete actions.*Box"):
        train("dqn", "Dial", steps=100)
