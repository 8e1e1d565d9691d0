"""A class as a choice: `algo=my_module.MyAlgo`."""

import copy
import functools
from dataclasses import dataclass, fields

import pytest
import yaml

from rlcore.algorithms.off_policy import OffPolicy
from rlcore.algorithms.on_policy import OnPolicy
from rlcore.algorithms.ppo import PPO
from rlcore.algorithms.sac import SAC
from rlcore.app.config.compose import compose_config
from rlcore.app.train import train
from rlcore.envs.classic.cartpole import CartPole
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv
from rlcore.keys.observation_presets import without_waiting


@dataclass(kw_only=True)
class Penalised(PPO):
    penalty: float
    epochs: int = 7


class Softer(SAC):
    softness: float = 1.0  # which is no key, for want of the decorator


class HandWritten(PPO):
    def __init__(self, lr: float = 0.5, **keys):
        super().__init__(lr=lr, **keys)


class Fresh(OnPolicy):
    estimate = update = print


class Unfinished(OnPolicy):
    estimate = print


class Replaying(OffPolicy):
    build_model = update = print


class Walk(BatchEnv):
    def __init__(self, num_envs, length: int = 3):
        pass

    reset = step = print


class Pole(CartPole):
    pass


@functools.cache
def _composed(typed):
    return compose_config(typed.split())


def compose(typed):
    return copy.deepcopy(_composed(typed))


def named(cls):
    return {"name": cls.__name__, "_target_": f"{__name__}.{cls.__name__}"}


def test_a_subclass_has_its_parents_keys_and_presets():
    expected = compose("algo=sac env=pendulum")
    expected["algo"] |= named(Softer)
    assert compose(f"algo={__name__}.Softer env=pendulum") == expected


@pytest.mark.parametrize("typed", ["algo={} algo.penalty=2", "algo._target_={} +algo.penalty=2"])
def test_a_new_field_is_a_key_and_a_default_of_the_class_beats_the_preset(typed):
    expected = compose("env=cartpole")
    expected["algo"] |= named(Penalised) | {"penalty": 2.0}
    del expected["algo"]["epochs"]
    assert compose(f"env=cartpole {typed.format(named(Penalised)['_target_'])}") == expected


def test_a_default_in_a_constructor_beats_the_preset_too():
    algo = compose(f"algo={__name__}.HandWritten")["algo"]
    assert "lr" not in algo and algo["rollout_steps"] == compose("")["algo"]["rollout_steps"]


@pytest.mark.parametrize("key", ["algo", "algo._target_"])
@pytest.mark.parametrize("cls", [Fresh, Replaying])
def test_a_class_on_a_base_stores_that_bases_defaults_and_has_no_preset(cls, key):
    config = compose(f"{key}={__name__}.{cls.__name__} algo.lr=0.5")
    defaults = {field.name: field.default for field in fields(cls)}
    assert config == compose("preset=none") | {"algo": named(cls) | defaults | {"lr": 0.5}}


def test_a_field_of_a_class_without_the_decorator_is_pointed_out():
    with pytest.raises(RlcoreError, match="Put @dataclass"):
        compose(f"algo={__name__}.Softer algo.softness=2")


def test_a_class_that_lacks_a_method_is_told_which():
    with pytest.raises(RlcoreError, match=r"Unfinished must define update\."):
        compose(f"algo={__name__}.Unfinished")


def test_an_env_class_has_only_the_preset_of_a_built_in_that_it_subclasses():
    walk = without_waiting(compose(f"env={__name__}.Walk"))
    assert walk == compose("preset=none") | {"env": named(Walk)}
    assert compose(f"env={__name__}.Pole")["algo"] == compose("env=cartpole")["algo"]
    with pytest.raises(RlcoreError, match=r"not a subclass .* env=gym env.id=ID"):
        compose("env=tests.sweeps.toys.Fragile")


def test_a_settings_file_may_name_it(tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text(f"algo: {__name__}.Penalised\nalgo.penalty: 2")
    train(["-cn", str(tmp_path / "mine.yaml"), "--cfg", "job"])
    expected = compose(f"algo={__name__}.Penalised algo.penalty=2")
    assert yaml.safe_load(capsys.readouterr().out) == expected


@pytest.mark.parametrize(
    ("typed", "message"),
    [("", "algo.penalty needs a value"), ("algo.penalti=2", "nearest real one is algo.penalty")],
)
def test_its_keys_are_checked(typed, message):
    with pytest.raises(RlcoreError, match=message):
        compose(f"algo={__name__}.Penalised {typed}")
