"""What is typed, and the config that comes of it."""

import functools

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rlcore.app.config.compose import compose_config
from rlcore.app.config.overrides import Override, parse_overrides
from rlcore.app.config.yaml_file import read_yaml
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR
from tests import helpers


@pytest.fixture(scope="module")
def compose():
    return functools.cache(lambda typed: compose_config(typed.split()))


def preset(name):
    return read_yaml(CONFIG_DIR / "preset" / f"{name}.yaml").keys


def test_the_default_pair_gets_its_preset_and_what_is_typed_wins(compose):
    config, tuned = compose("algo.lr=0.25"), preset("lane/ppo")
    assert (config["algo"]["name"], config["env"]["name"]) == ("ppo", "lane")
    assert config["total_steps"] == tuned["total_steps"] != compose("preset=none")["total_steps"]
    assert config["algo"]["epochs"] == tuned["algo"]["epochs"]
    assert config["algo"]["lr"] == 0.25


@pytest.mark.parametrize(
    ("typed", "same"),
    [
        ("algo.gamma=0.5", "gamma=.5"),
        ("total_steps=1e6", "total_steps=1_000_000"),
        ("algo=PPO env=CartPole", "algo=ppo env=cartpole"),
        ("env=CartPole-v1", "env=gym env.id=CartPole-v1"),
        ("+seed=3", "seed=1 seed=3"),
        ("gamma=0.5 algo.lr=${algo.gamma}", "gamma=0.5 algo.lr=0.5"),
        ("env=gym env.kwargs.size=3", "env=gym +env.kwargs.size=3"),
        ("env=ALE/Pong-v5 preset=atari/ppo", "env=gym env.id=ALE/Pong-v5 preset=atari/ppo"),
        ("algo=A2C env=Frozen-Lake", "algo=a2c env=frozen_lake preset=mdp/a2c"),
        ("env.opponent=self", "env.opponent=self preset=lane_self/ppo"),
        ("~preset", "preset=none"),
        ("algo=rlcore.algorithms.dqn.DQN", "algo=dqn"),
        ("algo=SAC env=Hopper-v5", "algo=sac env=gym env.id=Hopper-v5"),
        ("network=mlp +network._partial_=true", "network=mlp"),
        ("network=torch.nn.Identity", "network._target_=torch.nn.Identity"),
    ],
)
def test_spellings_that_mean_the_same(compose, typed, same):
    assert compose(typed) == compose(same) != compose("")


TEXT = st.text(st.sampled_from("a1 ,=:[]{}'\"\\\n$é"), max_size=6)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT


@given(st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3), max_leaves=5))
@example({"a b": {"c.d": ["true", "1e3", "x\\"]}, 3: {}})
def test_hydra_reads_back_any_value_that_is_written_as_an_override(value):
    (override,) = parse_overrides([Override("key", value).argument()])
    assert repr(override.value) == repr(value)


def test_text_needs_no_quotes(compose):
    kwargs = compose("env=gym +env.kwargs.a=<b>=é +env.kwargs.b=[1,地图]")["env"]["kwargs"]
    assert kwargs == {"a": "<b>=é", "b": [1, "地图"]}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("gamma=1.5", "gamma=1.5 .* less than or equal to 1"),
        ("gamma=nan", "finite"),
        ("gamma=true", "should be a number"),
        ("gamma=0,99", "several values"),
        ("gamma=0.5 algo.gamma=0.6", "the same key"),
        ("total_steps=1.5", "an integer"),
        ("num_envs=1e9", "100000"),
        ("device=gpu", "auto, cpu, cuda or cuda:N"),
        ("+gama=0.9", "no key gama. The nearest real one is gamma"),
        ("lr=0.1", "nearest real one is algo.lr"),
        ("algo.learning_rate=0.1", "nearest real one is algo.lr"),
        ("env.reward.kil=1", "nearest real one is env.reward.kill"),
        ("init_from=x", "nearest real one is init\\."),
        ("algo.entropy=0.1", "nearest real one is algo.entropy_coef"),
        ("wandb_project=x", "no key wandb_project. `--cfg job` lists"),
        ("total_steps=500.000", "could mean 500 or 500_000"),
        ("preset=cartpol/ppo", "no preset 'cartpol/ppo'. Did you mean preset=cartpole/ppo"),
        ("preset=ppo_lane_self", "write lane_self/ppo in place of ppo_lane_self"),
        ("algo=no_module.MyAlgo", "Cannot import no_module"),
        ("algo=torch.nn.Linear", "not a subclass of .*Algorithm"),
        ("env=cartpole env.extras=[cost]", "key of env=.*lane.*, not of env=cartpole"),
        ("network.hidden=[1.000]", "could mean 1 or 1_000"),
        ("hydra.run.dri=x", "nearest real one is hydra.run.dir"),
        ("env.id=CartPole-v1", "key of env=gym, not of env=lane"),
        ("algo=dgn", "Did you mean algo=dqn"),
        ("env=Hopper", "env=gym env.id=ID"),
        ("algo.name=sac", "only a label"),
        ("env.extras=cost", "square brackets"),
        ("env.extras=3", "square brackets"),
        ("network.hidden=64", "square brackets"),
        ("network.hidden=[64,", "brackets"),
        ("algo.lr=${nope}", "algo.lr: .*nope"),
        ("~algo.clip", "algo.clip needs a value"),
        ("gamma", "key=value"),
    ],
)
def test_a_fault_is_one_line_that_names_the_cause(compose, typed, message):
    with pytest.raises(RlcoreError, match=message) as caught:
        compose(typed)
    assert "\n" not in str(caught.value)


def test_the_tests_own_shortcut_composes_as_hydra_does():
    words = ["algo=dqn", "env=gym", "env.id=Taxi-v4", "+env.kwargs={a:{b:1}}", "network.hidden=[8]"]
    assert helpers.config_of(*words) == compose_config([*helpers.QUICK, *words])
