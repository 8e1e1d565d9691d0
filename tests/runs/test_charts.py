import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

from tests.helpers import ALL_DEEP, Steady, charts_of, steady_for, train

EVERY_ALGORITHM = {
    *("episode/return", "episode/length", "eval/return", "advantage/mean", "advantage/std"),
    *("loss/value", "value/explained_variance", "value/realised_error", "speed/steps_per_second"),
}
POLICY = {"loss/policy", "policy/entropy"}
OWN = {
    "ppo": POLICY | {"policy/approx_kl", "policy/clip_fraction"},
    "a2c": POLICY,
    "reinforce": POLICY,
    "dqn": {"policy/epsilon"},
    "pqn": {"policy/epsilon"},
    "sac": POLICY | {"policy/temperature"},
}


@pytest.mark.parametrize("algo", ALL_DEEP)
def test_tags_steps_and_hyperparameters(tmp_path, algo):
    task = "env=pendulum algo.learning_starts=1900" if algo == "sac" else "env=cartpole"
    summary = train(tmp_path, f"algo={algo} total_steps=2000 gamma=0.75 compiled=false", task)
    charts = charts_of(tmp_path)
    assert set(charts.Tags()["scalars"]) >= EVERY_ALGORITHM | OWN[algo]
    assert charts.Tags()["images"] == ["value/predicted_against_realised"]
    assert charts.Histograms("advantage/estimate")[-1].step == summary["steps"]
    assert charts.Scalars("loss/value")[-1].step == summary["steps"]
    (content,) = charts.PluginTagToContent("hparams").values()
    assert parse_session_start_info_plugin_data(content).hparams["gamma"].number_value == 0.75


@pytest.mark.parametrize("algo", ALL_DEEP)
def test_charts_are_in_the_envs_own_units(tmp_path, algo):
    def rich_env():
        return gymnasium.wrappers.TransformReward(steady_for(algo)(), lambda reward: 1024 * reward)

    keys = "algo.learning_starts=1000" if algo == "sac" else ""
    for name, env in {"Steady": steady_for(algo), "Rich": rich_env}.items():
        train(tmp_path / name, f"algo={algo} total_steps=1200 compiled=false", keys, factory=env)
    plain, rich = charts_of(tmp_path / "Steady"), charts_of(tmp_path / "Rich")
    assert {point.value for point in plain.Scalars("episode/return")} == {3}
    assert {point.value for point in plain.Scalars("episode/length")} == {3}
    powers = {"eval/return": 1, "advantage/mean": 1, "value/mean": 1, "loss/value": 2}
    for tag, power in powers.items():
        expected = 1024**power * plain.Scalars(tag)[-1].value
        assert rich.Scalars(tag)[-1].value == pytest.approx(expected), tag


class Coin(Steady):
    """One step, on which action 1 pays 1."""

    def __init__(self):
        super().__init__(1, terminates=True)

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, float(action), *rest


@pytest.mark.parametrize(
    "keys",
    ["algo=a2c algo.entropy_coef=2 algo.lr=0.01", "algo=sarsa algo.epsilon_end=0.9"],
    ids=["a2c", "sarsa"],
)
def test_a_sampling_policys_critic_is_held_against_sampled_returns(tmp_path, keys):
    """Both policies are nearly a coin toss, and always win when they are greedy."""

    def factory():
        return gymnasium.wrappers.TransformObservation(Coin(), lambda _: 0, Discrete(1))

    scoring = "eval.greedy=true eval.times=4 eval.episodes=60 eval.periodic_episodes=60"
    summary = train(tmp_path, keys, "total_steps=4000", scoring, factory=factory)
    assert summary["eval"]["return_mean"] == 1
    biases = [point.value for point in charts_of(tmp_path).Scalars("value/realised_bias")]
    assert abs(np.mean(biases)) < 0.15  # against greedy returns it would be -0.4
