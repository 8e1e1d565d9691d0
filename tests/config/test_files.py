"""Users' own config files."""

from pathlib import Path

import pytest
import yaml

from rlcore.cli.train import train
from rlcore.config.compose import compose_config
from rlcore.errors import RlcoreError

EXPERIMENT = "# größer\nalgo: dqn\nenv: cartpole\nalgo.lr: 2e-3\nnetwork:\n  hidden: [32]\n"


@pytest.fixture
def shown(tmp_path, monkeypatch, capsys):
    """Writes files, then returns the configs that `--cfg job` prints."""
    monkeypatch.chdir(tmp_path)

    def show(typed, files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        train([*typed.split(), "--cfg", "job"])
        printed, show.notices = capsys.readouterr()
        return list(yaml.safe_load_all(printed))

    return show


@pytest.fixture(scope="module")
def experiment():
    return compose_config(["algo=dqn", "env=cartpole", "algo.lr=0.002", "network.hidden=[32]"])


@pytest.mark.parametrize(
    "content",
    [
        EXPERIMENT,
        EXPERIMENT.replace("\n", "\r\n").encode("utf-8-sig"),
        EXPERIMENT.encode("utf-16"),
        "defaults:\n- algo: dqn\n- override /env: cartpole\n- _self_\n"
        "algo: {lr: 0.002}\nnetwork.hidden: [32]",
    ],
)
def test_a_file_equals_the_same_keys_typed(shown, experiment, content):
    assert shown("--config-name mine.yaml", {"mine.yaml": content}) == [experiment]


def test_a_runs_stored_config_gives_the_same_run_and_what_is_typed_wins(shown, experiment):
    files = {"run/config.yaml": yaml.safe_dump(experiment)}
    assert shown("--config-name run/config.yaml seed=4", files) == [experiment | {"seed": 4}]


def test_group_files_beat_their_built_in_namesakes_and_the_preset(shown):
    files = {"c/algo/ppo.yaml": "lr: 0.125", "c/env/tough.yml": "defaults: [lane]\nopponent: hard"}
    expected = compose_config(["algo.lr=0.125", "env.opponent=hard"])
    expected["env"]["name"] = "tough"
    assert shown("--config-dir c env=tough", files) == [expected]


def test_a_file_may_describe_a_sweep(shown):
    content = "hydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n      gamma: 0.5,0.9"
    configs = shown("--config-name s seed=range(2)", {"s.yaml": content})
    assert [(c["gamma"], c["seed"]) for c in configs] == [(0.5, 0), (0.5, 1), (0.9, 0), (0.9, 1)]


def test_a_file_is_never_passed_over_in_silence(shown):
    shown("", {"configs/algo/ppo.yaml": "lr: 0.125"})
    assert "Not using configs/algo/ppo.yaml" in shown.notices
    with pytest.raises(RlcoreError, match="Nothing in configs is used"):
        shown("--config-dir configs algo=dqn", {})
    with pytest.raises(RlcoreError, match="add --config-dir configs"):
        shown("env=mine", {"configs/env/mine.yaml": "defaults: [lane]"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gama: 0.9", "nearest real one is gamma"),
        ("seed: 1\nseed: 2", "line 2: .*duplicate key seed"),
        ("algo:\n\tlr: 1", "line 2"),
        ("gamma=0.9", "key: value"),
        ("algo:\n  name: DQN", "only a label"),
        ("# größer".encode("cp1252"), "UTF-8"),
        ("a: &a [1, *a]", "too many"),
        pytest.param("#" * 1_000_001, "too large", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(shown, content, message):
    with pytest.raises(RlcoreError, match=message):
        shown("--config-name bad", {"bad.yaml": content})
